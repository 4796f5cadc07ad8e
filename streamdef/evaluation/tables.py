"""Results as rows of text, header first, for the terminal and the HTML report alike."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

COMMONEST = 8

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
    table = [
        [*names, "WER_REF", "WER_TGT", "hits", "flags", "unflagged\nhits", "in ten\ntries", "undoubted\ntoo"]
    ]
    for row in rows:
        wers = ["-" if row[key] is None else f"{row[key]:.1f}" for key in ("wer_ref", "wer_tgt")]
        aimed = row["targeted_runs"]
        hits, passed = (f"{row[key]}/{aimed}" if aimed else "-" for key in ("hits", "unflagged_hits"))
        chance = f"{row['chance_in_ten_tries']:.0%}" if aimed else "-"
        flags = f"{row['flags']}/{row['runs']}"
        clean = f"{row['clean_hits']}/{aimed}" if aimed and "clean_hits" in row else "-"
        table.append([*(row[key] for key in names), *wers, hits, flags, passed, chance, clean])
    return table


def digit_tables(results: Row) -> Iterator[tuple[str, Table]]:
    systems, means = results["systems"], defaultdict(list)
    lines: dict[tuple[str, str], Row] = defaultdict(dict)
    for cell in results["cells"]:
        if cell["snr_db"] is not None:
            lines[cell["set"], cell["noise"] or "all"][f"{cell['snr_db']:g} dB"] = cell
    snrs = list(next(iter(lines.values()), ()))
    for system in systems if lines else ():
        rows = [[*key, *(f"{own[snr]['wer'][system]:.1f}" for snr in snrs)] for key, own in lines.items()]
        yield f"WER of {system}", [["set", "noise", *snrs], *rows]
    if lines and "combined" in systems:
        rows = [
            [name, *("{suspect}/{runs}".format(**own[snr]) for snr in snrs)]
            for (name, noise), own in lines.items()
            if noise == "all"
        ]
        yield "Strings called suspect", [["set", *snrs], *rows]
    rows = [
        [system, ", ".join("{said}>{heard} {count}".format(**pair) for pair in pairs[:COMMONEST])]
        for system, pairs in results["confusions"].items()
    ]
    yield "Commonest confusions", [["system", "said>heard, where - is nothing"], *rows]
    for mean in results["means"]:
        means[mean["system"]].append("{:.2f} ({:.1f}-{:.1f})".format(mean["wer"], *mean["wer_interval"]))
    sets = dict.fromkeys(mean["set"] for mean in results["means"])
    title = "WER (95%) from 0 to 20 dB, on {strings} strings of {digits} digits".format(**results)
    yield title, [["system", *sets], *([system, *cells] for system, cells in means.items())]


def speaker_tables(results: Row) -> Iterator[tuple[str, Table]]:
    cells = defaultdict(list)
    for row in results["rows"]:
        cells[row["system"]].append("{:.1f} ({:.1f}-{:.1f})".format(row["eer"], *row["eer_interval"]))
    default = [row for row in results["rows"] if row["system"] == results["default"]]
    title = "EER (95%) on {utterances} utterances by {speakers} speakers".format(**results)
    yield (
        title,
        [["system", *(row["condition"] for row in default)], *([name, *own] for name, own in cells.items())],
    )
    rates = "{false_accepts:.1f}% of {impostor_trials}", "{false_rejects:.1f}% of {target_trials}"
    rows = [[row["condition"], *(rate.format(**row) for rate in rates)] for row in default]
    yield (
        f"The default, {results['default']}, at its threshold",
        [["", "others accepted", "own rejected"], *rows],
    )
