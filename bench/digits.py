"""Read attacks on the Conformer's digits (bench/grids/digits.toml) with the cross-check, and time `svm`."""

import json
import time
from pathlib import Path

import typer
from threadpoolctl import threadpool_limits

from streamdef.audio import SAMPLE_RATE
from streamdef.decoding.grammar import to_numerals, to_words
from streamdef.digits.model import DigitModel
from streamdef.digits.systems import cross_check, recogniser
from streamdef.evaluation.benign import describe_machine
from streamdef.evaluation.corpus import read_corpus
from streamdef.settings import DigitSystem, Settings

app = typer.Typer()


@app.command()
def attacks(folder: Path, draws: int = 5) -> None:
    """Of the attacks that change the Conformer's digits, how often `combined` is right, or says suspect."""
    check, rows = cross_check(DigitModel.load(), Settings(seed=0)), []
    for clip in read_corpus(folder):
        samples, truth = clip.read(), to_numerals(to_words(clip.text or ""))
        posteriors = check.read(samples)
        if check.alone(samples, posteriors).digits != truth:
            strings = [check.combined(samples, posteriors) for _ in range(draws)]
            rows.append(
                {
                    "true": sum(string.digits == truth for string in strings),
                    "suspect": sum(string.suspect for string in strings),
                    "passed": sum(string.digits != truth and not string.suspect for string in strings),
                }
            )
    print(json.dumps({"draws": draws, "files": rows}))


@app.command()
def speed(corpus: Path) -> None:
    """The real-time factor of `svm` on one thread."""
    read = recogniser(DigitSystem.SVM, DigitModel.load(), Settings())
    clips = [clip.read() for clip in read_corpus(corpus)]
    with threadpool_limits(1):
        read(clips[0])
        began = time.perf_counter()
        for samples in clips:
            read(samples)
    factor = (time.perf_counter() - began) * SAMPLE_RATE / sum(map(len, clips))
    print(
        json.dumps(
            {"machine": describe_machine(), "strings": len(clips), "real_time_factor": round(factor, 3)}
        )
    )


if __name__ == "__main__":
    app()
