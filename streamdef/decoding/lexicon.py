"""Prefer a real word to a blend of two spellings, such as "leaave", where the model is unsure."""

import gzip
import math
from collections import defaultdict
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from streamdef.decoding.stakes import is_at_stake

if TYPE_CHECKING:  # hot words are read before torch is needed
    from streamdef.models.base import Vocabulary

PATH = Path(__file__).parent.parent / "data" / "english.txt.gz"
COMMON_PATH = PATH.with_name("common.txt.gz")
KNOWN_NATS = 2.5
"""A known word wins unless an unknown one is this much likelier. So names that are clearly said survive."""
OPPOSING = ("un", "de", "dis", "non", "anti")
"""Prefixes that reverse a word's meaning. No list has every word that they make, such as "unmute"."""
BEAM, FLOOR_NATS, TOKENS_PER_FRAME = 32, -7.0, 8


@cache
def _lines(path: Path) -> bytes:
    """A word list as one string, to be searched so: a set of its words would take ten times the memory."""
    return gzip.decompress(path.read_bytes())


def is_known(word: str) -> bool:
    return f"\n{word}\n".encode() in _lines(PATH)


def is_common(word: str) -> bool:
    """Whether the word is in a small dictionary, and is no name."""
    return f"\n{word}\n".encode() in _lines(COMMON_PATH)


def respelled(word: str, log_probs: np.ndarray, vocabulary: "Vocabulary") -> str:
    """An unknown `word`, or a better one that its [frames, tokens] spell. No meaning is turned round."""
    is_opposite = any(word.startswith(prefix) and is_known(word[len(prefix) :]) for prefix in OPPOSING)
    if is_opposite or is_at_stake(word):
        return word
    return _likeliest_word(log_probs, vocabulary) or word


def _likeliest_word(log_probs: np.ndarray, vocabulary: "Vocabulary") -> str | None:
    chances = {text.strip(): p for text, p in _texts(log_probs, vocabulary).items() if len(text.split()) == 1}
    ranked = sorted(chances, key=chances.__getitem__, reverse=True)
    near = (word for word in ranked if chances[word] * math.exp(KNOWN_NATS) > chances[ranked[0]])
    return next(filter(is_known, near), ranked[0] if ranked else None)


def _texts(log_probs: np.ndarray, vocabulary: "Vocabulary") -> dict[str, float]:
    """The likely texts that begin a word, each summed over its alignments (Hannun et al. 2014)."""
    beam = {("", vocabulary.blank): 1.0}  # by text and last token
    for frame in log_probs:
        likely = [int(token) for token in np.argsort(-frame)[:TOKENS_PER_FRAME] if frame[token] > FLOOR_NATS]
        longer: defaultdict[tuple[str, int], float] = defaultdict(float)
        for token in likely:
            piece, chance = vocabulary.pieces[token], math.exp(frame[token])
            for (text, last), before in beam.items():
                longer[text if token == last else text + piece, token] += before * chance
        beam = dict(sorted(longer.items(), key=lambda item: -item[1])[:BEAM])
    texts: defaultdict[str, float] = defaultdict(float)
    for (text, _), chance in beam.items():
        if text.startswith(" "):
            texts[text.rstrip()] += chance
    return texts
