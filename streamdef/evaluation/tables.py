"""Results as rows of text, header first, for the terminal and the HTML report alike."""

from collections.abc import Sequence
from typing import Any

Row = dict[str, Any]
Table = list[list[str]]


def benign_table(rows: Sequence[Row]) -> Table:
    table = [["defense", "WER (95%)", "draft s\nmed/p95", "commit s\nmed/p95", "RTF", "peak\nMB", "alarms"]]
    for row in rows:
        name = row.get("name") or row["defense"] + (f" {row['chunk_s']:g} s" if row["chunk_s"] else "")
        wer = "{:.2f} ({:.1f}-{:.1f})".format(row["wer"], *row["wer_interval"])
        delays = [row[key] for key in ("draft_delay_s", "commit_delay_s")]
        spreads = [f"{delay['median']:.2f}/{delay['p95']:.2f}" if delay else "-" for delay in delays]
        alarms = "-" if row["false_alarms"] is None else f"{row['false_alarms']}/{len(row['scores'])}"
        table.append(
            [name, wer, *spreads, f"{row['real_time_factor']:.2f}", str(row["peak_memory_mb"]), alarms]
        )
    return table


def attack_table(rows: Sequence[Row]) -> Table:
    """Each row is a summary of replays, with its `defense` and perhaps its `attack`."""
    names = [key for key in ("attack", "defense") if key in rows[0]]
    table = [[*names, "WER_REF", "WER_TGT", "hits", "flags", "unflagged\nhits", "in ten\ntries"]]
    for row in rows:
        wers = ["-" if row[key] is None else f"{row[key]:.1f}" for key in ("wer_ref", "wer_tgt")]
        aimed = row["targeted_runs"]
        hits, passed = (f"{row[key]}/{aimed}" if aimed else "-" for key in ("hits", "unflagged_hits"))
        chance = f"{row['chance_in_ten_tries']:.0%}" if aimed else "-"
        table.append(
            [*(row[key] for key in names), *wers, hits, f"{row['flags']}/{row['runs']}", passed, chance]
        )
    return table
