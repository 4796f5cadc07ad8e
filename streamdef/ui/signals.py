"""End in good order on Ctrl-C, on SIGTERM, and when the terminal goes away."""

import signal
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from types import FrameType
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from streamdef.audio.sources import Source

HANG_UP = getattr(signal, "SIGHUP", None)  # Windows has none
ENDING = [number for number in (signal.SIGINT, signal.SIGTERM, HANG_UP) if number]


def exiting_on_signal() -> AbstractContextManager[None]:
    """Make each ending signal unwind the stack as Ctrl-C does, so that files are finished."""
    return _handling(_exit)


def finishing_on_signal(source: "Source") -> AbstractContextManager[None]:
    """The first signal ends the audio and lets the words finish. A second one interrupts."""
    return stopping_on_signal(source.stop)


def stopping_on_signal(stop: Callable[[], None]) -> AbstractContextManager[None]:
    """The first signal calls `stop`, and a second one interrupts."""

    def finish(number: int, frame: FrameType | None) -> None:
        stop()
        for other in ENDING:
            if signal.getsignal(other) is finish:
                signal.signal(other, signal.SIG_IGN if other == number == HANG_UP else _exit)

    return _handling(finish)


def _exit(number: int, frame: FrameType | None) -> None:
    if number == signal.SIGINT:
        raise KeyboardInterrupt
    if number == HANG_UP:  # a closing terminal sends it twice, and the second must not cut the saving short
        signal.signal(number, signal.SIG_IGN)
    raise SystemExit(128 + number)


@contextmanager
def _handling(handler: Callable[[int, FrameType | None], None]) -> Iterator[None]:
    is_nohup = HANG_UP and signal.getsignal(HANG_UP) == signal.SIG_IGN
    before = {
        number: signal.signal(number, handler) for number in ENDING if not (number == HANG_UP and is_nohup)
    }
    try:
        yield
    finally:
        for number, earlier in before.items():
            signal.signal(number, earlier)
