"""What an interpreter is. CONTRIBUTING.md has an example."""

from abc import ABC, abstractmethod
from typing import ClassVar

from streamdef.defense.comparison import Rivals
from streamdef.options import Options
from streamdef.segment import Hypothesis, Segment


class Interpreter(ABC):
    """One is made for each stream, and anew when its options change.

    A stream that only shows has given its words already. So one that changes them applies only where `acts`.
    """

    name: ClassVar[str]
    judges_early: ClassVar[bool] = False
    """Whether an utterance is judged as its pause begins. That work is lost if the speech goes on."""
    rivals: Rivals = Rivals()
    """What the guard weighs its words against."""

    def __init__(self, options: Options) -> None:
        self.options = options

    @staticmethod
    @abstractmethod
    def applies(options: Options) -> bool: ...

    @abstractmethod
    def __call__(self, segment: Segment) -> Hypothesis: ...
