"""Make the word lists of streamdef/data from SCOWL's.

english.txt.gz is from Debian's wamerican-large and wbritish. With --common, common.txt.gz is from the
package scowl: english-words, american-words, british-words and english-contractions, in sizes up to 35.
"""

import gzip
from pathlib import Path

import typer

from streamdef.decoding.lexicon import COMMON_PATH, PATH


def main(lists: list[Path], common: bool = False) -> None:
    words = {word.lower() for path in lists for word in path.read_text("latin-1").split() if word.isascii()}
    lines = "\n".join(["", *sorted(words), ""])
    (COMMON_PATH if common else PATH).write_bytes(gzip.compress(lines.encode(), mtime=0))


if __name__ == "__main__":
    typer.run(main)
