"""What the rest of streamdef needs from an acoustic model."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

import torch
from torch import Tensor


@dataclass(frozen=True, eq=False)
class Vocabulary:
    pieces: Sequence[str]
    """Each token's text. A leading space starts a word; special tokens are empty."""
    blank: int
    encode: Callable[[str], list[int]]


class CtcModel(Protocol):
    vocabulary: Vocabulary
    frame_samples: int
    device: torch.device
    precision: str

    def read(self, samples: Tensor) -> Tensor:
        """Read 16 kHz audio whole, differentiably: [samples] -> log-posteriors [frames, tokens]."""
