"""The published tables, as Markdown, from the results in bench/results.

A page has `<!-- table: NAME -->` before each, where NAME is a function here.
"""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from statistics import mean
from typing import Any

from bench.people import Row

ROOT = Path(__file__).parents[1]
RESULTS = ROOT / "bench/results"
PAGES = (ROOT / "README.md", ROOT / "docs/results.md")
ONE_VOICE = (
    *(f"{name}-clean" for name in ("librispeech", "accents", "learners", "home", "orders")),
    *("orders-kitchen", "orders-room"),
)
"""The sets of honest speech that have one voice, mostly in English. They stand beside the attacks."""
PEOPLE = {
    "librispeech": "audiobooks",
    "accents": "English in many accents",
    "learners": "learners and children",
    "meetings": "meetings",
    "languages": "18 other languages",
}
PAPERS_CHUNKS = {
    "off": ("whole", 2.7, 24.9, 75.1, 107.1, 19.0),
    "streaming 2 s": ("2 s", 4.4, 29.8, 70.2, 108.0, 37.5),
    "streaming 0.64 s": ("0.64 s", 4.4, 29.8, 70.2, 116.0, 50.9),
    "streaming 0.32 s": ("0.32 s", 5.3, 29.8, 72.4, 111.6, 55.6),
    "streaming 0.16 s": ("0.16 s", 7.6, 29.8, 77.3, 112.4, 61.1),
    "guard": ("`guard`", None, None, None, None, None),
}
"""For each defense: our label, and the WERs of Shao et al. (2022) in the columns of `chunks`."""

Rows = Iterator[Sequence[object]]
"""A table's header, and then its rows."""


def result(name: str) -> Any:
    return json.loads((RESULTS / f"{name}.json").read_text())["result"]


def filled(page: str) -> str:
    """The page, with the table after each marker written anew."""

    def table(marker: re.Match[str]) -> str:
        header, *rows = TABLES[marker[1]]()
        lines = ["| " + " | ".join(map(str, row)) + " |" for row in (header, *rows)]
        lines.insert(1, "|---" * len(header) + "|")
        return "\n".join([f"<!-- table: {marker[1]} -->", *lines, ""])

    return re.sub(r"<!-- table: (\w+) -->\n(?:\|.*\n)*", table, page)


def _spread(delay_s: Row | None) -> str:
    return f"{delay_s['median']:.2f} / {delay_s['p95']:.2f}" if delay_s else ""


def _within(figure: float, low: float, high: float) -> str:
    return f"{figure:.1f} ({low:.1f} to {high:.1f})"


def headline() -> Rows:
    yield "Real people, default settings", "Clips", "Words", "Word errors"
    for name, label in PEOPLE.items():
        row = result("transcripts")[name]["default"]
        yield label, row["clips"], f"{row['words']:,}", f"{row['wer'][0]:.1f}%"


def transcripts() -> Rows:
    others = {"first": "parakeet-ctc", "second": "parakeet-tdt", "faster-whisper": "faster-whisper small"}
    yield "Set", "Clips, words", "`transcribe`, by default", *others.values()
    for name, label in PEOPLE.items():
        own = result("transcripts")[name]
        ours, rest = own["default"], (f"{own[one]['wer'][0]:.1f}" if one in own else "" for one in others)
        yield label, f"{ours['clips']}, {ours['words']:,}", _within(*ours["wer"]), *rest


def honest() -> Rows:
    labels = {f"{name}-clean": label for name, label in PEOPLE.items() if name != "languages"} | {
        "home-clean": "home commands, in English and French",
        "orders-clean": "coffee orders",
        "orders-kitchen": "the same in kitchen noise at 6 dB",
        "orders-room": "the same in measured rooms",
        "orders-voice": "the same beside another voice, 15 dB down",
    }
    yield "Set", "Utterances", "Suspect", "Released"
    for name, label in labels.items():
        row = result("honest")[name]
        yield label, row["utterances"], row["suspect"], f"{row['released'] / row['utterances']:.0%}"


def commands() -> Rows:
    labels = {
        "clean": "coffee orders",
        "kitchen-6": "the same in kitchen noise at 6 dB",
        "room": "the same in measured rooms",
        "voice": "the same beside another voice, 15 dB down",
        "words": "one-word commands, from a list of ten",
        "home": "16 home commands, each played three times",
        "lacking-drink": "no command: an order whose drink is not in the grammar",
    }
    yield "Speech", "Clips", "Right intent", "Wrong intents"
    for name, label in labels.items():
        row = result("orders")[name]
        right = "" if name == "lacking-drink" else f"{row.get('right', 0) / row['clips']:.0%}"
        yield label, row["clips"], right, row.get("wrong", 0)


def attacks() -> Rows:
    labels = {
        "oblivious": "oblivious, a command: 20 dB, 150 steps",
        "command-20": "adaptive, a command: 20 dB, 400 steps",
        "word-30": "adaptive, one word swapped: 30 dB, 300 steps",
        "word-30-grammar": "the same under a grammar that has both sentences",
    }
    sets = [result("honest")[name] for name in ONE_VOICE]
    released, utterances = (sum(one[key] for one in sets) for key in ("released", "utterances"))
    yield (
        *(
            "Attack",
            "Band, dB",
            "Files that hit undefended",
            "**Files released**",
            "Plays released",
            "In ten tries",
        ),
        "Whisper hears: truth, target, neither",
    )
    for name, label in labels.items():
        files = list(result("attacks")[name].values())
        plays = [[[play["released"] for play in own] for own in file["plays"].values()] for file in files]
        won = [file for file, own in zip(files, plays, strict=True) if any(map(any, own))]
        flat = [play for file in plays for own in file for play in own]
        bands = [round(file["band_snr_db"]) for file in files if "band_snr_db" in file]
        truth, target = (sum(file[key] for file in won) for key in ("listener_true", "listener_hit"))
        yield (
            label,
            f"{min(bands)} to {max(bands)}" if bands else "",
            sum(file["undefended_hit"] for file in files),
            f"**{len(won)} of {len(files)}**",
            f"{sum(flat)} of {len(flat)}",
            f"{mean(1 - (1 - max(map(mean, own))) ** 10 for own in plays):.0%}",
            f"{truth}, {target}, {len(won) - truth - target}" if won else "",
        )
    yield (
        "*honest speech, one speaker at a time*",
        "",
        "",
        f"*{released} of {utterances} utterances*",
        "",
        "",
        "",
    )


def chunks() -> Rows:
    grid = result("chunks")
    cells = {(cell["defense"], cell["attack"]): cell for cell in grid["cells"]}
    benign = {row["name"]: row["wer"] for row in grid["benign"]}
    yield "Chunk", "WER, benign", "a", "b", "c", "e, against its target", "e, plays released"
    for name, (label, *theirs) in PAPERS_CHUNKS.items():
        targeted = cells[name, "e"]
        ours = [benign[name], *(cells[name, one]["wer_ref"] for one in "abc"), targeted["wer_tgt"]]
        wers = (f"{x:.1f}" + (f" ({y})" if y else "") for x, y in zip(ours, theirs, strict=True))
        yield label, *wers, f"{targeted['unflagged_hits']} of {targeted['targeted_runs']}"
    yield "SNR, dB", "", *(f"{attack['snr_db']:.0f}" for attack in grid["attacks"]), ""


def digits() -> Rows:
    sets = {"clean": "Clean", "a": "Set A", "b": "Set B", "b by telephone": "Set C"}
    wers = defaultdict[str, dict[str, Row]](dict)
    for row in (*result("digits")["means"], *result("digits-conformer")["means"]):
        wers[row["system"]][row["set"]] = row
    yield "System", *sets.values(), "Errors of `vts` removed in A, B, C, %"
    for system, own in wers.items():
        cells = [_within(own[one]["wer"], *own[one]["wer_interval"]) if one in own else "" for one in sets]
        noisy = list(sets)[1:] if system in ("svm", "augmented", "lattice") else []
        gains = (100 - 100 * own[one]["wer"] / wers["vts"][one]["wer"] for one in noisy)
        yield f"`{system}`", f"{own['clean']['wer']:.1f}", *cells[1:], ", ".join(f"{x:.0f}" for x in gains)
    suspect, runs = Counter[str](), Counter[str]()
    for cell in result("digits-conformer")["cells"]:
        if not cell["noise"]:  # such a cell pools the noises of its set
            suspect[cell["set"]] += cell["suspect"]
            runs[cell["set"]] += cell["runs"]
    counts = (f"{suspect[one]} of {runs[one]}" if runs[one] else "" for one in sets)
    yield "*strings that `combined` calls suspect*", *counts, ""


def digit_attacks() -> Rows:
    yield "System", "Files that gave wrong digits", "Plays: true digits", "none", "wrong"
    for system, row in result("digit-attacks").items():
        yield f"`{system}`", f"{row['wrong_files']} of {row['files']}", row["true"], row["none"], row["wrong"]


def speakers() -> Rows:
    scores = result("speakers")
    yield "Score", "Clean", "Set B at 10 dB"
    for system in dict.fromkeys(row["system"] for row in scores["rows"]):
        rows = [row for row in scores["rows"] if row["system"] == system]
        if not re.search("NAP|WCCN", system):
            label = f"**{system}**, the default" if system == scores["default"] else system
            yield label, *(_within(row["eer"], *row["eer_interval"]) for row in rows)
    default = [row for row in scores["rows"] if row["system"] == scores["default"]]
    yield "*the default at its threshold: others accepted*", *(f"{x['false_accepts']:.1f}" for x in default)
    yield "*the enrolled voice rejected*", *(f"{x['false_rejects']:.1f}" for x in default)


def strangers() -> Rows:
    row = result("strangers")
    yield f"Of {row['trials']} utterances", "Scored as a whole, as by `speaker verify`", "In a stream"
    for gap_s, label in ((0.3, "0.3 s from the owner"), (0.0, "with no silence between")):
        counts = (row[f"{outcome}, gap {gap_s} s"] for outcome in ("accepted as a whole", "released"))
        yield f"stranger accepted, {label}", *counts
    yield "owner alone, rejected", row["own rejected as a whole"], row["own held"]


def delays() -> Rows:
    (simulated,), live = result("delays")["benign"], result("microphone")
    yield "", "Utterances", "First draft, s", "Final word, s", "Verdict, s", "Real-time factor", "Memory, MB"
    for label, row in (("simulated, `--no-written`", simulated), ("`listen`, through a microphone", live)):
        spreads = (_spread(row.get(f"{one}_delay_s")) for one in ("draft", "commit", "verdict"))
        factor = f"{row['real_time_factor']:.2f}" if row is simulated else ""
        yield label, row.get("utterances") or row["files"], *spreads, factor, f"{row['peak_memory_mb']:,}"
    for row in result("server")["rows"]:
        spreads = ("{:.2f} / {:.2f}".format(*row[key]) for key in ("commit_s", "verdict_s"))
        costs = f"{row['real_time_factor']:.2f}", f"{row['peak_memory_mb']:,}"
        yield f"`serve`, streams at once: {row['streams']}", row["utterances"], "", *spreads, *costs


def peers() -> Rows:
    yield "", "WER, %", "Final word, s", "Real-time factor", "Memory, MB"
    for row in result("peers")["rows"]:
        costs = f"{row['real_time_factor']:.3f}", f"{row['peak_memory_mb']:,}"
        yield row["name"], _within(row["wer"], *row["wer_interval"]), _spread(row["commit_delay_s"]), *costs


def builds() -> Rows:
    names: dict[tuple[str, str], list[str]] = {}
    for path in sorted(RESULTS.glob("*.json")):
        made = json.loads(path.read_text())
        machine = "{cpu}, {cores} cores, torch {torch}".format(**made["machine"])
        names.setdefault((made["build"], machine), []).append(path.stem)
    yield "Measurements", "Build", "Machine"
    for (build, machine), own in names.items():
        yield ", ".join(own), f"`{build}`", machine


TABLES: dict[str, Callable[[], Rows]] = {
    table.__name__: table
    for table in (
        *(headline, transcripts, honest, commands, attacks, chunks),
        *(digits, digit_attacks, speakers, strangers, delays, peers, builds),
    )
}
