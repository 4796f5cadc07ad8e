"""What the two models' words say of a sound: whether it is speech, English, or in a language that we lack.

The second reader alone cannot tell: it writes a strong accent in Cyrillic, and noise as "Thank you". But the
English model is sure of accented English, and unsure of any other language. The limits were chosen on the
tuning half of the real speech that bench/transcripts.py reads.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from statistics import fmean

import numpy as np

from streamdef.decoding.greedy import without_hums
from streamdef.decoding.lexicon import is_known
from streamdef.decoding.marks import ends_sentence, mark_between
from streamdef.decoding.words import Word, join, middle_s
from streamdef.written.languages import ENGLISH, Languages, identify

Words = Sequence[Word]

CREDIBLE, MANY_WORDS, FEW_WORDS = 0.55, 12, 2
FOREIGN_SHARE = 0.25
"""The least share of a foreign text's letters that are in words that the English lexicon lacks."""
SURE_BY_LETTERS = ([6, 14], [0.9, CREDIBLE])
"""How sure the reader must be of a foreign sentence. A short one may be an accent's doing."""
SURER_BY = 0.1
UNSURE, TELLING_LETTERS = 0.75, 30
"""The confidence below which a model is unsure, and how many unsure letters are more than a hard name."""


def is_made_up(written: Words) -> bool:
    """Whether the words look made up.

    In noise the reader gives a few words, of which it is less sure than of speech.
    """
    if 0 < len(written) <= FEW_WORDS:
        return min(word.confidence for word in written) < CREDIBLE
    return 0 < len(written) < MANY_WORDS and _sureness(written) < CREDIBLE


def is_garbled(sentence: Words) -> bool:
    """Whether a sentence may be in another language than the speech around it, which the reader kept to."""
    return len(sentence) > FEW_WORDS and _sureness(sentence) < UNSURE and _unknown_share(sentence) > 0


def is_much_surer(words: Words, than: Words) -> bool:
    return _sureness(words) >= _sureness(than) + 2 * SURER_BY and 2 * _letters(words) > _letters(than)


def is_borne_out(written: Words, heard: Words) -> bool:
    """Whether unsure words are speech all the same, since the other model has about as many."""
    return 0 < len(written) <= FEW_WORDS * len(without_hums(heard))


def foreign_sentences(written: Words, among: Languages) -> list[Words]:
    """The written sentences that do not look English."""
    return [
        words
        for words in sentences_of(written)
        if _unknown_share(words) >= FOREIGN_SHARE and identify(join(words), among) != ENGLISH
    ]


def is_sure(sentence: Words) -> bool:
    return _sureness(sentence) >= float(np.interp(_letters(sentence), *SURE_BY_LETTERS))


def is_surer(sentence: Words, heard: Words) -> bool:
    """Whether the reader is surer of a sentence than the English model is of what it `heard` in that time."""
    rivals = [word for word in heard if sentence[0].start <= middle_s(word) <= sentence[-1].end]
    return _sureness(sentence) >= _sureness(rivals) + SURER_BY


def sounds_english(heard: Words) -> bool:
    return _sureness(heard) >= UNSURE


def is_gibberish(written: Words, hear: Callable[[], Words], *, is_expected: bool) -> bool:
    """Whether both models make words up, and are unsure of them.

    Unless that `is_expected`, it takes a sentence to tell.
    """
    if _sureness(written) >= CREDIBLE or sounds_english(heard := hear()):
        return False
    return is_expected or (
        max(_letters(written), _letters(heard)) >= TELLING_LETTERS
        and max(_unknown_share(written), _unknown_share(heard)) >= FOREIGN_SHARE
    )


def sentences_of(written: Words) -> Iterator[Words]:
    first = 0
    for end, word in enumerate(written, 1):
        if end == len(written) or ends_sentence(mark_between(word.text, written[end].text)):
            yield written[first:end]
            first = end


def _sureness(words: Words) -> float:
    return fmean(word.confidence for word in words) if words else 0.0


def _letters(words: Words) -> int:
    return sum(sign.isalpha() for word in words for sign in word.text)


def _unknown_share(words: Words) -> float:
    texts = re.findall(r"[^\W\d_]+(?:'[a-z]+)?", join(words).lower())
    return sum(len(text) for text in texts if not is_known(text)) / max(1, sum(map(len, texts)))
