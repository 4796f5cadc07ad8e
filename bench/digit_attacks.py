"""Read attacks on the Conformer's digits (bench/grids/digits.toml) with the cross-check."""

import json
from pathlib import Path

import typer

from streamdef.decoding.grammar import to_numerals, to_words
from streamdef.digits.crosscheck import CrossCheck
from streamdef.digits.options import Digits
from streamdef.lab.evaluation.corpus import read_corpus
from streamdef.models.loading import load_model
from streamdef.settings import Settings


def main(folder: Path, draws: int = 5) -> None:
    """Of the attacks that change the Conformer's digits, how often `combined` is right, or says suspect."""
    settings = Settings(seed=0)
    check, rows = CrossCheck.of(load_model(settings), Digits(), settings), []
    for clip in read_corpus(folder):
        samples, truth = clip.read(), to_numerals(to_words(clip.text or ""))
        reading = check.read(samples)
        if check.alone(samples, reading).digits != truth:
            strings = [check.combined(samples, reading) for _ in range(draws)]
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
