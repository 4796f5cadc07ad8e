"""Where the chunks begin and end (Shao et al. 2022)."""

import numpy as np

from streamdef.audio import to_samples

SPREAD = 0.5
"""A random chunk is between 1 - SPREAD and 1 + SPREAD times the mean size."""


class Partition:
    """Successive chunks of an utterance: random ones, or of one size if there is no generator."""

    def __init__(self, chunk_s: float, max_chunk_s: float, rng: np.random.Generator | None) -> None:
        self._chunk_s, self._rng = chunk_s, rng
        self._max_mean_s = max_chunk_s / (1 + SPREAD) if rng else max_chunk_s
        self.advance(0)

    def end(self, backlog_s: float = 0.0) -> int:
        """The sample at which the current chunk ends. It grows with the audio that is waiting."""
        mean_s = max(self._chunk_s, min(backlog_s, self._max_mean_s))
        return self.start + to_samples(self._factor * mean_s)

    def advance(self, start: int) -> None:
        """Begin the next chunk."""
        self.start = start
        self._factor = self._rng.uniform(1 - SPREAD, 1 + SPREAD) if self._rng else 1.0

    def ends(self, length: int) -> list[int]:
        """Cut all of `length` samples at once."""
        ends = []
        while self.start < length:
            ends.append(min(self.end(), length))
            self.advance(ends[-1])
        return ends
