"""Numerals for the English numbers that the reader has left in words, which it does unpredictably."""

from collections.abc import Sequence
from itertools import takewhile

from streamdef.decoding.marks import bare, merged, split_mark
from streamdef.decoding.spoken import DIGITS, TEENS, TENS
from streamdef.decoding.stakes import is_ordinal
from streamdef.decoding.words import Word
from streamdef.written.saying import pattern

SMALL = {word: n % 10 for n, word in enumerate(DIGITS)} | {word: n for n, word in enumerate(TEENS, 10)}
SMALL |= {word: 10 * n for n, word in enumerate(TENS, 2)}
SCALES = {"thousand": 10**3, "million": 10**6, "billion": 10**9}
NUMBER_WORDS = {*SMALL, *SCALES, "hundred"}
UNITS = {"dollars": "${}", "dollar": "${}", "euros": "€{}", "euro": "€{}", "percent": "{}%"}
SHORTEST_DIGIT_STRING = 4
"""Fewer are as often somebody counting."""
PARTIAL_AFTER = ("a", "point", "double", "triple", "between")


def with_numerals(
    words: Sequence[Word], before: Sequence[Word] = (), after: Sequence[Word] = ()
) -> list[Word]:
    """Only a whole run of number words, of two or more or with a unit, and only if it can mean one thing.

    `before` and `after` lie beyond a seam.
    """
    result: list[Word] = []
    n = 0
    while n < len(words):
        run = _run(words[n:])
        end = n + max(1, len(run))
        is_closed = bool(split_mark(words[end - 1].text)[1])
        following = [] if is_closed else [bare(word.text) for word in [*words[end:], *after][:3]]
        if not run or _goes_on(following) or _follows_a_part([*before, *words[:n]]):
            result += words[n:end]
            n = end
            continue
        unit = following[0] if following and following[0] in UNITS else None
        parts = [part for word in run for part in bare(word.text).split("-")]
        numeral = _numeral(parts, is_amount=unit is not None)
        # "Twenty one dollar bills" are not $21.
        if numeral and unit and end < len(words) and (unit not in ("dollar", "euro") or numeral == "1"):
            end += 1
            result.append(merged(words[n:end], UNITS[unit].format(numeral)))
        else:
            result += [merged(run, numeral)] if numeral and not unit and len(parts) > 1 else run
        n = end
    return result


def _follows_a_part(words: Sequence[Word]) -> bool:
    """As after "a", "double", or the half of a number that a seam has cut off."""
    texts = ["", "", *(word.text.lower() for word in words[-2:])]
    if texts[-1] == "and":
        return texts[-2] in (*SCALES, "hundred")
    return texts[-1] in PARTIAL_AFTER or texts[-1] in NUMBER_WORDS


def _run(words: Sequence[Word]) -> list[Word]:
    run: list[Word] = []
    for word in words:
        last = bare(run[-1].text) if run else ""
        joins = (bare(word.text) == "and" and last in (*SCALES, "hundred")) or (
            bare(word.text) == "point" and last
        )
        if not (joins or NUMBER_WORDS.issuperset(bare(word.text).split("-"))) or (
            not run and bare(word.text) == "oh"
        ):
            break
        run.append(word)
        if split_mark(word.text)[1]:
            break
    while run and bare(run[-1].text) in ("and", "point"):
        run.pop()
    return run


def _goes_on(following: Sequence[str]) -> bool:
    """As in "twenty first", "two hundred and fifty-ninth" and "twenty one and a half"."""
    word = next((word for word in following if word not in ("and", "a")), "").rpartition("-")[2]
    is_cut = bool(following) and following[0] in (*NUMBER_WORDS, "point")
    return is_cut or is_ordinal(word) or word.endswith("ties")


def _numeral(parts: Sequence[str], *, is_amount: bool) -> str | None:
    if not parts or parts[-1] in ("million", "billion"):  # "two million" is easier to read as it is
        return None
    whole = list(takewhile(lambda part: part != "point", parts))
    decimals = _digits(parts[len(whole) + 1 :])
    is_plain = whole == parts and not is_amount
    if is_plain and len(parts) >= SHORTEST_DIGIT_STRING and (digits := _digits(parts)):
        return digits
    if is_plain and len(parts) > 1 and parts[0] in ("nineteen", "twenty") and SMALL.get(parts[1], 0) >= 10:
        numeral = f"{SMALL[parts[0]]}{_value(parts[1:])}"
    else:
        value = _value(whole)
        numeral = (f"{value:,}" if value >= 10_000 else str(value)) + (f".{decimals}" if decimals else "")
    # Adding up takes anything, such as "five thirty". Only what is really said so is kept.
    return numeral if pattern(numeral).fullmatch("".join(parts)) else None


def _digits(parts: Sequence[str]) -> str:
    return "".join(str(SMALL[part]) for part in parts) if all(part in DIGITS for part in parts) else ""


def _value(parts: Sequence[str]) -> int:
    total = group = 0
    for part in parts:
        if part in SCALES:
            total, group = total + group * SCALES[part], 0
        else:
            group = group * 100 if part == "hundred" else group + SMALL.get(part, 0)
    return total + group
