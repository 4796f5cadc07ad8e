"""Apply one function to each of a list of short audio files. A bad one does not stop the rest."""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from streamdef.audio import SAMPLE_RATE, Samples
from streamdef.audio.inputs import whole_samples
from streamdef.errors import StreamdefError
from streamdef.ui.console import progress, warn

Result = TypeVar("Result")


def each_file(
    names: Sequence[str],
    work: Callable[[Samples], Result],
    limit_s: float,
    track: int | None,
    channel: int | None,
) -> Iterator[tuple[str, Result]]:
    """Yield each file's name, and what `work` gives for its samples.

    A file that cannot be read whole gets no result, and the run then ends with exit status 1.
    """
    all_read = True
    with progress() as bar:
        for name in bar.track(names, description="reading"):
            try:
                samples = whole_samples(name, SAMPLE_RATE, limit_s, track, channel)
            except StreamdefError as error:
                warn(str(error), "red")
                all_read = False
            else:
                yield name, work(samples)
    if not all_read:
        raise SystemExit(1)
