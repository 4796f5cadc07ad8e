"""Apply one function to each of a list of short audio files. A bad one does not stop the rest."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TypeVar

from streamdef.audio import Samples
from streamdef.audio.files import read_audio
from streamdef.errors import StreamdefError
from streamdef.ui.console import progress, warn

Result = TypeVar("Result")


def each_file(
    names: Sequence[str],
    work: Callable[[Samples], Result],
    limit_s: float,
    track: int | None,
    channel: int | None,
    *,
    must_be_whole: bool = False,
) -> Iterator[tuple[str, Result]]:
    """If some file could not be read, or lacks a part and `must_be_whole`, it ends with exit status 1."""
    all_read = True
    with progress() as bar:
        for name in bar.track(names, description="reading"):
            try:
                damage: list[str] = []
                samples = read_audio(Path(name), limit_s, track, channel, damage)
                if damage and must_be_whole:
                    all_read = False
            except StreamdefError as error:
                warn(str(error), "red")
                all_read = False
            else:
                yield name, work(samples)
    if not all_read:
        raise SystemExit(1)
