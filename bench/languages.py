"""Where the second reader leads: errors, false alarms, doubted words, and the language that it names."""

import json
from collections import Counter
from pathlib import Path

import numpy as np
import typer

from bench.false_alarms import NOISE_SNR_DB
from streamdef import Recognizer
from streamdef.audio.noise import add_noise
from streamdef.lab.evaluation.corpus import read_corpus
from streamdef.lab.wer import count_errors


def main(
    corpora: list[Path], noise: Path | None = None, auto: bool = False, threads: int | None = None
) -> None:
    """A clip with no `language` in its manifest is English, and is read with `auto`."""
    counts, scores = Counter[str](), []
    noises = [clip.read() for clip in read_corpus(noise)] if noise else []
    for n, clip in enumerate(clip for corpus in corpora for clip in read_corpus(corpus)):
        samples, language = clip.read(), (clip.model_extra or {}).get("language", "en")
        if noises:
            samples = add_noise(samples, noises[n % len(noises)], NOISE_SNR_DB, np.random.default_rng(n))
        recognizer = Recognizer(
            seed=n, threads=threads, language="auto" if auto or language == "en" else language
        )
        heard = recognizer.transcribe(samples)
        errors, words = count_errors(clip.text or "", heard.text)
        counts.update(clips=1, errors=errors, words=words, alarms=int(heard.suspect))
        counts.update(
            doubted=sum(word.doubted for word in heard.words), named=int(heard.language == language)
        )
        scores.append(heard.score)
    print(
        json.dumps(
            {"corpora": [corpus.name for corpus in corpora], "noise": bool(noise), **counts, "scores": scores}
        )
    )


if __name__ == "__main__":
    typer.run(main)
