"""Which strings of words may be said: digit strings, or a list of phrases."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache

from streamdef.decoding.wer import normalise
from streamdef.errors import StreamdefError

DIGITS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "oh")
MAX_LENGTH = 24


@dataclass(frozen=True, eq=False)
class Grammar:
    """An acceptor of words, which starts in state 0."""

    arcs: tuple[tuple[int, int, str], ...]
    """(from, to, word)"""
    finals: frozenset[int]

    @cached_property
    def leaving(self) -> dict[int, list[int]]:
        """The numbers of the arcs out of each state."""
        numbers = defaultdict(list)
        for n, (source, _, _) in enumerate(self.arcs):
            numbers[source].append(n)
        return numbers

    def accepts(self, words: Iterable[str]) -> bool:
        states = {0}
        for word in words:
            arcs = (self.arcs[n] for state in states for n in self.leaving[state])
            states = {target for _, target, label in arcs if label == word}
        return bool(states & self.finals)


def digit_strings(length: int | None = None, luhn: bool = False) -> Grammar:
    """Any digits, or exactly `length`. With `luhn`, the last is a valid check digit (ISO/IEC 7812)."""
    if length is not None and not 1 <= length <= MAX_LENGTH:
        raise StreamdefError(f"a length must be 1 to {MAX_LENGTH} digits, not {length}")
    return _digit_strings(length, luhn)


@cache
def _digit_strings(length: int | None, luhn: bool) -> Grammar:
    # A state is (digits left, checksum so far). With no length, only the parity of those left is kept.
    numbers: dict[tuple[int, int], int] = {}
    arcs = []
    queue = [(0, left, 0) for left in ([length] if length else [0, 1] if luhn else [0])]
    for source, left, checksum in queue:
        for word in DIGITS if left or not length else ():
            value = int(to_numerals([word]))
            worth = value if left % 2 else sum(divmod(2 * value, 10))
            if luhn:
                state = (left - 1 if length else (left - 1) % 2, (checksum + worth) % 10)
            else:
                state = (left - 1 if length else 0, 0)
            if state not in numbers:
                numbers[state] = len(numbers) + 1
                queue.append((numbers[state], *state))
            arcs.append((source, numbers[state], word))
    return Grammar(tuple(arcs), frozenset([numbers[0, 0]]))


@lru_cache(maxsize=64)
def phrases(lines: tuple[str, ...]) -> Grammar:
    """Any one of `lines`. Numerals are said digit by digit."""
    children: dict[tuple[int, str], int] = {}
    finals = set()
    for line in lines:
        state = 0
        for token in _tokens(line):
            state = children.setdefault((state, token), len(children) + 1)
        finals.add(state)
    arcs = [(source, target, word) for (source, token), target in children.items() for word in _said(token)]
    return Grammar(tuple(arcs), frozenset(finals))


def to_words(text: str) -> list[str]:
    return [_said(token)[0] for token in _tokens(text)]


def to_numerals(words: Sequence[str]) -> str:
    return "".join(str(DIGITS.index(word) % 10) for word in words if word in DIGITS)


def _tokens(text: str) -> list[str]:
    """The model writes no accents."""
    bare = normalise("".join(c for c in unicodedata.normalize("NFKD", text) if not unicodedata.combining(c)))
    return "".join(f" {int(c)} " if c.isdecimal() else c for c in bare.replace("_", " ")).split()


def _said(token: str) -> list[str]:
    return [word for n, word in enumerate(DIGITS) if str(n % 10) == token] or [token]
