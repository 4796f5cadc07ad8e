"""Words with their times."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace


@dataclass(frozen=True)
class Word:
    text: str
    start: float
    """Seconds from the start of the audio."""
    end: float
    confidence: float
    """The posterior of the word's least certain piece, from 0 to 1."""
    # The verdict is left out of comparisons, so that an utterance's words equal those of its commits.
    doubted: bool = field(default=False, compare=False)
    """Whether something else is much likelier here under noise. It is set with the verdict."""
    rival: str | None = field(default=None, compare=False)
    """What the probes heard in place of a doubted word. It may be empty, or several words."""

    def shifted(self, seconds: float) -> "Word":
        return replace(self, start=round(self.start + seconds, 3), end=round(self.end + seconds, 3))


def join(words: Iterable[Word]) -> str:
    return " ".join(word.text for word in words)


def middle_s(word: Word) -> float:
    return (word.start + word.end) / 2
