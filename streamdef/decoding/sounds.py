"""Roughly how an English word sounds, from its spelling.

Metaphone and its kin drop the vowels, and would take "like" for "lock". This keeps them.
"""

import re
from collections.abc import Sequence
from functools import lru_cache

SILENT_LETTERS = {"'": "", "wh(?=o)": "h", "wh": "w", "^kn": "n", "wr": "r", "gh": "", "ng$": "n"}
CONSONANTS = {"ph": "f", "th": "T", "t?ch|sh": "C", "c(?=[eiy])": "s", "[cq]": "k", "x": "ks", "z": "s"}
ENDINGS = {"d$": "t", "a(?=l[lk])|a[uw]|ow": "o", "(?<=[aeiou][^aeiou])e(?=s?$)": ""}
VOWELS = {"o[aeiouy]*": "O", "u[aeiouy]*": "U", "e[ae]|[iy][ae]?": "I", "aI|eI?": "E", "a": "A"}
RULES = SILENT_LETTERS | CONSONANTS | ENDINGS | VOWELS
"""The rules that rewrite a spelling as its sound, in the order in which they are applied."""


@lru_cache(maxsize=2**14)
def _sound_of_word(word: str) -> str:
    for pattern, sound in RULES.items():
        word = re.sub(pattern, sound, word)
    return word


def sound_of(words: Sequence[str]) -> str:
    """A phonetic key for the words, which is the same for "said" and "set", and for "whole" and "hall"."""
    return re.sub(r"(.)\1+", r"\1", "".join(map(_sound_of_word, words)))
