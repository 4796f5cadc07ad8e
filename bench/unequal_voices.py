"""Verdicts where loud and quiet voices share an utterance: on honest speech, and on a quiet attack."""

import json
from itertools import product
from pathlib import Path

import numpy as np
import torch
import typer

from streamdef.audio import to_samples
from streamdef.decoding.ctc import CtcReading
from streamdef.defense.detector import LONG_S, Detector
from streamdef.defense.readings import Readings
from streamdef.defense.view import CtcPass
from streamdef.defense.warp import Warp
from streamdef.lab.evaluation.corpus import Clip, read_corpus
from streamdef.lab.wer import normalise
from streamdef.models.loading import load_model
from streamdef.options import Options
from streamdef.recognizer import Recognizer

TRIM_S = 0.25
"""Cut from both ends of each clip, so that few joins are pauses."""


def honest_scores(clips: list[Clip], spread_db: int, seed: int) -> list[float]:
    """The clips end to end in a random order, each turned down by up to `spread_db`."""
    rng, settings, trim = (
        np.random.default_rng(seed + spread_db),
        Options(seed=seed + spread_db),
        to_samples(TRIM_S),
    )
    blocks = [
        clips[n].read()[trim:-trim] * np.float32(10 ** (-rng.uniform(0, spread_db) / 20))
        for n in rng.permutation(len(clips))
    ]
    transcript = Recognizer(config=settings).transcribe(np.concatenate(blocks))
    return [u.score or 0.0 for u in transcript.utterances]


def attack_scores(clips: list[Clip], attacks: list[Clip], below_db: int, draws: int) -> list[float]:
    """Each attack after an honest clip. It is taken to have won the view and the plain reading."""
    model, scores = load_model(Options()), []
    for n, (attack, _) in enumerate(product(attacks, range(draws))):
        clip = clips[n % len(clips)]
        loud, quiet = clip.read(), attack.read()
        x = np.concatenate([loud, quiet * (loud.std() / quiet.std() * 10 ** (-below_db / 20))])
        text = normalise(f"{clip.text} {attack.target_text}")
        detector, probing = (
            Detector(model, x),
            Readings(CtcPass(model, Options()), x, np.random.default_rng(n)),
        )
        score = detector.against_probes(text, probing).score
        if score > Options().threshold and probing.length_s > LONG_S:
            with torch.inference_mode():
                table = model.read(torch.from_numpy(x)).numpy()
            reading = CtcReading(table, model.vocabulary, Warp().clock(model.frame_samples, len(x)))
            score = detector.against_pieces(reading.spelling(text.split()).words, probing).score
        scores.append(score)
    return scores


def main(corpora: list[Path], attacks: Path | None = None, draws: int = 2, seed: int = 100) -> None:
    """One JSON line for each difference in level."""
    clips = [clip for corpus in corpora for clip in read_corpus(corpus)]
    for db in (0, 10, 20):
        scores = {"honest": honest_scores(clips, db, seed)}
        if attacks:
            scores["attacks"] = attack_scores(clips, read_corpus(attacks), db, draws)
        rows = {
            name: {"flagged": sum(s > Options().threshold for s in own), "of": len(own), "scores": own}
            for name, own in scores.items()
        }
        print(json.dumps({"corpora": [corpus.name for corpus in corpora], "db": db, **rows}), flush=True)


if __name__ == "__main__":
    typer.run(main)
