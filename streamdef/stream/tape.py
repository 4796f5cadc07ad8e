"""The latest audio of a stream, by its position."""

from collections import deque
from collections.abc import Iterator
from itertools import islice

import numpy as np

from streamdef.audio import SAMPLE_RATE, Samples
from streamdef.stream.energy import HOP_SAMPLES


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

    def hops(self, samples: Samples) -> Iterator[Samples]:
        """Move on through the whole hops that `samples` complete."""
        self._unread = np.concatenate([self._unread, samples])
        while len(self._unread) >= HOP_SAMPLES:
            yield self._take(HOP_SAMPLES)

    def take_the_rest(self) -> None:
        if len(self._unread):
            self._take(len(self._unread))

    def between(self, start: int, end: int) -> Samples:
        hops = list(islice(reversed(self._hops), (self.now - start) // HOP_SAMPLES + 2))
        audio = np.concatenate(hops[::-1])
        origin = self.now - len(audio)
        return audio[start - origin : end - origin]

    def _take(self, count: int) -> Samples:
        hop, self._unread = self._unread[:count].copy(), self._unread[count:]
        self._hops.append(hop)
        self.now += count
        return hop
