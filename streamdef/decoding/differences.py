"""Where two texts differ, word by word."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Self

from rapidfuzz.distance import Levenshtein, Postfix, Prefix

from streamdef.decoding.stakes import NEGATIONS as NEGATIONS


@dataclass(frozen=True)
class Change:
    """An edit of a text: `words` replace its words from `first` to before `end`.

    Either side may have none.
    """

    first: int
    end: int
    words: tuple[str, ...]

    @classmethod
    def between(cls, text: Sequence[str], other: Sequence[str]) -> Self:
        """The one change that turns `text` into `other`, from their first difference to their last."""
        first = Prefix.similarity(text, other)
        last = Postfix.similarity(text[first:], other[first:])
        return cls(first, len(text) - last, tuple(other[first : len(other) - last]))

    def places(self, count: int) -> range:
        """Which of a text's `count` words this change puts in doubt.

        Added words count against the next word, or else the last.
        """
        first = min(self.first, count - 1)
        return range(first, max(self.end, first + 1))

    def applied(self, text: Sequence[str]) -> list[str]:
        return [*text[: self.first], *self.words, *text[self.end :]]


def runs(text: Sequence[str], other: Sequence[str]) -> Iterator[Change]:
    """A change for each run of words in which `other` differs from `text`."""
    for is_equal, run in groupby(Levenshtein.opcodes(text, other), lambda op: op.tag == "equal"):
        if not is_equal:
            ops = list(run)
            yield Change(
                ops[0].src_start, ops[-1].src_end, tuple(other[ops[0].dest_start : ops[-1].dest_end])
            )


def changes(text: Sequence[str], other: Sequence[str]) -> Iterator[Change]:
    """A change for each word that `other` replaces, and for each run whose length differs.

    A difference in spaces alone makes no change.
    """
    for run in runs(text, other):
        if "".join(run.words) == "".join(text[run.first : run.end]):
            continue
        if len(run.words) == run.end - run.first:
            yield from (Change(n, n + 1, (word,)) for n, word in enumerate(run.words, run.first))
        else:
            yield run


def negations(text: Sequence[str], other: Sequence[str]) -> Iterator[Change]:
    """The changes that bring in a "don't" or the like."""
    for change in changes(text, other):
        # In place of a word, "not" and "no" are mostly what noise makes of "on" or "lock".
        known = NEGATIONS if change.first == change.end else NEGATIONS - {"not", "no"}
        if known & {*change.words} - {*text} or change.words[:2] == ("do", "not"):
            yield change
