"""A CTC model's reading, and how well it bears out the strings of a grammar."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import groupby
from typing import TYPE_CHECKING, Any

import numpy as np
import numpy.typing as npt
import torch

from streamdef.decoding.differences import Change
from streamdef.decoding.grammar import Grammar, phrases
from streamdef.decoding.graph import Graph
from streamdef.decoding.greedy import decode
from streamdef.decoding.likelihood import costs
from streamdef.decoding.words import Word
from streamdef.settings import Decoder

if TYPE_CHECKING:
    from streamdef.models.base import Vocabulary

FLOOR = -30.0
"""The least log-posterior that any token is taken to have."""
MAX_REGRET = 4.0
"""The regret past which speech is outside a grammar. One word more or less costs about twice as much."""
STRETCH_FRAMES = 40


@dataclass(frozen=True)
class Match:
    words: tuple[Word, ...]
    regret: float
    """The nats by which this path is less likely than the best one outside any grammar."""
    worst: float
    """The largest regret within any STRETCH_FRAMES, which does not grow with the length of honest speech."""

    @classmethod
    def of(cls, words: Sequence[Word], regrets: npt.NDArray[np.float32]) -> "Match":
        stretches = np.convolve(np.append(regrets, 0), np.ones(STRETCH_FRAMES))
        return cls(tuple(words), float(regrets.sum()), float(stretches.max()))


@dataclass(frozen=True)
class CtcReading:
    """CTC log-posteriors with their clock, which undoes any warp."""

    log_probs: "npt.NDArray[np.float32] | torch.Tensor"
    """The log-posteriors [frames, tokens]. An attacker's are a tensor, with its gradient."""
    vocabulary: "Vocabulary"
    time_of: Callable[[int], float]
    """The time at which a frame starts."""
    decoder: Decoder = Decoder.KALDI

    def words(self) -> list[Word]:
        return decode(torch.as_tensor(self.log_probs), self.vocabulary, self.time_of)

    def log_likelihoods(self, texts: Sequence[Sequence[str]]) -> torch.Tensor:
        return -costs(torch.as_tensor(self.log_probs), self.vocabulary, texts)

    def between(self, start_s: float, end_s: float) -> "CtcReading":
        """The frames that start from `start_s` to `end_s`, with their times counted from `start_s`."""
        first, end = (
            bisect_left(range(len(self.log_probs)), at_s, key=self.time_of) for at_s in (start_s, end_s)
        )
        part = self.log_probs[min(first, len(self.log_probs) - 1) : max(end, first + 1)]
        return replace(self, log_probs=part, time_of=lambda frame: self.time_of(first + frame) - start_s)

    def only(self, start_s: float, end_s: float) -> "CtcReading":
        """This reading, made silent in the frames that start outside `start_s` to `end_s`."""
        table = np.array(self.log_probs)
        outside = [not start_s <= self.time_of(frame) < end_s for frame in range(len(table))]
        table[outside] = np.where(np.arange(table.shape[1]) == self.vocabulary.blank, 0.0, FLOOR)
        return replace(self, log_probs=table)

    @cached_property
    def free_words(self) -> list[str]:
        """The words of the best path, with no grammar."""
        return [word.text for word in self.words()]

    def leads(self, rivals: Sequence[Sequence[Change]]) -> list[float]:
        texts = [self.free_words, *(change.applied(self.free_words) for group in rivals for change in group)]
        own, *others = self.log_likelihoods(texts).tolist()
        return [other - own for other in others]

    def spelling(self, words: Sequence[str]) -> Match:
        """The best path that says just `words`, which may be none."""
        if words:
            # Past both caches, from which so many texts would push a grammar that took long to build.
            return self._search(Graph.of(phrases.__wrapped__((" ".join(words),)), self.vocabulary))
        return Match.of((), self.table.max(1) - self.table[:, self.vocabulary.blank])

    def match(self, grammar: Grammar) -> Match:
        """The grammar's likeliest string.

        It has no words, at infinite regret, if the audio is too short for any.
        """
        if grammar not in self._matches:
            self._matches[grammar] = self._search(_graph(grammar, self.vocabulary))
        return self._matches[grammar]

    @cached_property
    def found(self) -> dict[object, Any]:
        """A cache in which a caller may keep what its own search of this reading has found."""
        return {}

    @cached_property
    def _matches(self) -> dict[Grammar, Match]:
        """The cache of `match`: an interpreter may ask for one grammar several times."""
        return {}

    def _search(self, graph: Graph) -> Match:
        table = self.table
        if not (path := graph.best_path(table, self.decoder)):
            return Match((), np.inf, np.inf)
        scores = table[np.arange(len(path)), [graph.tokens[state] for state in path]]
        spelled: list[tuple[str, list[list[int]]]] = []
        for state, frames in groupby(range(len(path)), path.__getitem__):
            if state in graph.begins:
                spelled.append((graph.begins[state], []))
            if graph.tokens[state] != self.vocabulary.blank:
                spelled[-1][1].append(list(frames))
        words = []
        for text, pieces in spelled:
            start, end = self.time_of(pieces[0][0]), self.time_of(pieces[-1][-1] + 1)
            confidence = float(np.exp(min(scores[frames].max() for frames in pieces)))
            words.append(Word(text, round(start, 3), round(end, 3), round(confidence, 3)))
        return Match.of(words, table.max(1) - scores)

    @cached_property
    def table(self) -> npt.NDArray[np.float32]:
        """The log-posteriors, floored, with every token that spells nothing added to the blank."""
        table = np.maximum(torch.as_tensor(self.log_probs).detach().cpu().numpy(), FLOOR)
        silent = [n for n, piece in enumerate(self.vocabulary.pieces) if not piece.strip()]
        table[:, self.vocabulary.blank] = np.logaddexp.reduce(table[:, silent], 1)
        return table


def of_ctc(reading: object) -> CtcReading:
    """Assert that the reading is a CTC one, for what needs posteriors, such as a grammar.

    The options never give such work to another model.
    """
    assert isinstance(reading, CtcReading)
    return reading


_graph = lru_cache(maxsize=64)(Graph.of)
