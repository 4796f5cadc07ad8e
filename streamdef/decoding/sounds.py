"""Roughly how an English word sounds, from its spelling.

Metaphone and its kin drop the vowels, and would take "like" for "lock". This keeps two classes of them.
"""

import re
from collections.abc import Sequence
from functools import lru_cache

RULES = [
    *(("'", ""), ("wh(?=o)", "h"), ("wh", "w"), ("^kn", "n"), ("wr", "r"), ("ph", "f"), ("gh", "")),
    *(("th", "T"), ("t?ch|sh", "C"), ("c(?=[eiy])", "s"), ("[cq]", "k"), ("x", "ks"), ("ng$", "n")),
    *(("a(?=l[lk])|a[uw]|ow", "o"), ("(?<=[aeiou][^aeiou])e(?=s?$)", ""), ("h", "")),
    *(("[ou][aeiouy]*", "O"), ("[aeiy][aeiouy]*", "E")),
]
UNVOICED = str.maketrans("bdgvz", "ptkfs")


@lru_cache(maxsize=2**14)
def _sound_of_word(word: str) -> str:
    for pattern, sound in RULES:
        word = re.sub(pattern, sound, word)
    return word.translate(UNVOICED)


def sound_of(words: Sequence[str]) -> str:
    """The same for "said" and "set", and for "whole" and "hall"."""
    return re.sub(r"(.)\1+", r"\1", "".join(map(_sound_of_word, words)))
