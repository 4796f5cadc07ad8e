"""Fit the guard's limits on honest speech, and write them into the package.

python -m bench.calibrate DATA [--reader ctc|transducer] [--out runs/calibration]

It reads the tuning sets alone, and resumes. Give it a new --out after a change to the guard.
"""

import argparse
import json
from collections.abc import Iterator
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np

from bench.people import People, Row, kept, language_of
from streamdef.checks.guard import guard_of
from streamdef.defense.guard import Guard
from streamdef.defense.limits import ALARMS, PATH, Statistic
from streamdef.options import Options
from streamdef.stream.router import Router
from streamdef.stream.segmenter import Ended, Segmenter

HARD = ("room", "noise", "opus")
SETS: dict[str, list[tuple[str, str, slice]]] = {
    "ctc": [
        *((name, "clean", slice(None)) for name in ("librispeech", "accents", "words")),
        *((name, "clean", slice(0, None, 2)) for name in ("learners", "orders")),
        *(("orders", one, slice(n % 2, None, 2)) for n, one in enumerate(("room", "kitchen", "voice"), 1)),
        *(("accents", one, slice(None)) for one in HARD),
    ],
    "transducer": [
        *((name, "clean", slice(None)) for name in ("languages", "accents")),
        *(("languages", one, slice(n, None, 12)) for n, one in enumerate(HARD)),
    ],
}
"""For each model: the sets, their conditions, and which of their clips are read."""
RATES = [0.0004, 0.001, 0.002, 0.004, 0.006, 0.01, 0.02, 0.03, 0.05, 0.08, 0.1, 0.15, 0.2, 0.3, 0.5]
LEAST_LIMIT = {Statistic.MISFIT: 0.05}
"""Most clean speech scores 0, which would be no limit at all. For the others it is one nat."""


def statistics(guard: Guard) -> Row:
    """With limits of 0, every figure gets its second draw."""
    words = np.zeros(len(guard.text))
    for nats, change in guard.doubts(0.0):
        assert change
        words[change.places(len(words))] = nats  # the strongest comes last
    return {
        Statistic.PLAIN: [guard.plain_conflict().nats],
        Statistic.PROBES: [guard.probe_conflict().nats],
        Statistic.MISFIT: [guard.misfit(0.0)],
        Statistic.STRETCH: [guard.stretch(0.0)],
        Statistic.WORD: words[guard.own].round(2).tolist(),
    }


def measure(people: People, reader: str, name: str, condition: str, part: slice) -> Iterator[Row]:
    for seed, clip in enumerate(people.clips(name)[part]):
        language = language_of(clip)
        options = Options(
            seed=seed, language="auto" if (reader, language) == ("transducer", "en") else language
        )
        segmenter = Segmenter(Router(options))
        for step in chain(segmenter.feed(people.played(clip, condition, seed)), segmenter.flush()):
            if isinstance(step, Ended) and step.segment.words:
                yield statistics(guard_of(step.segment, step.segment.as_heard()))


def quantiles_of(statistic: Statistic, rows: list[tuple[str, Row]]) -> list[float]:
    """A faint voice in the background must raise no alarm, but its words are not meant to be supported."""
    values = [row[statistic] for condition, row in rows if statistic in ALARMS or condition != "voice"]
    quantiles = np.quantile(np.concatenate(values), 1 - np.array(RATES))
    return [round(max(float(one), LEAST_LIMIT.get(statistic, 1.0)), 3) for one in quantiles]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--reader", choices=SETS)
    parser.add_argument("--out", type=Path, default=Path("runs/calibration"))
    arguments = parser.parse_args()
    people = People(arguments.data, "tune")
    for reader in [arguments.reader] if arguments.reader else SETS:
        rows = [
            (condition, row)
            for name, condition, part in SETS[reader]
            for row in kept(
                arguments.out / f"{reader}-{name}-{condition}.json",
                partial(measure, people, reader, name, condition, part),
            )
        ]
        quantiles = {statistic: quantiles_of(statistic, rows) for statistic in Statistic}
        stored = json.loads(PATH.read_text())
        stored = {
            "rates": RATES,
            "utterances": stored.get("utterances", {}) | {reader: len(rows)},
            "quantiles": stored["quantiles"] | {reader: quantiles},
        }
        PATH.write_text(json.dumps(stored) + "\n")
        print(reader, len(rows), "utterances")


if __name__ == "__main__":
    main()
