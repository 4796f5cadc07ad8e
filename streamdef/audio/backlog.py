"""A queue of captured blocks that moves to disk when it grows, so that a slow reader loses none."""

import logging
import math
import tempfile
import threading
from collections import deque
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from typing import IO

import numpy as np

from streamdef.audio import Samples

Captured = tuple[Samples, bool]
"""A block, and whether the device lost audio before it."""

log = logging.getLogger(__name__)


class Backlog:
    """A queue of blocks for one writer and one reader.

    The oldest blocks are in unnamed files, and the newest in memory.
    """

    def __init__(self, memory_blocks: int) -> None:
        self._memory_blocks = memory_blocks
        self._memory: deque[Captured] = deque()
        self._spilled: deque[Iterator[Captured]] = deque()
        self._waiting = threading.Semaphore(0)
        self._moving = threading.Lock()
        self._spiller = ThreadPoolExecutor(1)
        self._put = self._taken = 0

    def __len__(self) -> int:
        return self._put - self._taken

    def put(self, block: Samples, overflowed: bool) -> None:
        """Add a block. This never waits for the disk, so an audio callback may call it."""
        self._memory.append((block, overflowed))
        self._put += 1
        self._waiting.release()
        if len(self._memory) % self._memory_blocks == 0:
            self._spiller.submit(self._spill)

    def get(self, timeout_s: float) -> Captured | None:
        """The oldest block, or None if none comes in time."""
        if not self._waiting.acquire(timeout=timeout_s):
            return None
        with self._moving:
            self._taken += 1
            while self._spilled:
                with suppress(StopIteration):
                    return next(self._spilled[0])
                self._spilled.popleft()
            return self._memory.popleft()

    def _spill(self) -> None:
        with self._moving:
            if len(captured := self._memory.copy()) < self._memory_blocks:
                return
            try:
                with ExitStack() as on_failure:
                    file = on_failure.enter_context(tempfile.TemporaryFile())
                    file.writelines(block.tobytes() for block, _ in captured)
                    file.seek(0)
                    on_failure.pop_all()
            except OSError as error:
                log.warning("The backlog cannot go to disk (%s), so it stays in memory.", error.strerror)
                return
            self._spilled.append(_read(file, [(block.shape, overflowed) for block, overflowed in captured]))
            for _ in captured:
                self._memory.popleft()


def _read(file: IO[bytes], forms: list[tuple[tuple[int, ...], bool]]) -> Iterator[Captured]:
    with file:
        for shape, overflowed in forms:
            yield np.frombuffer(file.read(4 * math.prod(shape)), np.float32).reshape(shape), overflowed
