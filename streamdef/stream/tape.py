"""The latest audio of a stream, by its position."""

from collections import deque
from collections.abc import Iterator
from itertools import islice

import numpy as np

from streamdef.audio import SAMPLE_RATE, Samples
from streamdef.stream.energy import HOP_SAMPLES

BATCH_HOPS = 25


class Tape:
    """Moves in hops of 20 ms, so that no result depends on how the input is cut into blocks."""

    def __init__(self, kept_samples: int) -> None:
        self._hops: deque[Samples] = deque(maxlen=kept_samples // HOP_SAMPLES + 2)
        self._unread = np.zeros(0, np.float32)
        self.now = 0
        """The samples so far."""

    @property
    def now_s(self) -> float:
        return self.now / SAMPLE_RATE

    def batches(self, samples: Samples) -> Iterator[Samples]:
        """The whole hops that `samples` complete, some at a time [n, HOP_SAMPLES], for `add`."""
        self._unread = np.concatenate([self._unread, samples])
        while count := min(len(self._unread) // HOP_SAMPLES, BATCH_HOPS) * HOP_SAMPLES:
            batch, self._unread = self._unread[:count].copy(), self._unread[count:]
            yield batch.reshape(-1, HOP_SAMPLES)

    def add(self, *hops: Samples) -> None:
        self._hops.extend(hops)
        self.now += sum(map(len, hops))

    def take_the_rest(self) -> None:
        if len(rest := self._unread):
            self._unread = rest[:0]
            self.add(rest)

    def between(self, start: int, end: int) -> Samples:
        hops = list(islice(reversed(self._hops), (self.now - start) // HOP_SAMPLES + 2))
        audio = np.concatenate(hops[::-1])
        origin = self.now - len(audio)
        return audio[start - origin : end - origin]
