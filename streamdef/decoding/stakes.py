"""English words that change a meaning by themselves. No hot word and no second reading may replace one."""

import re

from streamdef.decoding.differences import NEGATIONS
from streamdef.decoding.spoken import DIGITS, TEENS, TENS

SCALES = ("hundred", "thousand", "million", "billion", "trillion")
CARDINALS = frozenset({*DIGITS[:-1], *TEENS, *TENS, *SCALES})
_IRREGULAR = frozenset({"first", "second", "third", "fifth", "eighth", "ninth", "twelfth", "half", "quarter"})
_OTHER_NEGATIONS = frozenset({"none", "nothing", "nobody", "nowhere", "neither", "nor", "without"})
_AUXILIARIES = re.compile("are|could|did|does|had|has|have|is|might|must|need|should|was|were|would")


def is_ordinal(word: str) -> bool:
    """Or a fraction."""
    stem = word.removesuffix("s")
    return stem in _IRREGULAR or (stem.endswith("th") and stem.replace("ieth", "yth")[:-2] in CARDINALS)


def is_at_stake(word: str) -> bool:
    is_negation = word in NEGATIONS or word in _OTHER_NEGATIONS or word.endswith("n't")
    return is_negation or word in CARDINALS or word in ("minus", "dozen") or is_ordinal(word)


def may_become_at_stake(word: str) -> bool:
    """With one more piece: "can" may be "can't", and "six" "sixteen"."""
    stakes = NEGATIONS | _OTHER_NEGATIONS | CARDINALS | _IRREGULAR
    return bool(_AUXILIARIES.fullmatch(word)) or any(other.startswith(word) for other in stakes)
