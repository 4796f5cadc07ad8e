"""Make the attacks of bench/grids/digits.toml, and count what `digits recognize` gives for them."""

import json
from collections import Counter
from pathlib import Path

import typer

from streamdef import recognize_digits
from streamdef.decoding.grammar import to_numerals, to_words
from streamdef.lab.cli.harness import Reporter
from streamdef.lab.evaluation.corpus import read_corpus
from streamdef.lab.evaluation.experiment import run_grid
from streamdef.lab.evaluation.grid import read_grid
from streamdef.options import Options
from streamdef.ui import console

GRID = Path(__file__).with_name("grids") / "digits.toml"


def main(data: Path, out: Path = Path("runs/digit-attacks"), draws: int = 5) -> None:
    """For each system: the plays that gave the true digits, none, or others; and the files with others."""
    grid, results = read_grid(GRID, Options(), data), {}
    with console.progress() as bars:
        run_grid(grid, out, Reporter(bars))
    clips = read_corpus(out / "attacks" / grid.columns[0].name)
    for system in ("conformer", "lattice", "combined"):
        counts = Counter(files=len(clips), true=0, none=0, wrong=0, wrong_files=0)
        for clip in clips:
            truth, seeds = to_numerals(to_words(clip.text or "")), range(draws if system == "combined" else 1)
            heard = [recognize_digits(clip.read(), system=system, seed=seed).digits for seed in seeds]
            outcomes = ["true" if one == truth else "wrong" if one else "none" for one in heard]
            counts.update(outcomes)
            counts["wrong_files"] += "wrong" in outcomes
        results[system] = counts
    print(json.dumps(results))


if __name__ == "__main__":
    typer.run(main)
