"""The base class of interpreters. CONTRIBUTING.md has an example."""

from abc import ABC, abstractmethod
from typing import ClassVar, NamedTuple

from streamdef.defense.comparison import Rivals
from streamdef.options import Options
from streamdef.segment import Hypothesis, Segment


class Pace(NamedTuple):
    """What an utterance's words so far say of its end."""

    may_go_on: bool
    end_s: float | None = None
    """When a whole sentence ended, if one has."""


class Interpreter(ABC):
    """Chooses an utterance's final words. One is made for each stream, and anew when its options change.

    A stream that only shows has given its words already. So one that changes them applies only where `acts`.
    """

    name: ClassVar[str]
    rivals: Rivals = Rivals()
    """What the guard weighs its words against."""

    def __init__(self, options: Options) -> None:
        self.options = options

    @staticmethod
    @abstractmethod
    def applies(options: Options) -> bool: ...

    @abstractmethod
    def __call__(self, segment: Segment) -> Hypothesis: ...

    def pace(self, segment: Segment, quiet_s: float = 0.0) -> Pace | None:
        """What the words so far say of the utterance's end, or None to leave that to the clock.

        This is asked as a pause begins, where the options find sentences. Words in the last `quiet_s` leave
        the end to the clock too.
        """
        return None

    def continues(self, earlier: Segment, segment: Segment) -> bool:
        """Whether the speech after a pause belongs to the words before it, which might have gone on."""
        return False
