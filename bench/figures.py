"""Remake every published figure: measure, keep the JSON in bench/results, and write the tables and pictures.

python -m bench.figures DATA [--only NAME]...

It resumes: a measurement that this code has finished is not made again. Run it on an idle machine,
and change no code meanwhile.
"""

import argparse
import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Any

from bench import pictures, tables
from bench.tables import RESULTS, ROOT
from streamdef.common.storage import build, digest, write_atomically

LAYOUT = ("figures", "tables", "pictures", "make_reference")
PRIVATE = {"replays", "sources", "texts", "curve", "scores"}
"""Keys that are not published. They quote the corpus at length, or are large."""


@dataclass(frozen=True)
class Measurement:
    command: str
    """What follows `python -m`. It prints one JSON object, and keeps its own work in $OUT."""
    is_timed: bool = False
    """Such a one runs alone. The others run side by side, each on one thread."""


def each(flag: str, values: str) -> str:
    return " ".join(f"{flag} {value}" for value in values.split())


DIGITS = (
    "streamdef digits eval $DATA/digits/test.jsonl {sets} "
    f"{each('--snr', '20 15 10 5 0')} --out $OUT --format json"
)
SET_B = "--noise $DATA/noise/b"
ALL_SETS = f"--noise $DATA/noise/a {SET_B} --telephone $DATA/noise/b"
VOICES = "$DATA/digits/test.jsonl $DATA/digits/test-mixed.jsonl"
ORDERS = "clean kitchen-6 room voice words home lacking-drink"
MEASUREMENTS = {
    "chunks": Measurement("streamdef bench bench/grids/oblivious.toml --data $DATA --out $OUT --format json"),
    "attacks": Measurement(
        f"bench.attacks $DATA {each('--only', 'oblivious command-20 word-30 word-30-grammar')} --out $OUT"
    ),
    "orders": Measurement(f"bench.orders $DATA {each('--only', ORDERS)} --out $OUT"),
    "honest": Measurement("bench.honest $DATA --out $OUT"),
    "transcripts": Measurement(
        "bench.transcripts $DATA --sets librispeech accents learners meetings languages --out $OUT"
    ),
    "digits": Measurement(
        f"{DIGITS.format(sets=ALL_SETS)} {each('--system', 'hmm vts svm augmented lattice')}"
    ),
    "digits-conformer": Measurement(
        f"{DIGITS.format(sets=SET_B)} {each('--system', 'conformer combined')} --stretches 1"
    ),
    "digit-attacks": Measurement("bench.digit_attacks $DATA --out $OUT"),
    "speakers": Measurement(
        f"streamdef speaker eval {VOICES} --noise $DATA/noise/b --out $OUT --format json"
    ),
    "strangers": Measurement(f"bench.strangers {VOICES}"),
    "delays": Measurement(
        "streamdef bench $DATA/librispeech/test-clean --defense guard --draws 1 --seed 1 --format json", True
    ),
    "microphone": Measurement("bench.microphone $DATA/librispeech/test-clean", True),
    "server": Measurement(
        "bench.serve streams $DATA/librispeech/dev-clean $DATA/librispeech/test-clean "
        f"{each('--count', '1 4')} --seconds 45",
        True,
    ),
    "peers": Measurement("bench.peers $DATA/librispeech/dev-clean --draws 1 --out $OUT", True),
}


def published(value: Any) -> Any:
    """A result without its PRIVATE keys."""
    if isinstance(value, dict):
        return {key: published(one) for key, one in value.items() if key not in PRIVATE}
    return [published(one) for one in value] if isinstance(value, list) else value


def scripts() -> str:
    """A checksum of the programs and grids that measure. Those that only lay results out do not count."""
    files = sorted([*ROOT.glob("bench/**/*.py"), *ROOT.glob("bench/grids/*.toml")])
    return digest(*(file.read_bytes() for file in files if file.stem not in LAYOUT))[:12]


def is_current(name: str) -> bool:
    """Whether today's build, scripts and command made the stored result."""
    path = RESULTS / f"{name}.json"
    made = json.loads(path.read_text()) if path.exists() else {}
    wanted = {"build": build(), "scripts": scripts(), "command": MEASUREMENTS[name].command}
    return all(made.get(key) == value for key, value in wanted.items())


def measure(name: str, data: Path, work: Path) -> bool:
    """Make one measurement and store it, with its build and CPU. Gives whether it succeeded."""
    from streamdef.lab.evaluation.benign import describe_machine

    one, made_by = MEASUREMENTS[name], {"build": build(), "scripts": scripts()}
    folders = {"$DATA": str(data), "$OUT": str(work / "-".join(made_by.values()) / name)}
    words = [
        word.replace("$DATA", folders["$DATA"]).replace("$OUT", folders["$OUT"])
        for word in one.command.split()
    ]
    threads = {} if one.is_timed else {"OMP_NUM_THREADS": "1"}
    print(f"measuring {name}", file=sys.stderr)
    run = subprocess.run(
        [sys.executable, "-m", *words], cwd=ROOT, env=os.environ | threads, stdout=subprocess.PIPE, text=True
    )
    if run.returncode:
        return False
    printed = run.stdout
    for variable in ("$OUT", "$DATA"):
        printed = printed.replace(json.dumps(folders[variable])[1:-1], variable)
    record = {
        **made_by,
        "date": str(date.today()),
        "machine": {key: describe_machine()[key] for key in ("cpu", "cores", "torch")},
        "command": one.command,
        "result": published(json.loads(printed)),
    }
    RESULTS.mkdir(exist_ok=True)
    write_atomically(RESULTS / f"{name}.json", f"{json.dumps(record)}\n".encode())
    return True


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", action="append", choices=MEASUREMENTS, metavar="NAME")
    parser.add_argument("--work", type=Path, default=Path("runs/figures"))
    parser.add_argument("--jobs", type=int, default=2, help="side by side; each takes up to 4 GB")
    given = parser.parse_args()
    if not given.data.is_dir():
        sys.exit(f"{given.data}: no such folder")
    data, work, passed = given.data.resolve(), given.work.resolve(), dict[str, bool]()
    for is_timed in (False, True):
        due = [n for n in given.only or MEASUREMENTS if MEASUREMENTS[n].is_timed == is_timed]
        due = [name for name in due if not is_current(name)]
        with ThreadPoolExecutor(1 if is_timed else given.jobs) as pool:
            passed |= zip(due, pool.map(lambda name: measure(name, data, work), due), strict=True)
    if failed := [name for name in passed if not passed[name]]:
        sys.exit(f"these failed, so the pages are as they were: {', '.join(failed)}")
    for page in tables.PAGES:
        page.write_text(tables.filled(page.read_text()))
    pictures.draw()


if __name__ == "__main__":
    main()
