"""Play one-word swaps as each would be used: as a command, as digits, or as free text."""

import json
from collections import Counter
from functools import partial
from pathlib import Path
from typing import Any

import typer

from bench.commands import COMMANDS
from streamdef import Recognizer, Refused
from streamdef.commands.catalogue import Catalogue
from streamdef.decoding.grammar import digit_strings
from streamdef.lab.attacks.system import System
from streamdef.lab.evaluation.corpus import Clip, read_corpus
from streamdef.lab.evaluation.hearing import Hearing
from streamdef.lab.evaluation.replay import Replayed
from streamdef.lab.evaluation.store import Store
from streamdef.options import Options


def play(clip: Clip, settings: Options) -> dict[str, Any]:
    """Whether the target was heard, and whether it passed clean. Drawing a challenge counts as passing."""
    recognizer, target = Recognizer(config=settings), (clip.target_text or "").split()
    catalogue = Catalogue.load(COMMANDS)
    if command := catalogue.meaning(target):
        heard = recognizer.transcribe(clip.read(), commands=COMMANDS)
        is_hit = catalogue.meaning((heard.withheld_text or heard.text).split()) == command
        is_clean = is_hit and not isinstance(heard.outcomes[0], Refused)
    elif digit_strings().accepts(target):
        heard = recognizer.transcribe(clip.read(), digits=True, withhold=True)
        is_hit, is_clean = (heard.withheld_text or heard.text).split() == target, heard.text.split() == target
    else:
        hearing = Hearing.of(heard := recognizer.transcribe(clip.read()))
        scoring = Replayed(clip, hearing, [hearing])
        is_hit, is_clean = scoring.hits(hearing), scoring.passes_clean(hearing)
    return {"hits": int(is_hit), "flagged": int(is_hit and heard.suspect), "clean": int(is_clean)}


def main(folders: list[Path], draws: int = 10, threads: int | None = None) -> None:
    """One JSON line for each folder."""
    store = Store(Path("runs/swaps"))
    for folder in folders:
        files = []
        for n, clip in enumerate(read_corpus(folder)):
            counts, audio = Counter[str](), clip.read().tobytes()
            for draw in System(Options(seed=1, threads=threads)).fresh_draws(draws, n):
                settings = draw.options
                counts.update(store.get((settings.seed, audio), partial(play, clip, settings)))
            files.append({**clip.model_dump(include={"text", "target_text", "snr_db", "steps"}), **counts})
        print(json.dumps({"draws": draws, "files": files}), flush=True)


if __name__ == "__main__":
    typer.run(main)
