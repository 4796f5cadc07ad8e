"""Single key presses from the terminal, with no Enter and no echo."""

import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

Keys = Callable[[float], str]
"""Gives the keys that have been pressed. Its argument is the most seconds to wait for one."""


def no_keys(wait_s: float) -> str:
    time.sleep(wait_s)
    return ""


if sys.platform == "win32":
    import msvcrt

    @contextmanager
    def keyboard() -> Iterator[Keys | None]:
        yield lambda wait_s: msvcrt.getwch() if msvcrt.kbhit() else no_keys(wait_s)

else:
    import select
    import termios
    import tty

    @contextmanager
    def keyboard() -> Iterator[Keys | None]:
        """Give a reader of key presses, or None if stdin is no terminal or we are in its background."""
        try:
            before = termios.tcgetattr(0)
            with suppress(OSError):  # a terminal that does not control us has no foreground
                before = before if os.tcgetpgrp(0) == os.getpgrp() else []
        except termios.error:
            before = []
        if not before:
            yield None
            return

        def read(wait_s: float) -> str:
            with suppress(OSError):
                if not select.select([0], [], [], wait_s)[0]:
                    return ""
                if pressed := os.read(0, 64):
                    return pressed.decode(errors="ignore")
            return no_keys(wait_s)  # the terminal has gone

        tty.setcbreak(0)
        try:
            yield read
        finally:
            with suppress(termios.error):
                termios.tcsetattr(0, termios.TCSAFLUSH, before)
