"""What each frame may see of the others: the only place where streaming differs from reading whole."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Protocol

import torch
import torch.nn.functional as F
from torch import Tensor

CONV_REACH = 4
"""Frames that the depthwise convolution sees on each side."""


class Context(Protocol):
    def keys(self, layer: int, keys_values: Tensor) -> Tensor:
        """This pass's keys and values [2, heads, rows, width] -> all that its rows attend to."""

    def position_scores(self, queries: Tensor, table: Tensor) -> Tensor:
        """Scores [heads, rows, keys] for relative position, -inf where a key is hidden.

        `table` [heads, width, 2n - 1] holds the projected distances from query to key, n - 1 down to 1 - n.
        """

    def neighbours(self, layer: int, x: Tensor) -> Tensor:
        """[rows, width] -> each row between its neighbours in time [rows, 2 * CONV_REACH + 1, width]."""


class Cache:
    """The left context of a stream. A new one is empty, so its first pass reads whole."""

    def __init__(self, limit_frames: int = 0) -> None:
        self.settling = 0
        """How many leading rows of the next pass will not be encoded again, and so join the cache."""
        self.limit = limit_frames
        self._keys: dict[int, Tensor] = {}
        self._conv: dict[int, Tensor] = {}
        self._key_count = 0

    def keys(self, layer: int, keys_values: Tensor) -> Tensor:
        rows = keys_values.shape[2]
        if layer in self._keys:
            keys_values = torch.cat([self._keys[layer], keys_values], 2)
        self._key_count = keys_values.shape[2]
        if self.settling:
            end = self._key_count - rows + self.settling
            self._keys[layer] = keys_values[:, :, max(0, end - self.limit) : end]
        return keys_values

    def position_scores(self, queries: Tensor, table: Tensor) -> Tensor:
        heads, rows, _ = queries.shape
        centre = table.shape[2] // 2
        scores = queries @ table[:, :, centre - self._key_count + 1 : centre + rows]
        # Transformer-XL's shift (Dai et al. 2019), as a view: each row starts one column further left.
        width = scores.shape[2]
        return scores.as_strided((heads, rows, self._key_count), (rows * width, width - 1, 1), rows - 1)

    def neighbours(self, layer: int, x: Tensor) -> Tensor:
        edge = x.new_zeros(CONV_REACH, x.shape[1])
        padded = torch.cat([self._conv.get(layer, edge), x, edge])
        if self.settling:
            self._conv[layer] = padded[self.settling : self.settling + CONV_REACH]
        return padded.unfold(0, 2 * CONV_REACH + 1, 1).transpose(1, 2)


@dataclass(frozen=True)
class Step:
    """One step of a stream encodes frames [first, end), and settles [first, settled)."""

    first: int
    settled: int
    end: int


class Unrolled:
    """All the steps of a stream in one masked pass, with the result that a Cache gives step by step."""

    def __init__(self, steps: Sequence[Step], limit_frames: int, device: torch.device) -> None:
        rows = [
            (n, t, step.first, t < step.settled)
            for n, step in enumerate(steps)
            for t in range(step.first, step.end)
        ]
        number, frame, first, settles = torch.tensor(rows, device=device).T
        self.settles = settles.bool()
        """[rows]: true for the one row of each frame that the stream keeps."""
        cached = self.settles & (frame < first[:, None])
        shared = (number == number[:, None]) | cached
        self._visible = shared & (frame >= first[:, None] - limit_frames)
        self._distance = (frame[:, None] - frame) * shared
        self._reach = int(self._distance.max())
        taps = torch.arange(-CONV_REACH, CONV_REACH + 1, device=device)[:, None]
        found, row = (shared[:, None] & (self._distance[:, None] == -taps)).max(2)
        self._neighbour = row.where(found, len(rows))  # past the last row stands a row of zeros

    def keys(self, layer: int, keys_values: Tensor) -> Tensor:
        return keys_values

    def position_scores(self, queries: Tensor, table: Tensor) -> Tensor:
        centre, reach = table.shape[2] // 2, self._reach
        scores = queries @ table[:, :, centre - reach : centre + reach + 1]
        columns = (reach - self._distance).expand(len(queries), -1, -1)
        return scores.gather(2, columns).masked_fill(~self._visible, -torch.inf)

    def neighbours(self, layer: int, x: Tensor) -> Tensor:
        return F.embedding(self._neighbour, F.pad(x, (0, 0, 0, 1)))


class Batch(Unrolled):
    """Utterances of these many frames, end to end in one pass. Each is read whole, and sees no other."""

    def __init__(self, frames: Sequence[int], device: torch.device) -> None:
        firsts = accumulate(frames, initial=0)
        steps = [
            Step(first, first, end) for first, end in pairwise(firsts)
        ]  # none settles, so none is shared
        super().__init__(steps, 0, device)
