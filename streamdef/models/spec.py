"""What tells one Conformer checkpoint from another."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Protocol

from torch import Tensor

Checkpoint = Callable[[str], Tensor]
"""Gives a tensor by its name in transformers."""


class Head(Protocol):
    """What turns the encoder's frames into tokens."""

    def __init__(self, tensors: Mapping[str, Tensor]) -> None: ...

    @staticmethod
    def fold(get: Checkpoint) -> Iterator[tuple[str, Tensor]]:
        """Yield the tensors that `__init__` will need, under names that begin with "head.".

        The int8 cache is named after the checkpoint's revision, and holds these too. One that is named as
        the encoder's large products are, `head.x.up`, runs as they do, through `Encoder.linear`.
        """

    def __call__(self, frames: Tensor) -> Tensor:
        """[frames, width] -> what its decoder reads. For CTC: log-posteriors, with the blank last."""


@dataclass(frozen=True)
class Dimensions:
    mels: int
    layers: int
    width: int
    heads: int
    """The number of attention heads."""


@dataclass(frozen=True)
class ModelSpec:
    name: str
    """What `--model` calls it."""
    repository: str
    """The Hugging Face repository."""
    revision: str
    checkpoint_sha256: str
    tokenizer_sha256: str
    notice: str
    """Its size and licence, which are shown before it is downloaded."""
    dimensions: Dimensions
    head: type[Head]
    scales_input: bool = True
    """Whether the subsampled frames are multiplied by the root of the width."""
    has_biases: bool = True
    """Whether the linear layers and convolutions of its blocks have biases."""
