"""What `--digits --length N` releases, for strings of that length and of another."""

import json
from collections import Counter
from pathlib import Path

import numpy as np
import typer

from streamdef import Digits, Recognizer
from streamdef.audio.noise import add_noise
from streamdef.decoding.grammar import to_numerals
from streamdef.lab.evaluation.digits import read_spoken
from streamdef.lab.evaluation.noisy import read_noises

SNR_DB = 10
PAUSE_S = 2.0
"""So that a slow string stays one utterance."""


def main(strings: Path, noise: Path) -> None:
    noises, counts = list(read_noises(noise).values()), Counter[str]()
    for n, one in enumerate(read_spoken([strings], only_digits=True)):
        recognizer, truth = Recognizer(seed=n, pause_s=PAUSE_S), to_numerals(one.words)
        noisy = add_noise(one.samples, noises[n % len(noises)], SNR_DB, np.random.default_rng(n))
        counts["strings"] += 1
        for condition, samples in (("clean", one.samples), (f"{SNR_DB} dB", noisy)):
            heard = recognizer.transcribe(samples, digits=Digits(len(truth)))
            released = [one.digits for one in heard.utterances if one.digits]
            outcome = "right" if released == [truth] else "wrong" if heard.words else "rejected"
            counts[f"{condition}: {'suspect' if heard.suspect else outcome}"] += 1
        other_length = len(truth) + 1 if n % 2 or len(truth) == 1 else len(truth) - 1
        heard = recognizer.transcribe(noisy, digits=Digits(other_length))
        counts[f"{SNR_DB} dB, another length: released"] += bool(heard.words)
    print(json.dumps(dict(sorted(counts.items()))))


if __name__ == "__main__":
    typer.run(main)
