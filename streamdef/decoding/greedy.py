"""Best-path CTC decoding into words with times."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from torch import Tensor

from streamdef.decoding.words import Word
from streamdef.models.base import Vocabulary

CREDIBLE = 0.7
"""Noise gives stray words, but seldom a confident one. Nothing is shown until some word is."""
CREDIBLE_WORDS = 4


def is_credible(words: Sequence[Word]) -> bool:
    return len(words) >= CREDIBLE_WORDS or any(word.confidence >= CREDIBLE for word in words)


def decode(log_probs: Tensor, vocabulary: Vocabulary, time_of: Callable[[int], float] = float) -> list[Word]:
    """Decode [frames, tokens]. `time_of` gives the time at which a frame starts."""
    best = log_probs.detach().max(1)
    tokens, probabilities = best.indices.tolist(), best.values.exp().tolist()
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
        spelled[-1].append(_Spike(piece.strip(), frame, frame + 1, probability))
    words = []
    for spikes in spelled:
        if letters := [spike for spike in spikes if spike.text]:
            start, end = time_of(letters[0].start), time_of(letters[-1].end)
            confidence = min(spike.probability for spike in letters)
            words.append(Word("".join(spike.text for spike in letters), start, end, confidence))
    return words


@dataclass
class _Spike:
    text: str
    start: int
    end: int
    probability: float
