"""Which strings of words may be said: digit strings, or a list of phrases."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache, reduce
from itertools import count, pairwise

from streamdef.decoding import signs
from streamdef.decoding.phrases import wordings
from streamdef.decoding.spoken import DIGITS as DIGITS
from streamdef.decoding.spoken import forms, is_word, tokens
from streamdef.errors import StreamdefError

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

    @cached_property
    def start(self) -> "States":
        return States(self, frozenset([0]))

    def after(self, words: Iterable[str]) -> "States":
        return reduce(States.after, words, self.start)

    def accepts(self, words: Iterable[str]) -> bool:
        return self.after(words).is_final


@dataclass(frozen=True)
class States:
    """The states of a grammar that some words lead to: a node for the search."""

    grammar: Grammar
    states: frozenset[int]
    takes_any = False

    @cached_property
    def words(self) -> dict[str, set[int]]:
        targets = defaultdict(set)
        for _, target, word in (
            self.grammar.arcs[n] for state in self.states for n in self.grammar.leaving[state]
        ):
            targets[word].add(target)
        return dict(targets)

    @property
    def is_final(self) -> bool:
        return not self.states.isdisjoint(self.grammar.finals)

    def after(self, word: str) -> "States":
        return States(self.grammar, frozenset(self.words.get(word, ())))


def digit_strings(length: int | None = None, luhn: bool = False) -> Grammar:
    """The grammar of digit strings: of any length, or of exactly `length`.

    With `luhn`, the last is a valid check digit (ISO/IEC 7812).
    """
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
    """The grammar that accepts any one of `lines`, with its numbers and signs said in any of their ways."""
    children: dict[tuple[int, str], int] = {}
    arcs: list[tuple[int, int, str]] = []
    finals, new_states = set(), count(1)
    for wording in wordings(lines):
        state = 0
        for token in signs.tokens(wording):
            if (state, token) not in children:
                children[state, token] = target = next(new_states)
                for form in signs.forms(token):
                    steps = pairwise([state, *(next(new_states) for _ in form[1:]), target])
                    arcs += [(*step, word) for step, words in zip(steps, form, strict=True) for word in words]
            state = children[state, token]
        finals.add(state)
    return Grammar(tuple(arcs), frozenset(finals))


def to_words(text: str) -> list[str]:
    """The words of a text, with its numerals said digit by digit."""
    apart = re.sub(r"\d", r" \g<0> ", text)
    return [forms(token)[0][0][0] for token in tokens(apart) if token.isdecimal() or is_word(token)]


def to_numerals(words: Sequence[str]) -> str:
    return "".join(str(DIGITS.index(word) % 10) for word in words if word in DIGITS)
