"""What each frame may see of the others: the only place where streaming differs from reading whole."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Protocol

import torch
import torch.nn.functional as F
from torch import Tensor

from streamdef.models.state import CONV_REACH, StreamStep


class Context(Protocol):
    def keys(self, layer: int, keys_values: Tensor) -> Tensor:
        """This pass's keys and values [2, heads, rows, width] -> all that its rows attend to."""

    def position_scores(self, queries: Tensor, table: Tensor) -> Tensor:
        """Scores [heads, rows, keys] for relative position, -inf where a key is hidden.

        `table` [heads, width, 2n - 1] holds the projected distances from query to key, n - 1 down to 1 - n.
        """

    def neighbours(self, layer: int, x: Tensor) -> Tensor:
        """[rows, width] -> each row between its neighbours in time [rows, 2 * CONV_REACH + 1, width]."""


class Continued:
    """The context for rows that follow a stream's settled frames.

    With an empty state, that is a whole reading.
    """

    def __init__(self, step: StreamStep) -> None:
        self._state, self._settling = state, settling = step.state, step.settling
        self._key_count = state.held + len(step.rows)
        self._held_slots = state.slots(state.settled - state.held, state.settled)
        self._kept = slice(max(0, settling - state.limit), settling)
        self._kept_slots = state.slots(state.settled + self._kept.start, state.settled + settling)

    def keys(self, layer: int, keys_values: Tensor) -> Tensor:
        ring, joined = self._state.ring[layer], keys_values
        if self._held_slots:
            joined = torch.cat([ring[:, :, self._held_slots], keys_values], 2)
        if self._kept_slots:
            ring[:, :, self._kept_slots] = keys_values[:, :, self._kept].detach()
        return joined

    def position_scores(self, queries: Tensor, table: Tensor) -> Tensor:
        heads, rows, _ = queries.shape
        centre = table.shape[2] // 2
        scores = queries @ table[:, :, centre - self._key_count + 1 : centre + rows]
        # Transformer-XL's shift (Dai et al. 2019), as a view: each row starts one column further left.
        width = scores.shape[2]
        return scores.as_strided((heads, rows, self._key_count), (rows * width, width - 1, 1), rows - 1)

    def neighbours(self, layer: int, x: Tensor) -> Tensor:
        padded = torch.cat([self._state.conv[layer], x, x.new_zeros(CONV_REACH, x.shape[1])])
        if self._settling:
            self._state.conv[layer] = padded[self._settling : self._settling + CONV_REACH].detach()
        return padded.unfold(0, 2 * CONV_REACH + 1, 1).transpose(1, 2)


@dataclass(frozen=True)
class Span:
    """One step of a stream encodes frames [first, end), and settles [first, settled)."""

    first: int
    settled: int
    end: int


class Unrolled:
    """All the steps of a stream in one masked pass, with the result that `Continued` gives step by step."""

    def __init__(self, steps: Sequence[Span], limit_frames: int, device: torch.device) -> None:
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
    """The context for utterances of the given lengths in frames, end to end in one pass.

    Each is read whole, and sees no other.
    """

    def __init__(self, frames: Sequence[int], device: torch.device) -> None:
        # No frame settles, so none is shared.
        steps = [Span(first, first, end) for first, end in pairwise(accumulate(frames, initial=0))]
        super().__init__(steps, 0, device)
