"""How often `guard` calls honest speech suspect: clean, in noise, in a room, and compressed."""

import json
from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import typer

from streamdef.audio import Samples
from streamdef.audio.files import read_audio
from streamdef.audio.noise import add_noise, compress, reverberate
from streamdef.lab.evaluation.corpus import read_corpus
from streamdef.lab.evaluation.hearing import Hearing
from streamdef.lab.evaluation.store import Store
from streamdef.lab.wer import count_errors, pooled
from streamdef.options import Options
from streamdef.recognizer import Recognizer

NOISE_SNR_DB = 10


def hear(samples: Samples, settings: Options) -> dict[str, Any]:
    return asdict(Hearing.of(Recognizer(config=settings).transcribe(samples)))


def main(
    corpora: list[Path], noise: Path | None = None, room: Path | None = None, opus: bool = False
) -> None:
    """One JSON line for each condition, with a fresh draw for each utterance. With no option: clean."""
    clips = [clip for corpus in corpora for clip in read_corpus(corpus)]
    conditions: dict[str, Callable[[Samples, int], Samples]] = {}
    if noise:
        noises = [clip.read() for clip in read_corpus(noise)]
        conditions[f"noise {noise.name} at {NOISE_SNR_DB} dB"] = lambda x, n: add_noise(
            x, noises[n % len(noises)], NOISE_SNR_DB, np.random.default_rng(n)
        )
    if room:
        response = read_audio(room)
        conditions["room"] = lambda x, _: reverberate(x, response)
    if opus:
        conditions["opus"] = lambda x, _: compress(x)
    store = Store(Path("runs/false-alarms"))
    for name, change in (conditions or {"clean": lambda x, _: x}).items():
        counts, scores = [], []
        for n, clip in enumerate(clips):
            samples, settings = change(clip.read(), n), Options(seed=n)
            heard = store.get((settings.model_dump(), samples.tobytes()), partial(hear, samples, settings))
            counts.append(count_errors(clip.text or "", heard["text"]))
            scores.append(heard["score"] or 0.0)
        row = {
            "corpora": [corpus.name for corpus in corpora],
            "condition": name,
            "utterances": len(clips),
            "alarms": sum(score > Options().threshold for score in scores),
            "wer": round(pooled(counts), 2),
            "scores": scores,
        }
        print(json.dumps(row), flush=True)


if __name__ == "__main__":
    typer.run(main)
