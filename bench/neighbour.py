"""The time to transcribe the sample with each choice of threads: alone, and beside one busy process."""

import json
import subprocess
import sys
from statistics import median

import typer

from streamdef.cli.listen import SAMPLE
from streamdef.lab.evaluation.benign import describe_machine

CHOICES = {
    "default": {},
    "default, seeded": {"seed": 0},
    "1 thread": {"threads": 1},
    "2 threads": {"threads": 2},
}
TIMED = (
    "import json, sys, time, streamdef; r = streamdef.Recognizer(**json.loads(sys.argv[1])); "
    "t = time.perf_counter(); r.transcribe(sys.argv[2]); print(time.perf_counter() - t)"
)


def medians_s(rounds: int) -> dict[str, float]:
    """The choices take turns, each in a new process. The time leaves out the start."""
    times_s: dict[str, list[float]] = {name: [] for name in CHOICES}
    for _ in range(rounds):
        for name, settings in CHOICES.items():
            printed = subprocess.check_output([sys.executable, "-c", TIMED, json.dumps(settings), SAMPLE])
            times_s[name].append(float(printed))
    return {name: round(median(own), 2) for name, own in times_s.items()}


def main(rounds: int = 5) -> None:
    alone = medians_s(rounds)
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as busy:
        try:
            beside = medians_s(rounds)
        finally:
            busy.kill()
    print(json.dumps({"machine": describe_machine(), "rounds": rounds, "alone_s": alone, "beside_s": beside}))


if __name__ == "__main__":
    typer.run(main)
