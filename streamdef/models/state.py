"""All that the encoder remembers of one stream. The caller holds it, so streams share nothing."""

import math
import mmap
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from streamdef.models.spec import Dimensions

CONV_REACH = 4
"""Frames that the depthwise convolution sees on each side."""


@dataclass(eq=False)
class StreamState:
    """One stream's cached left context. Every back end keeps it in this layout, and changes it in place."""

    ring: Tensor
    """The last settled frames' keys and values [layers, 2, heads, limit, size]: frame t is at t % limit."""
    conv: Tensor
    """[layers, CONV_REACH, width]: what the convolution saw of the last settled frames."""
    settled: int = 0
    """How many frames have settled so far."""

    @classmethod
    def empty(cls, dimensions: Dimensions, limit_frames: int, device: torch.device) -> "StreamState":
        layers, heads, width = dimensions.layers, dimensions.heads, dimensions.width
        zeros = _zeros((layers, 2, heads, limit_frames, width // heads))
        with torch.inference_mode(False):  # or it could be changed in that mode alone
            ring = torch.from_numpy(zeros).to(device)
            return cls(ring, torch.zeros(layers, CONV_REACH, width, device=device))

    @property
    def limit(self) -> int:
        return self.ring.shape[3]

    @property
    def held(self) -> int:
        return min(self.settled, self.limit)

    def slots(self, first: int, end: int) -> list[int]:
        """Where frames [first, end) lie in the ring."""
        return [frame % self.limit for frame in range(first, end)]


def _zeros(shape: tuple[int, ...]) -> np.ndarray:
    """Zeros mapped straight from the system.

    They take no memory until they are used, and none stays in the heap after.
    """
    count = math.prod(shape)
    pages = mmap.mmap(-1, 4 * count + 1, access=mmap.ACCESS_COPY)
    return np.frombuffer(pages, np.float32, count).reshape(shape)


class StreamStep(NamedTuple):
    """One stream's part in a step of the encoder."""

    rows: Tensor
    """The embedded frames [frames, width] that follow the settled ones."""
    state: StreamState
    settling: int = 0
    """How many leading rows will not be encoded again, and so join the state."""
