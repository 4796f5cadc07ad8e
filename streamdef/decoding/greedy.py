"""Best-path CTC decoding into words with times."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from torch import Tensor

from streamdef.decoding.lexicon import is_known, respelled
from streamdef.decoding.words import Word
from streamdef.models.base import Vocabulary

CREDIBLE = 0.7
"""The confidence that some word must have before anything is shown.

Noise gives stray words, but seldom a confident one.
"""
CREDIBLE_WORDS = 4
UNSURE = 0.98
"""Below this confidence, a word that the lexicon lacks is searched for again."""


def is_credible(words: Sequence[Word]) -> bool:
    said = without_hums(words)
    return len(said) >= CREDIBLE_WORDS or any(word.confidence >= CREDIBLE for word in said)


def without_hums(words: Sequence[Word]) -> list[Word]:
    """Drop hums such as "m" and "mm", which the CTC model hears in music, and is sure of."""
    return [word for word in words if not re.fullmatch("[mh]+", word.text)]


def decode(log_probs: Tensor, vocabulary: Vocabulary, time_of: Callable[[int], float] = float) -> list[Word]:
    """Decode [frames, tokens]. `time_of` gives the time at which a frame starts."""
    return BestPath(log_probs, vocabulary).words(time_of)


@dataclass
class _Spike:
    token: int
    text: str
    start: int
    end: int
    probability: float


class BestPath:
    """The likeliest token of each frame, grouped into words, which are numbered from 0."""

    def __init__(self, log_probs: Tensor, vocabulary: Vocabulary) -> None:
        self._table, self._vocabulary = log_probs.detach().float().cpu().numpy(), vocabulary
        tokens, probabilities = self._table.argmax(1).tolist(), np.exp(self._table.max(1)).tolist()
        spelled: list[list[_Spike]] = [[]]
        for frame, (token, probability) in enumerate(zip(tokens, probabilities, strict=True)):
            piece = vocabulary.pieces[token]
            if not piece:
                continue
            if frame and token == tokens[frame - 1]:
                spike = spelled[-1][-1]
                spike.end, spike.probability = frame + 1, max(spike.probability, probability)
                continue
            if piece.startswith(" "):
                spelled.append([])
            spelled[-1].append(_Spike(token, piece.strip(), frame, frame + 1, probability))
        self._spelled = [spikes for spikes in spelled if any(spike.text for spike in spikes)]

    def words(self, time_of: Callable[[int], float]) -> list[Word]:
        words = []
        for spikes in self._spelled:
            letters = [spike for spike in spikes if spike.text]
            start, end = time_of(letters[0].start), time_of(letters[-1].end)
            confidence = min(spike.probability for spike in letters)
            words.append(Word("".join(spike.text for spike in letters), start, end, confidence))
        return words

    def english_words(self, time_of: Callable[[int], float]) -> list[Word]:
        """Like `words`, but an unsure spelling that is no English word gives way to a likely one that is."""
        words = self.words(time_of)
        for n, word in enumerate(words):
            if word.confidence < UNSURE and not is_known(word.text):
                text = respelled(word.text, self._table[self._room(n)], self._vocabulary)
                words[n] = replace(word, text=text)
        return words

    def certainty(self, n: int) -> float:
        """The least chance that each piece of a word is there, and that no other is, in it or beside it.

        Unlike its confidence, that ignores doubt about when a piece comes, and sees one that nearly came.
        """
        own = {self._vocabulary.blank, *(spike.token for spike in self._spelled[n])}
        if n:
            own.add(self._spelled[n - 1][-1].token)
        room = self._room(n)
        chances = [self._chances(room, {spike.token}).sum() for spike in self._spelled[n]]
        if n + 1 < len(self._spelled):
            own.add(self._spelled[n + 1][0].token)
            pieces = enumerate(self._vocabulary.pieces)  # which word comes next does not matter
            chances.append(self._chances(room.stop, own | {t for t, piece in pieces if piece[:1] == " "}))
        return float(min([*chances, self._chances(room, own).min()]))

    def _chances(self, frames: int | slice, tokens: set[int]) -> np.ndarray:
        return np.exp(self._table[frames][..., sorted(tokens)]).sum(-1)

    def _room(self, n: int) -> slice:
        """The frames between a word's neighbours."""
        start = self._spelled[n - 1][-1].end if n else 0
        return slice(start, self._spelled[n + 1][0].start if n + 1 < len(self._spelled) else len(self._table))
