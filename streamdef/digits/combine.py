"""The string that the Conformer and the HMMs both bear out best."""

from collections.abc import Iterator, Sequence
from itertools import compress, product

import numpy as np
from rapidfuzz.distance import Levenshtein

from streamdef.decoding.ctc import CtcReading
from streamdef.decoding.grammar import DIGITS
from streamdef.decoding.words import Word
from streamdef.digits.rescore import Segments, word_at
from streamdef.digits.search import Decoding
from streamdef.settings import DigitSystem

MAX_EDITS = 6
"""Up to this many differences, every mixture of the two strings is tried."""
HMM_WEIGHT = 0.03
DIGIT_BONUS = 3.0
"""Nats for each digit, since in loud noise the Conformer mostly drops them."""

Digits = tuple[str, ...]


def texts(words: Sequence[Word]) -> Digits:
    return tuple(word.text for word in words)


def forced(decoding: Decoding, string: Digits) -> Decoding:
    return decoding.forced([DIGITS.index(word) for word in string])


def combine(reading: CtcReading, heard: Digits, segments: Segments) -> tuple[Word, ...]:
    """The best among the Conformer's string `heard`, that of the lattice, and their mixtures.

    Times are those of the HMMs, whose frames are finer, and confidences those of the Conformer.
    """

    def score(string: Digits) -> float:
        likelihood = max(forced(segments.decoding, string).score, -1e9)
        return HMM_WEIGHT * likelihood + DIGIT_BONUS * len(string) - reading.spelling(string).regret

    mixtures = dict.fromkeys(_mixtures(heard, texts(segments.words(DigitSystem.LATTICE))))
    best = max((s for s in mixtures if s == heard or segments.grammar.accepts(s)), key=score)
    spans, words = forced(segments.decoding, best).digits, reading.spelling(best).words
    if len(spans) != len(words):  # too fast for the HMMs
        return words
    return tuple(word_at(span, word.confidence) for span, word in zip(spans, words, strict=True))


def _mixtures(first: Digits, second: Digits) -> Iterator[Digits]:
    edits = Levenshtein.editops(first, second)
    if len(edits) <= MAX_EDITS:
        choices = list(product((False, True), repeat=len(edits)))
    else:
        single = np.eye(len(edits), dtype=bool)
        choices = [*np.zeros_like(single[:1]), *single, *~single, *np.ones_like(single[:1])]
    for choice in choices:
        string = list(first)
        for edit in reversed(list(compress(edits, choice))):
            new = second[edit.dest_pos : edit.dest_pos + (edit.tag != "delete")]
            string[edit.src_pos : edit.src_pos + (edit.tag != "insert")] = new
        yield tuple(string)
