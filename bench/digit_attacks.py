"""Read attacks on the Conformer's digits (bench/grids/digits.toml) with the cross-check."""

import json
from pathlib import Path

import typer

from streamdef.decoding.grammar import to_numerals, to_words
from streamdef.digits.model import DigitModel
from streamdef.digits.systems import cross_check
from streamdef.evaluation.corpus import read_corpus
from streamdef.settings import Settings


def main(folder: Path, draws: int = 5) -> None:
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


if __name__ == "__main__":
    typer.run(main)
