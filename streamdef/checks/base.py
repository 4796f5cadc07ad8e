"""The base class of the checks. CONTRIBUTING.md has an example."""

from abc import ABC, abstractmethod
from typing import ClassVar, NamedTuple

from streamdef.decoding.words import Word
from streamdef.options import Options
from streamdef.segment import Hypothesis, Segment
from streamdef.verdict import Finding


class Marked(NamedTuple):
    """What a check gives if it has a verdict on each of the final words."""

    finding: Finding
    words: tuple[Word, ...]


class Check(ABC):
    """A test of an utterance's final words. One is made for each stream, and anew when its options change."""

    name: ClassVar[str]

    def __init__(self, options: Options) -> None:
        self.options = options

    @staticmethod
    @abstractmethod
    def applies(options: Options) -> bool: ...

    def concerns(self, segment: Segment, hypothesis: Hypothesis) -> bool:
        """Whether the check applies to this utterance of its stream."""
        return True

    @abstractmethod
    def __call__(self, segment: Segment, hypothesis: Hypothesis) -> Finding | Marked | None:
        """Check an utterance.

        None says that there is nothing to check. That is a failure, unless there are no words.
        """
