"""Where a sentence of a language lies in one reading, among other speech.

What is left out must be in the background, or a clause of its own. Times count from the first sample.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from streamdef.commands.meaning import Meaning
from streamdef.commands.risks import DETERMINERS
from streamdef.decoding.ctc import CtcReading
from streamdef.decoding.search import TOKEN_NATS, Costs, Found, Node, Search
from streamdef.decoding.stakes import is_negation
from streamdef.decoding.words import Word
from streamdef.interpreters.foreground import Foreground

BACKGROUND_NATS, CLAUSE_NATS = 4.0, 10.0
"""The price of leaving speech out, on one side. A sentence that explains it is mostly cheaper."""
LEAST_WORDS = 3
"""The fewest words of a sentence beside another clause. Ordinary talk is full of shorter ones."""
MOST_NATS, LONGEST_S = 36.0, 12.0
RANGE_NATS, MOST_FOUND = 14.0, 40
"""How near to the best a sentence must be to be weighed, and how many are."""

_BINDING = """
    i you we they he she it who i'll we'll you'll they'll i'd to will would should shall could can may might
    must do does did is are was were be have has had if when whether unless until before after while that why
    how what where which say says said saying ask asked tell told of for with about in on at by or than also
    always often usually ever
"""
BINDING = frozenset([*_BINDING.split(), *DETERMINERS])
"""Words after which a command's words are part of some other sentence: "did you lock the door"."""
_CONDITIONS = "at in on if when once unless until after before every tomorrow tonight later next"
CONDITIONS, CLAUSE_WORDS = frozenset(_CONDITIONS.split()), 6
"""Words that may say when a command is meant, if within CLAUSE_WORDS before it: "at sunset"."""
OPENING = frozenset("i i'm i'll i've it's we we're you you're that's there's because thanks okay".split())  # noqa: SIM905
"""Words that begin another clause, and so do not change the one before."""


class Language(NamedTuple):
    start: Node
    meaning: Callable[[Sequence[str]], Meaning | None]
    may_go_on: Callable[[Meaning], bool]


class Sentence(NamedTuple):
    found: Found
    meaning: Meaning
    bonus: float

    @property
    def cost(self) -> float:
        return self.found.regret - self.bonus


class Spot(NamedTuple):
    sentence: Sentence
    start_s: float
    """The time before which a clause is left out. Infinite where none is."""
    end_s: float
    words_s: tuple[float, float]


@dataclass(frozen=True)
class Spotter:
    language: Language
    reading: CtcReading
    foreground: Foreground

    @cached_property
    def search(self) -> Search:
        """The search for the language's sentences in the reading.

        A wildcard takes no words from the background.
        """
        own = self.foreground.own(self._words, reach_s=0.4)
        return Search(self.reading, self.language.start, [word.text for word in own])

    def sentences(self, limit: float = MOST_NATS, *, among_speech: bool = False) -> list[Sentence]:
        """The likeliest sentences, best first."""
        sides = (self._starts, self._ends) if among_speech else ()
        sentences: list[Sentence] = []
        for found in self.search(limit, *sides, within=RANGE_NATS):
            if meaning := self.language.meaning(found.words):
                own = [word for command in meaning.commands for word in command.words]
                tokens = self.search.tokens(found.words if meaning.wakes else own)
                tokens -= self.search.tokens(meaning.free_words)
                sentences.append(Sentence(found, meaning, TOKEN_NATS * tokens))
            if len(sentences) >= MOST_FOUND:
                break
        return sorted(sentences, key=lambda sentence: sentence.cost)

    def spot(self, limit: float = MOST_NATS) -> Spot | None:
        return next(filter(None, map(self._placed, self.sentences(limit, among_speech=True))), None)

    def begins_sentence(self, limit: float) -> bool:
        """Whether the latest speech is the beginning of a sentence."""
        return any(self.search(limit, self._starts, self._quiet_ends, is_whole=False))

    def _placed(self, sentence: Sentence) -> Spot | None:
        """Where a sentence lies, or None if it leaves out speech that it may not."""
        first, end = self.search.place(sentence.found, self._starts, self._ends)
        silence, time_of, meaning = self.search.silence, self.reading.time_of, sentence.meaning
        start = int(np.argmin((self._start_prices - silence)[: first + 1]))
        stop = end + int(np.argmin((self._end_prices + silence)[end:]))
        is_whole_clause = len(sentence.found.words) >= LEAST_WORDS and not meaning.is_bare
        if self._start_prices[start] == CLAUSE_NATS:
            *before, last = [word.text for word in self._own if word.start < time_of(start)][-CLAUSE_WORDS:]
            is_bound = (
                last in BINDING
                or not CONDITIONS.isdisjoint([*before, last])
                or is_negation(last)
                or sentence.found.words[0] in DETERMINERS
            )
            if not meaning.wakes and (is_bound or not is_whole_clause):
                return None
        if self._end_prices[stop] == CLAUSE_NATS and (
            self.language.may_go_on(meaning) or not is_whole_clause
        ):
            return None
        return Spot(
            sentence,
            time_of(max(0, min(start, first - 1))) if self._start_prices[start] == CLAUSE_NATS else -math.inf,
            time_of(max(stop, end + 1)) if self._end_prices[stop] == CLAUSE_NATS else math.inf,
            (time_of(first), time_of(end)),
        )

    @cached_property
    def _words(self) -> list[Word]:
        return self.reading.words()

    @cached_property
    def _own(self) -> list[Word]:
        return self.foreground.own(self._words)

    @cached_property
    def _times(self) -> Costs:
        return np.array([self.reading.time_of(n) for n in range(len(self.search.silence))], np.float32)

    @cached_property
    def _start_prices(self) -> Costs:
        """For each frame, the price of leaving out all before it."""
        times, own = self._times, self._own
        prices = np.where(times <= (own[0].start if own else np.inf) + 1e-3, BACKGROUND_NATS, np.inf)
        for word, end_s in zip(own, [*(one.start for one in own[1:]), np.inf], strict=False):
            prices[(word.end - 1e-3 <= times) & (times <= end_s + 1e-3)] = CLAUSE_NATS
        prices[0] = 0
        prices[times < times[-1] - LONGEST_S] = np.inf
        return prices.astype(np.float32)

    @cached_property
    def _end_prices(self) -> Costs:
        """For each frame, the price of leaving out all from it on."""
        times, own = self._times, self._own
        prices = np.where(times >= (own[-1].end if own else 0) - 1e-3, BACKGROUND_NATS, np.inf)
        for word, following in pairwise(own):
            between = (word.end - 1e-3 <= times) & (times <= following.start + 1e-3)
            if following.text in OPENING or not all(map(self.foreground.is_near, times[between])):
                prices[between] = CLAUSE_NATS
        prices[-1] = 0
        return prices.astype(np.float32)

    @cached_property
    def _starts(self) -> Costs:
        silence = self.search.silence
        return silence + np.minimum.accumulate(self._start_prices - silence)

    @cached_property
    def _ends(self) -> Costs:
        return self._after(self._end_prices)

    @property
    def _quiet_ends(self) -> Costs:
        return self._after(np.where(self._end_prices == CLAUSE_NATS, np.inf, self._end_prices))

    def _after(self, prices: Costs) -> Costs:
        silence = self.search.silence
        return np.minimum.accumulate((prices + silence)[::-1])[::-1] - silence
