"""What either model makes of some audio."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from torch import Tensor

from streamdef.decoding.differences import Change
from streamdef.decoding.words import Word


class Reading(Protocol):
    def words(self) -> list[Word]:
        """The likeliest words, spelled as the model writes."""

    def log_likelihoods(self, texts: Sequence[Sequence[str]]) -> Tensor:
        """The log likelihood of each text, summed over its alignments.

        Differentiable in what the model gave.
        """

    def leads(self, rivals: Sequence[Sequence[Change]]) -> list[float]:
        """The nats by which each change makes this reading's own words likelier.

        The changes of a group share a place.
        """


@dataclass(frozen=True)
class Passage:
    """Words with capitals and punctuation, and the reading that they are from."""

    reading: Reading
    words: tuple[Word, ...] = ()
    """The utterance's words, without those of any context that was read before it."""
    mark_before: str | None = None
    """What the model put between the context and these words. None if it heard no context."""
    is_pieced: bool = False
    """Some of the words are from other readings, of stretches that this one has passed over."""
