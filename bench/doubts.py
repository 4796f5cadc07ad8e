"""How many right words are doubted, and how many wrong ones."""

import json
from collections import Counter
from functools import partial
from pathlib import Path

import typer
from rapidfuzz.distance import Levenshtein

from bench.false_alarms import hear
from streamdef.lab.attacks.system import System
from streamdef.lab.evaluation.corpus import read_corpus
from streamdef.lab.evaluation.store import Store
from streamdef.lab.wer import normalise
from streamdef.options import Options


def main(corpora: list[Path], draws: int = 1, threads: int | None = None) -> None:
    store, counts = Store(Path("runs/doubts")), Counter[str]()
    for n, clip in enumerate(clip for corpus in corpora for clip in read_corpus(corpus)):
        samples, truth = clip.read(), normalise(clip.text or "").split()
        for draw in System(Options(seed=0, threads=threads)).fresh_draws(draws, n):
            settings = draw.options
            heard = store.get((settings.seed, samples.tobytes()), partial(hear, samples, settings))
            matches = Levenshtein.opcodes(truth, heard["text"].split()).as_matching_blocks()
            right = {match.b + k for match in matches for k in range(match.size)}
            for place, rival in enumerate(heard["rivals"]):
                kind = "right" if place in right else "wrong"
                counts.update({kind: 1, f"{kind}_doubted": int(rival is not None)})
            counts.update(plays=1, suspect=int(heard["suspect"]), with_doubt=int({*heard["rivals"]} > {None}))
    print(json.dumps({"corpora": [corpus.name for corpus in corpora], "draws": draws, **counts}))


if __name__ == "__main__":
    typer.run(main)
