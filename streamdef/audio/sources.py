"""Live sources of audio: their common interface, a replayed file and a pipe."""

import os
import queue
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Generator, Iterable
from itertools import chain

import numpy as np

from streamdef.audio import SAMPLE_RATE, Damage, Samples
from streamdef.audio.channels import check_channel
from streamdef.audio.convert import MAX_CHANNELS, Converter
from streamdef.errors import StreamdefError

BLOCK_S = 0.02
POLL_S = 0.1


class Source(ABC):
    name: str

    def __init__(self) -> None:
        self.was_stopped = False  # no Event: setting one in a signal handler can deadlock with its `wait`
        self.damage: list[Damage] = []
        """The missing stretches. Each is listed before `blocks` gives the audio that follows it."""

    @abstractmethod
    def blocks(self) -> Generator[Samples, None, None]:
        """16 kHz mono audio. The first block is empty, and comes as soon as capture has begun."""

    @property
    @abstractmethod
    def backlog_s(self) -> float:
        """How much audio has arrived that `blocks` has not yet given."""

    @property
    def idle_s(self) -> float:
        """For how long nothing at all has been sent. Meanwhile `blocks` gives empty ones."""
        return 0.0

    def stop(self) -> None:
        """End `blocks` after the audio that has arrived. Safe in a signal handler or another thread."""
        self.was_stopped = True

    def _sleep_until(self, moment: float) -> None:
        """Sleep until `moment` on the monotonic clock, or until the source is stopped."""
        while not self.was_stopped and (left_s := moment - time.monotonic()) > 0:
            time.sleep(min(left_s, POLL_S))


class Replay(Source):
    """Recorded audio, at the pace of a microphone."""

    def __init__(self, name: str, blocks: Iterable[Samples], damage: list[Damage] | None = None) -> None:
        """`damage` is the list that the reader of `blocks` fills."""
        super().__init__()
        self.name = name
        self.damage = [] if damage is None else damage
        rest = iter(blocks)
        self._decoded = chain([next(rest, np.zeros(0, np.float32))], rest)  # a bad file fails here, early
        self._due = np.inf

    def blocks(self) -> Generator[Samples, None, None]:
        self._due = time.monotonic()
        yield np.zeros(0, np.float32)
        for block in cut(self._decoded):
            self._due += len(block) / SAMPLE_RATE
            self._sleep_until(self._due)
            if self.was_stopped:
                return
            yield block

    @property
    def backlog_s(self) -> float:
        return max(0.0, time.monotonic() - self._due)


class Pipe(Source):
    """Raw signed 16-bit little-endian PCM from a file descriptor."""

    name = "standard input"
    QUEUE_BLOCKS = 30_000  # ten minutes; beyond that, the writer has to wait
    BURST_S = 2.0
    """The most audio that recorders write at once. They are not idle while they gather the next."""
    BREAK_S = 0.25
    """The idle time after which the converter gives up what it holds back. Every pause is longer."""

    def __init__(self, descriptor: int, rate_hz: int, channels: int, channel: int | None = None) -> None:
        super().__init__()
        if not 1 <= channels <= MAX_CHANNELS:
            raise StreamdefError(f"{channels} channels is outside the limits of 1 to {MAX_CHANNELS}")
        check_channel(channel, channels)
        self._convert = Converter(rate_hz, self.name, channel)
        self._descriptor, self._channels = descriptor, channels
        self._block_bytes = round(rate_hz * BLOCK_S) * channels * 2
        self._queue: queue.Queue[bytes] = queue.Queue(self.QUEUE_BLOCKS)
        self._due = self._played_out = np.inf
        self._idle_s = 0.0

    def blocks(self) -> Generator[Samples, None, None]:
        self._due = self._played_out = time.monotonic()
        threading.Thread(target=self._read, daemon=True).start()
        yield np.zeros(0, np.float32)
        pending = b""
        # A pipe that is ahead of the clock holds a file, not speech that someone waits for.
        while not (self.was_stopped and self.backlog_s == 0):
            try:
                data = self._queue.get(timeout=POLL_S)
            except queue.Empty:
                self._idle_s = max(0.0, time.monotonic() - self._played_out)
                yield self._convert.flush() if self._idle_s > self.BREAK_S else np.zeros(0, np.float32)
                continue
            self._idle_s = 0.0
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

    @property
    def idle_s(self) -> float:
        return self._idle_s

    def _read(self) -> None:
        try:
            while not self.was_stopped and (data := os.read(self._descriptor, self._block_bytes)):
                now, data_s = time.monotonic(), BLOCK_S * len(data) / self._block_bytes
                self._played_out = min(max(self._played_out, now) + data_s, now + self.BURST_S)
                self._queue.put(data)
        finally:
            self._queue.put(b"")


def cut(blocks: Iterable[Samples], block_s: float = BLOCK_S) -> Generator[Samples, None, None]:
    size = round(block_s * SAMPLE_RATE)
    for block in blocks:
        for start in range(0, len(block), size):
            yield block[start : start + size]
