"""English words that change a meaning by themselves. No hot word and no second reading may replace one."""

from streamdef.decoding.differences import NEGATIONS
from streamdef.decoding.spoken import DIGITS, TEENS, TENS

SCALES = ("hundred", "thousand", "million", "billion", "trillion")
CARDINALS = frozenset({*DIGITS[:-1], *TEENS, *TENS, *SCALES})
_IRREGULAR = frozenset({"first", "second", "third", "fifth", "eighth", "ninth", "twelfth", "half", "quarter"})
_OTHER_NEGATIONS = frozenset({"none", "nothing", "nobody", "nowhere", "neither", "nor", "without"})


def is_ordinal(word: str) -> bool:
    """Or a fraction."""
    stem = word.removesuffix("s")
    return stem in _IRREGULAR or (stem.endswith("th") and stem.replace("ieth", "yth")[:-2] in CARDINALS)


def is_at_stake(word: str) -> bool:
    is_negation = word in NEGATIONS or word in _OTHER_NEGATIONS or word.endswith("n't")
    return is_negation or word in CARDINALS or word in ("minus", "dozen") or is_ordinal(word)
