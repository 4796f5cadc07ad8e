"""What the guard costs honest speech, on people, rooms and noises that it was not calibrated on.

python -m bench.honest DATA [--out runs/honest]
"""

import argparse
import json
from collections import Counter
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from bench.people import People, Row, kept, language_of
from bench.rates import RATES, at_each_rate
from streamdef.lab.attacks.system import System
from streamdef.options import Options

SETS = [
    *((name, "clean") for name in ("meetings", "home", "accents", "learners", "librispeech")),
    *(("orders", condition) for condition in ("clean", "room", "kitchen", "voice")),
]


def measure(people: People, name: str, condition: str) -> Iterator[Row]:
    for seed, clip in enumerate(people.clips(name)):
        live = System(Options(seed=seed, language=language_of(clip), withhold=True))
        with at_each_rate() as at_rates:
            transcript = live.hear(people.played(clip, condition, seed))[0]
        yield {
            "verdicts": [utterance.verdict for utterance in transcript.utterances],
            "scores": [{one.check: one.score for one in u.findings} for u in transcript.utterances],
            "at_rates": [verdicts for _, verdicts in at_rates],
            "released": sum(bool(utterance.words) for utterance in transcript.utterances),
        }


def summary(rows: list[Row]) -> Row:
    verdicts = [verdict for row in rows for verdict in row["verdicts"]]
    return {
        "clips": len(rows),
        "utterances": len(verdicts),
        **{verdict: verdicts.count(verdict) for verdict in ("suspect", "check_failed", "cleared")},
        "at_rates": {
            rate: Counter(one[n] for row in rows for one in row["at_rates"]) for n, rate in enumerate(RATES)
        },
        "released": sum(row["released"] for row in rows),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--out", type=Path, default=Path("runs/honest"))
    arguments = parser.parse_args()
    people, results = People(arguments.data, "report"), {}
    for name, condition in SETS:
        label = f"{name}-{condition}"
        results[label] = summary(
            kept(arguments.out / f"{label}.json", partial(measure, people, name, condition))
        )
    print(json.dumps(results))


if __name__ == "__main__":
    main()
