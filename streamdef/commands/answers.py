"""The ways to say a code: "four seven one nine", "forty seven nineteen", "four double one nine"."""

from collections.abc import Sequence

from streamdef.decoding.grammar import Grammar
from streamdef.decoding.spoken import DIGITS, SCALES, SMALL_NUMBERS

REPEATS = {"double": 2, "triple": 3}
CODE_SCALES = ("hundred", "thousand")

_START, _AFTER_NUMBER, _AFTER_REPEAT, _AFTER_SCALE, _AFTER_AND = range(5)
_BETWEEN_NUMBERS = (_START, _AFTER_NUMBER, _AFTER_SCALE)
ANSWERS = Grammar(
    (
        *(
            (state, _AFTER_NUMBER, word)
            for state in (*_BETWEEN_NUMBERS, _AFTER_AND)
            for word in SMALL_NUMBERS
        ),
        *((state, _AFTER_REPEAT, word) for state in _BETWEEN_NUMBERS for word in REPEATS),
        *((_AFTER_REPEAT, _AFTER_NUMBER, word) for word in DIGITS),
        *((_AFTER_NUMBER, _AFTER_SCALE, word) for word in CODE_SCALES),
        (_AFTER_SCALE, _AFTER_AND, "and"),
    ),
    frozenset([_AFTER_NUMBER, _AFTER_SCALE]),
)


def digits_in(words: Sequence[str]) -> str:
    """The digits in an answer.

    Other words are passed over. There is one reading only, so that one answer is one guess.
    """
    digits, repeat = "", 1
    last, room = "", 0  # a number below `room` goes into the zeros of the last, as "seven" does after "forty"
    for word in words:
        if word in REPEATS:
            repeat, room = REPEATS[word], 0
        elif word in CODE_SCALES and last:
            if word == "hundred" and room and int(last) > 1000:  # four thousand seven hundred
                last = str(int(last) // 1000 * 1000 + int(last) % 1000 * 100)
            else:
                last = str(int(last) * SCALES[word])
            room = SCALES[word]
        elif word in SMALL_NUMBERS:
            value = SMALL_NUMBERS[word]
            if 0 < value < room:
                last = str(int(last) + value)
            else:
                digits, last = digits + last, str(value) * repeat
            repeat, room = 1, 10 if value >= 20 else 1 if value < room else 0
    return digits + last
