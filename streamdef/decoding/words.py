"""Words with their times."""

from collections.abc import Iterable
from dataclasses import dataclass


@dataclass(frozen=True)
class Word:
    text: str
    start: float
    """Seconds from the start of the audio."""
    end: float
    confidence: float
    """The posterior of the word's least certain piece, from 0 to 1."""


def join(words: Iterable[Word]) -> str:
    return " ".join(word.text for word in words)
