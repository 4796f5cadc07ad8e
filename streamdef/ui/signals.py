"""Let a live source end in good order."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager

from streamdef.audio.sources import Source


@contextmanager
def finishing_on_signal(source: Source) -> Iterator[None]:
    """The first Ctrl-C or SIGTERM ends the audio and lets the words finish. A second one interrupts."""

    def finish(number: int, frame: object) -> None:
        source.stop()
        signal.signal(number, signal.default_int_handler)

    before = {number: signal.signal(number, finish) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
