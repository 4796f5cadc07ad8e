"""What the rest of streamdef needs from an acoustic model."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

import torch
from torch import Tensor

from streamdef.errors import StreamdefError

MAX_WHOLE_S = 30.0
"""The most audio that a model reads in one piece."""


@dataclass(frozen=True, eq=False)
class Vocabulary:
    pieces: Sequence[str]
    """Each token's text. A leading space starts a word; special tokens are empty."""
    blank: int
    encode: Callable[[str], list[int]]


class Model(Protocol):
    vocabulary: Vocabulary
    frame_samples: int
    device: torch.device
    precision: str

    def read(self, samples: Tensor) -> Tensor:
        """Read 16 kHz audio whole, differentiably: [samples] -> a row for each frame."""


class CtcModel(Model, Protocol):
    """A model whose rows are CTC log-posteriors [frames, tokens]."""


def finite(x: Tensor, what: str) -> Tensor:
    """Return `x`, or raise an error if it is not finite.

    An overflow decodes as silence, which nobody could tell from a quiet room.
    """
    if not x.isfinite().all():
        raise StreamdefError(f"the model gave {what} that are not finite: try precision float32")
    return x
