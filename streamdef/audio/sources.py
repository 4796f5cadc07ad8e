"""Audio that arrives in its own time: the common face, a replayed file and a pipe."""

import os
import queue
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Generator, Iterable
from itertools import chain

import numpy as np

from streamdef.audio import SAMPLE_RATE, Samples
from streamdef.audio.channels import check_channel
from streamdef.audio.convert import MAX_CHANNELS, Converter
from streamdef.errors import StreamdefError

BLOCK_S = 0.02
POLL_S = 0.1


class Source(ABC):
    name: str

    def __init__(self) -> None:
        self._stopping = threading.Event()

    @abstractmethod
    def blocks(self) -> Generator[Samples, None, None]:
        """16 kHz mono audio. The first block is empty, and comes as soon as capture has begun."""

    @property
    @abstractmethod
    def backlog_s(self) -> float:
        """How much audio has arrived that `blocks` has not yet given."""

    def stop(self) -> None:
        """End `blocks` after the audio that has arrived. Safe in a signal handler or another thread."""
        self._stopping.set()

    @property
    def was_stopped(self) -> bool:
        return self._stopping.is_set()


class Replay(Source):
    """Recorded audio, at the pace of a microphone."""

    def __init__(self, name: str, blocks: Iterable[Samples]) -> None:
        super().__init__()
        self.name = name
        rest = iter(blocks)
        self._decoded = chain([next(rest, np.zeros(0, np.float32))], rest)  # a bad file fails here, early
        self._due = np.inf

    def blocks(self) -> Generator[Samples, None, None]:
        self._due = time.monotonic()
        yield np.zeros(0, np.float32)
        for block in cut(self._decoded):
            self._due += len(block) / SAMPLE_RATE
            if self._stopping.wait(max(0.0, self._due - time.monotonic())):
                return
            yield block

    @property
    def backlog_s(self) -> float:
        return max(0.0, time.monotonic() - self._due)


class Pipe(Source):
    """Raw signed 16-bit little-endian PCM from a file descriptor."""

    name = "standard input"
    QUEUE_BLOCKS = 30_000  # ten minutes; beyond that, the writer has to wait

    def __init__(self, descriptor: int, rate_hz: int, channels: int, channel: int | None = None) -> None:
        super().__init__()
        if not 1 <= channels <= MAX_CHANNELS:
            raise StreamdefError(f"{channels} channels is outside the limits of 1 to {MAX_CHANNELS}")
        check_channel(channel, channels)
        self._convert = Converter(rate_hz, self.name, channel)
        self._descriptor, self._channels = descriptor, channels
        self._block_bytes = round(rate_hz * BLOCK_S) * channels * 2
        self._queue: queue.Queue[bytes] = queue.Queue(self.QUEUE_BLOCKS)
        self._due = np.inf

    def blocks(self) -> Generator[Samples, None, None]:
        threading.Thread(target=self._read, daemon=True).start()
        self._due = time.monotonic()
        yield np.zeros(0, np.float32)
        pending = b""
        # A pipe that is ahead of the clock holds a file, not speech that someone waits for.
        while not (self._stopping.is_set() and self.backlog_s == 0):
            try:
                data = self._queue.get(timeout=POLL_S)
            except queue.Empty:
                continue
            if not data:
                break
            pending += data
            whole = len(pending) - len(pending) % (2 * self._channels)
            block = self._convert(np.frombuffer(pending[:whole], "<i2").reshape(-1, self._channels))
            pending = pending[whole:]
            self._due += len(block) / SAMPLE_RATE
            yield block
        yield self._convert.flush()

    @property
    def backlog_s(self) -> float:
        return max(0.0, min(self._queue.qsize() * BLOCK_S, time.monotonic() - self._due))

    def _read(self) -> None:
        try:
            while not self._stopping.is_set() and (data := os.read(self._descriptor, self._block_bytes)):
                self._queue.put(data)
        finally:
            self._queue.put(b"")


def cut(blocks: Iterable[Samples], block_s: float = BLOCK_S) -> Generator[Samples, None, None]:
    size = round(block_s * SAMPLE_RATE)
    for block in blocks:
        for start in range(0, len(block), size):
            yield block[start : start + size]
