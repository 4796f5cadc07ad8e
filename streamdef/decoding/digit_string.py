"""A string of digits, as any of the digit systems gives it."""

from dataclasses import dataclass

from streamdef.decoding.grammar import to_numerals
from streamdef.decoding.words import Word, join


@dataclass(frozen=True)
class DigitString:
    words: tuple[Word, ...]
    suspect: bool = False
    conformer_text: str | None = None
    """What each recogniser heard by itself, where it was asked."""
    hmm_text: str | None = None
    rejected: bool = False
    """There was speech, but not of the grammar."""

    @property
    def text(self) -> str:
        return join(self.words)

    @property
    def digits(self) -> str:
        return to_numerals([word.text for word in self.words])


def unless_stretched(bound: tuple[Word, ...], any_string: tuple[Word, ...]) -> tuple[Word, ...]:
    """The words `bound`, or none if a rule on length or check digit has added or dropped a word.

    A search always finds some fit. `any_string` is what the same recogniser hears with no such rule. Giving
    way where it is a close call saved few strings, and invented many more.
    """
    return bound if len(bound) == len(any_string) else ()
