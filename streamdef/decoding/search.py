"""The likeliest sentences of a language in one reading, best first.

The language is asked for one word at a time, so it may be far too large to build as a graph. Costs are
regrets: the nats by which a path is less likely than the reading's best, frame by frame.
"""

import heapq
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import count, pairwise
from typing import NamedTuple, Protocol

import numpy as np
import numpy.typing as npt

from streamdef.decoding.ctc import CtcReading
from streamdef.decoding.graph import HOMOPHONES
from streamdef.decoding.sounds import sound_of
from streamdef.decoding.spoken import SMALL_NUMBERS
from streamdef.decoding.stakes import is_at_stake, is_negation
from streamdef.models.base import Vocabulary

PER_FRAME, MOST_FOLLOWED = 12, 800
"""The most beginnings of sentences that are followed: of those that end in one frame, and in all."""
RESPELLING_NATS = 3.0
"""The price of a word that was heard in another spelling: the model is sure of one even where two fit."""
TOKEN_NATS = 2.5
"""The bonus for each token, when sentences are weighed. Where sound is unclear the model says nothing, which
favours short ones."""

Costs = npt.NDArray[np.float32]
"""A cost for each number of frames, from none to all."""


class Node(Protocol):
    """What may follow some words."""

    @property
    def words(self) -> Collection[str]: ...

    @property
    def takes_any(self) -> bool:
        """Whether any other word may follow too."""

    @property
    def is_final(self) -> bool: ...

    def after(self, word: str) -> "Node": ...


@dataclass(frozen=True)
class Found:
    words: tuple[str, ...]
    spellings: tuple[str, ...]
    """How the reading spells each word."""
    price: float
    """The nats that those spellings cost, where they are not the words' own."""
    regret: float
    """The path's regret, with `price` included."""
    node: Node


class _Beginning(NamedTuple):
    words: tuple[str, ...]
    spellings: tuple[str, ...]
    price: float
    before: Node
    """The node that the last word leaves. Most beginnings are never followed, and need none of their own."""
    last_token: int
    in_token: Costs
    in_blank: Costs


class Search:
    def __init__(self, reading: CtcReading, start: Node, free: Sequence[str] | None = None) -> None:
        """Where any word may follow, the words of `free` are tried: by default, all that the reading has."""
        self._start, self._vocabulary, heard = start, reading.vocabulary, reading.free_words
        self._free = dict.fromkeys(heard if free is None else free)
        regrets = reading.table.max(1, keepdims=True) - reading.table
        never = np.pad(regrets, ((0, 1), (0, 0)), constant_values=np.inf)
        self._least = np.minimum.accumulate(never[::-1])[::-1]
        """Each token's least regret, from each frame on."""
        self._rows: dict[Node, list[tuple[Sequence[int], str, str, float]]] = {}
        self._sums = np.pad(regrets, ((1, 0), (0, 0))).cumsum(0).T
        self.silence: Costs = self._sums[self._vocabulary.blank]
        """The cost of saying nothing up to each frame."""
        self._by_sound: dict[str, set[str]] = defaultdict(set)
        for size in (1, 2, 3):
            for words in (heard[first : first + size] for first in range(len(heard) - size + 1)):
                if size == 1 or not any(map(is_at_stake, words)):
                    self._by_sound[sound_of(words)].add(" ".join(words))
        for word, following in pairwise(heard):
            if word.endswith("ed") and following.startswith(("t", "d")):  # "locked the" has one t
                self._by_sound[sound_of([word[:-2]])].add(word)

    def tokens(self, words: Sequence[str]) -> int:
        return sum(len(_tokens(word, self._vocabulary)) for word in words)

    def __call__(
        self,
        limit: float,
        starts: Costs | None = None,
        ends: Costs | None = None,
        *,
        within: float = np.inf,
        is_whole: bool = True,
    ) -> Iterator[Found]:
        """Give the sentences whose regret is up to `limit`, and `within` so much of the best, best first.

        Unless `is_whole`, their beginnings are given too. `starts` and `ends` are the costs of the frames
        before and after a sentence. By default, those must be silent.
        """
        starts = self.silence if starts is None else starts
        ends = self.silence[-1] - self.silence if ends is None else ends
        order, followed = count(), Counter[int]()
        queue: list[tuple[float, int, Found | _Beginning]] = [
            (0.0, next(order), _Beginning((), (), 0.0, self._start, -1, starts, starts))
        ]
        room = MOST_FOLLOWED
        while queue and queue[0][0] <= limit:
            if isinstance(item := heapq.heappop(queue)[2], Found):
                limit = min(limit, item.regret + within)
                yield item
                continue
            costs = np.minimum(item.in_token, item.in_blank)
            followed[frame := int(costs.argmin())] += 1
            if followed[frame] > PER_FRAME or (room := room - 1) < 0:
                continue
            node = item.before.after(item.words[-1]) if item.words else item.before
            if item.words and (node.is_final or not is_whole) and (regret := (costs + ends).min()) <= limit:
                found = Found(item.words, item.spellings, item.price, float(regret), node)
                heapq.heappush(queue, (found.regret, next(order), found))
            for least, longer in self._longer(item, node, limit - float(costs[frame])):
                heapq.heappush(queue, (least, next(order), longer))

    def place(self, found: Found, starts: Costs, ends: Costs) -> tuple[int, int]:
        """The first frame of a sentence, and the one after its last."""
        tokens = [token for spelling in found.spellings for token in _tokens(spelling, self._vocabulary)]
        forward = self._aligned(tokens, starts, slice(None))
        backward = self._aligned(tokens[::-1], ends[::-1], slice(None, None, -1))[::-1]
        return int((starts + backward).argmin()), int((forward + ends).argmin())

    def _aligned(self, tokens: Sequence[int], before: Costs, way: slice) -> Costs:
        """The costs of ending in the last of the tokens. Time runs the `way` of that slice."""
        in_token = in_blank = before
        silence = np.abs(self.silence[way] - self.silence[way][0])
        for last, token in pairwise([-1, *tokens]):
            sums = np.abs(self._sums[token][way] - self._sums[token][way][0])
            in_token = _staying(in_blank if token == last else np.minimum(in_token, in_blank), sums)
            in_blank = _staying(in_token, silence)
        return in_token

    def _longer(self, item: _Beginning, node: Node, room: float) -> Iterator[tuple[float, _Beginning]]:
        """Each word that may follow, with the least cost of the words so far. All are aligned at once."""
        if node not in self._rows:
            spelled = ((_tokens(one[1], self._vocabulary), *one) for one in self._spellings(node))
            self._rows[node] = sorted((row for row in spelled if row[0]), key=lambda row: -len(row[0]))
        # A word is out of reach if its first token is, in all the frames that are left.
        costs = np.minimum(item.in_token, item.in_blank)
        least = self._least[int((costs <= costs.min() + room).argmax())]
        rows = [row for row in self._rows[node] if least[row[0][0]] <= room]
        if not rows:
            return
        prices = np.array([row[3] for row in rows], np.float32)[:, None]
        in_token, in_blank = item.in_token + prices, item.in_blank + prices
        last = np.full(len(rows), item.last_token)
        for place in range(len(rows[0][0])):
            tokens = np.array([row[0][place] for row in rows if len(row[0]) > place])
            size = len(tokens)
            # The same token twice needs a blank between.
            needs_blank = (tokens == last[:size])[:, None]
            ready = np.where(needs_blank, in_blank[:size], np.minimum(in_token[:size], in_blank[:size]))
            in_token[:size] = _staying(ready, self._sums[tokens])
            in_blank[:size] = _staying(in_token[:size], self.silence)
            last[:size] = tokens
        least, seen = in_token.min(1), set()
        for n in least.argsort(kind="stable")[: (least <= costs.min() + room).sum()]:
            last_tokens, word, spelling, price = rows[n]
            if word not in seen:
                seen.add(word)
                words, spellings = (*item.words, word), (*item.spellings, spelling)
                yield (
                    float(least[n]),
                    _Beginning(
                        words, spellings, item.price + price, node, last_tokens[-1], in_token[n], in_blank[n]
                    ),
                )

    def _spellings(self, node: Node) -> Iterator[tuple[str, str, float]]:
        """Each next word in each of its spellings, with the price of that."""
        words = node.words
        for word in words:
            yield word, word, 0.0
            for other in (*HOMOPHONES.get(word, ()), *sorted(self._by_sound.get(sound_of([word]), ()))):
                # A word that could stand here itself, or a number, has a meaning of its own.
                if other not in words and other not in SMALL_NUMBERS and not is_negation(other):
                    is_same = other in HOMOPHONES.get(word, ()) or other.replace(" ", "") == word
                    yield word, other, 0.0 if is_same else RESPELLING_NATS
        if node.takes_any:
            yield from ((word, word, 0.0) for word in self._free if word not in words)


def _staying(ready: Costs, sums: Costs) -> Costs:
    """The least cost of taking a token from some frame on, for one frame or more."""
    costs = np.full_like(ready, np.inf)
    costs[..., 1:] = sums[..., 1:] + np.minimum.accumulate(ready - sums, -1)[..., :-1]
    return costs


@lru_cache(maxsize=2**15)
def _tokens(spelling: str, vocabulary: Vocabulary) -> Sequence[int]:
    return [token for token in vocabulary.encode(spelling) if vocabulary.pieces[token].strip()]
