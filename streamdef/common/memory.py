"""Keep the garbage collector from slowing the start."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def without_collecting() -> Iterator[None]:
    """Stop garbage collection around large imports. What they make lasts, so searching it is lost time."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
