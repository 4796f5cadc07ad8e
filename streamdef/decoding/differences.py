"""Where two texts differ, word by word."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Self

from rapidfuzz.distance import Levenshtein, Postfix, Prefix

from streamdef.decoding.stakes import NEGATIONS as NEGATIONS


@dataclass(frozen=True)
class Change:
    """Other `words` in place of those from `first` to before `end`. Either side may have none."""

    first: int
    end: int
    words: tuple[str, ...]

    @classmethod
    def between(cls, text: Sequence[str], other: Sequence[str]) -> Self:
        """From their first difference to their last."""
        first = Prefix.similarity(text, other)
        last = Postfix.similarity(text[first:], other[first:])
        return cls(first, len(text) - last, tuple(other[first : len(other) - last]))

    def applied(self, text: Sequence[str]) -> list[str]:
        return [*text[: self.first], *self.words, *text[self.end :]]


def changes(text: Sequence[str], other: Sequence[str]) -> Iterator[Change]:
    """One for each word that is replaced, and for each run whose length differs. Spaces make no change."""
    for is_equal, run in groupby(Levenshtein.opcodes(text, other), lambda op: op.tag == "equal"):
        ops = list(run)
        first, end, words = ops[0].src_start, ops[-1].src_end, other[ops[0].dest_start : ops[-1].dest_end]
        if is_equal or "".join(words) == "".join(text[first:end]):
            continue
        if len(words) == end - first:
            yield from (Change(n, n + 1, (word,)) for n, word in enumerate(words, first))
        else:
            yield Change(first, end, tuple(words))


def negations(text: Sequence[str], other: Sequence[str]) -> Iterator[Change]:
    """The changes that bring in a "don't" or the like."""
    for change in changes(text, other):
        # In place of a word, "not" and "no" are mostly what noise makes of "on" or "lock".
        known = NEGATIONS if change.first == change.end else NEGATIONS - {"not", "no"}
        if known & {*change.words} - {*text} or change.words[:2] == ("do", "not"):
            yield change
