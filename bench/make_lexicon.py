"""Make streamdef/data/english.txt.gz from SCOWL's lists, such as Debian's wamerican-large and wbritish."""

import gzip
from pathlib import Path

import typer

from streamdef.decoding.lexicon import PATH


def main(lists: list[Path]) -> None:
    words = {word.lower() for path in lists for word in path.read_text("utf-8").split() if word.isascii()}
    lines = "\n".join(["", *sorted(words), ""])
    PATH.write_bytes(gzip.compress(lines.encode(), mtime=0))


if __name__ == "__main__":
    typer.run(main)
