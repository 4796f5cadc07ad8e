"""English words that change a meaning by themselves: negations, numbers, and words that have an opposite."""

import re
from collections.abc import Iterator

from streamdef.decoding.spoken import SCALES, SMALL_NUMBERS

NEGATIONS = frozenset(
    {"don't", "dont", "not", "never", "no", "didn't", "can't", "cannot", "won't", "shouldn't"}
)
"""The negations that call off an order. `is_negation` knows these and all the others."""
_ALL_NEGATIONS = NEGATIONS | {"none", "nothing", "nobody", "nowhere", "neither", "nor", "without"}
CARDINALS = frozenset({*SMALL_NUMBERS, *SCALES} - {"oh"})
_IRREGULAR = frozenset({"first", "second", "third", "fifth", "eighth", "ninth", "twelfth", "half", "quarter"})
_AUXILIARIES = re.compile("are|could|did|does|had|has|have|is|might|must|need|should|was|were|would")

_OPPOSED = """
    on/off up/down yes/no more/less left/right higher/lower louder/quieter warmer/cooler forward/backward
    next/previous plus/minus bought/sold
"""
_OPPOSED_VERBS = """
    open/close open/shut start/stop buy/sell enable/disable increase/decrease raise/lower add/remove
    allow/deny accept/reject accept/decline confirm/cancel pause/resume show/hide encrypt/decrypt
"""
_REVERSED_VERBS = {
    "un": "block bolt check cover fasten fold follow freeze hide install latch load lock mute pair pause "
    "pin plug publish register select subscribe",
    "dis": "agree allow approve arm charge connect engage mount",
    "de": "activate authorize compress frost humidify register select",
}
"""The verbs that each prefix reverses.

They are listed, because the prefix alone would oppose "play" to "display" and "light" to "delight".
"""


def is_negation(word: str) -> bool:
    return word in _ALL_NEGATIONS or word.endswith("n't")


def is_ordinal(word: str) -> bool:
    """Whether the word is an ordinal or a fraction."""
    stem = word.removesuffix("s")
    return stem in _IRREGULAR or (stem.endswith("th") and stem.replace("ieth", "yth")[:-2] in CARDINALS)


def is_at_stake(word: str) -> bool:
    """Whether the word is a negation or a number. No hot word and no second reading may replace one."""
    return is_negation(word) or word in CARDINALS or word in ("minus", "dozen") or is_ordinal(word)


def may_become_at_stake(word: str) -> bool:
    """Whether one more piece could put the word at stake: "can" may be "can't", and "six" "sixteen"."""
    stakes = _ALL_NEGATIONS | CARDINALS | _IRREGULAR
    return bool(_AUXILIARIES.fullmatch(word)) or any(other.startswith(word) for other in stakes)


def has_opposite(word: str) -> bool:
    """Whether hearing another word in its place could reverse an action."""
    return word in _OPPOSITES


def are_opposites(one: str, other: str) -> bool:
    """Whether two words name opposite actions or states, in any tense: "unlock" and "locked" do."""
    return other in _OPPOSITES.get(one, ())


def _inflections(verb: str) -> set[str]:
    stem = re.sub("(stop|shut|pin|plug)$", lambda end: end[0] + end[0][-1], verb).removesuffix("e")
    if re.search("[^aeiou]y$", verb):
        return {verb, f"{verb[:-1]}ies", f"{verb[:-1]}ied", f"{verb}ing"}
    return {verb, f"{verb}es" if verb.endswith(("sh", "ch", "ss")) else f"{verb}s", f"{stem}ed", f"{stem}ing"}


def _opposed_words() -> Iterator[list[set[str]]]:
    yield from ([{word} for word in pair.split("/")] for pair in _OPPOSED.split())
    yield from ([_inflections(verb) for verb in pair.split("/")] for pair in _OPPOSED_VERBS.split())
    for prefix, verbs in _REVERSED_VERBS.items():
        yield from ([_inflections(verb), _inflections(prefix + verb)] for verb in verbs.split())


def _opposites() -> dict[str, set[str]]:
    table: dict[str, set[str]] = {}
    for one, other in _opposed_words():
        for word in one | other:
            table.setdefault(word, set()).update(other if word in one else one)
    return table


_OPPOSITES = _opposites()
