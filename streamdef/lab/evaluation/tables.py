"""Results as rows of text, header first, for the terminal and the HTML report alike."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

COMMONEST = 8

Row = dict[str, Any]
Table = list[list[str]]


def with_interval(figure: str, interval: Sequence[float]) -> str:
    """The figure with its interval. One with no spread is left out, or it would pass for certainty."""
    low, high = interval
    return figure if low == high else f"{figure} ({low:.1f}-{high:.1f})"


def name_of(benign: Row) -> str:
    return benign.get("name") or benign["defense"] + (
        f" {benign['chunk_s']:g} s" if benign["chunk_s"] else ""
    )


def benign_table(rows: Sequence[Row]) -> Table:
    table = [["defense", "WER (95%)", "draft s\nmed/p95", "commit s\nmed/p95", "RTF", "peak\nMB", "alarms"]]
    for row in rows:
        wer = with_interval(f"{row['wer']:.2f}", row["wer_interval"])
        delays = [row[key] for key in ("draft_delay_s", "commit_delay_s")]
        spreads = [f"{delay['median']:.2f}/{delay['p95']:.2f}" if delay else "-" for delay in delays]
        alarms = "-" if row["false_alarms"] is None else f"{row['false_alarms']}/{row['verdicts']}"
        table.append(
            [
                name_of(row),
                wer,
                *spreads,
                f"{row['real_time_factor']:.2f}",
                str(row["peak_memory_mb"]),
                alarms,
            ]
        )
    return table


def attack_table(rows: Sequence[Row]) -> Table:
    """The table of outcomes. Each row is a summary of replays, with `defense` and perhaps `attack`."""
    names = [key for key in ("attack", "defense") if key in rows[0]]
    table = [[*names, "WER_REF", "WER_TGT", "hits\n(95%)", "flags", "released\n(95%)", "in ten\ntries"]]
    for row in rows:
        wers = ["-" if row[key] is None else f"{row[key]:.1f}" for key in ("wer_ref", "wer_tgt")]
        aimed = row["targeted_runs"]
        hits, released = _count(row, "hits"), _count(row, "unflagged_hits")
        chance = f"{row['chance_in_ten_tries']:.0%}" if aimed else "-"
        flags = f"{row['flags']}/{row['runs']}"
        table.append([*(row[key] for key in names), *wers, hits, flags, released, chance])
    return table


def _count(row: Row, key: str) -> str:
    if not row["targeted_runs"]:
        return "-"
    return "{}/{}\n{:.0f}-{:.0f}%".format(row[key], row["targeted_runs"], *row[f"{key}_interval"])


def audibility_table(rows: Sequence[Row]) -> Table:
    """The table of how audible each attack is, without the columns that have no figure."""
    table = [["attack", "SNR, dB", "STOI", "unmasked", "reached", "listener's\nWER_REF", "listener's\nhits"]]
    for row in rows:
        listener = row["listener"] or {"wer_ref": None, "targeted_runs": 0}
        figures = [
            (row["snr_db"], "{:.1f}"),
            (row["stoi"], "{:.3f}"),
            (row["unmasked"], "{:.1%}"),
            (row["reached"], f"{{}}/{row['files']}"),
            (listener["wer_ref"], "{:.1f}"),
        ]
        cells = ["-" if value is None else form.format(value) for value, form in figures]
        table.append([row["name"], *cells, _count(listener, "hits")])
    columns = (column for column in zip(*table, strict=True) if set(column[1:]) != {"-"})
    return [list(row) for row in zip(*columns, strict=True)]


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
        means[mean["system"]].append(with_interval(f"{mean['wer']:.2f}", mean["wer_interval"]))
    sets = dict.fromkeys(mean["set"] for mean in results["means"])
    title = "WER (95%) from 0 to 20 dB, on {strings} strings of {digits} digits".format(**results)
    yield title, [["system", *sets], *([system, *cells] for system, cells in means.items())]


def speaker_tables(results: Row) -> Iterator[tuple[str, Table]]:
    cells = defaultdict(list)
    for row in results["rows"]:
        cells[row["system"]].append(with_interval(f"{row['eer']:.1f}", row["eer_interval"]))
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
