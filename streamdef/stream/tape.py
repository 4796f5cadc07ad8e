"""The latest audio of a stream, by its position."""

from collections import deque
from collections.abc import Iterator
from itertools import islice

import numpy as np

from streamdef.audio import SAMPLE_RATE, Samples
from streamdef.stream.energy import HOP_SAMPLES

BATCH_HOPS = 25


class Tape:
    """Keeps a stream's latest audio.

    It moves in hops of 20 ms, so that no result depends on how the input is cut into blocks.
    """

    def __init__(self, kept_samples: int) -> None:
        self._hops: deque[Samples] = deque(maxlen=kept_samples // HOP_SAMPLES + 2)
        self._unread = np.zeros(0, np.float32)
        self.now = 0
        """The number of samples so far."""

    @property
    def now_s(self) -> float:
        return self.now / SAMPLE_RATE

    def batches(self, samples: Samples) -> Iterator[Samples]:
        """The whole hops that `samples` complete, some at a time [n, HOP_SAMPLES]. The caller advances."""
        self._unread = np.concatenate([self._unread, samples])
        while count := min(len(self._unread) // HOP_SAMPLES, BATCH_HOPS):
            yield self._unread[: count * HOP_SAMPLES].reshape(count, HOP_SAMPLES)

    def advance(self, hops: int) -> None:
        for _ in range(hops):
            hop, self._unread = self._unread[:HOP_SAMPLES].copy(), self._unread[HOP_SAMPLES:]
            self._hops.append(hop)
            self.now += len(hop)

    def take_the_rest(self) -> None:
        self.advance(-(-len(self._unread) // HOP_SAMPLES))

    def between(self, start: int, end: int) -> Samples:
        hops = list(islice(reversed(self._hops), (self.now - start) // HOP_SAMPLES + 2))
        audio = np.concatenate(hops[::-1])
        origin = self.now - len(audio)
        return audio[start - origin : end - origin]
