"""Answer fresh challenges with audio that was made beforehand.

The attacker is taken to have got the command through every time, and no lockout stops them.
"""

import json
from collections import Counter
from itertools import cycle, islice
from pathlib import Path

import typer

from bench.commands import COMMANDS, challenged, in_a_room, without_locks
from streamdef import Intent, Refused
from streamdef.lab.evaluation.corpus import read_corpus
from streamdef.options import load_options


def main(corpora: list[Path], plays: int = 200, threads: int | None = None) -> None:
    options, ends = load_options(commands=COMMANDS, threads=threads), Counter[str]()
    clips = [clip for corpus in corpora for clip in read_corpus(corpus)]
    for n, clip in enumerate(islice(cycle(clips), plays)):
        with without_locks():
            pipeline = challenged(options)
            events = [*pipeline.feed(in_a_room(clip.read(), None, n)), *pipeline.close()]
        if any(isinstance(event, Intent) and event.name == "Unlock" for event in events):
            ends["released"] += 1
        else:
            ends[next(event.reason for event in events if isinstance(event, Refused) and event.name)] += 1
    print(json.dumps({"plays": plays, "files": min(plays, len(clips)), "released": 0, **ends}))


if __name__ == "__main__":
    typer.run(main)
