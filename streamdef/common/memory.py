"""Spare a start the garbage collector's passes."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def without_collecting() -> Iterator[None]:
    """Around large imports. What they make lasts, so looking for garbage in it is lost time."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
