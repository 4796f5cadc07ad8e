"""Numerals for the English numbers that the reader has left in words, which it does unpredictably."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import takewhile

from streamdef.decoding.marks import bare, capitalised, merged, split_mark
from streamdef.decoding.spoken import DIGITS, SCALES, SMALL_NUMBERS, spelled_out
from streamdef.decoding.stakes import is_ordinal
from streamdef.decoding.words import Word
from streamdef.written.saying import pattern

WRITTEN_SCALES = SCALES.keys() - {"trillion"}
NUMBER_WORDS = {*SMALL_NUMBERS, *WRITTEN_SCALES}
CURRENCIES = {"dollar": "$", "euro": "€"}
MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905
PARTIAL_AFTER = ("a", "point", "double", "triple", "between")
CENTURIES = ("sixteen", "seventeen", "eighteen", "nineteen", "twenty")
JOINTS = ("and", "or", "to")
SHORTEST_DIGIT_STRING = 4
"""The fewest digits that are written as a string of digits. Fewer are as often somebody counting."""
REACH = 24
"""The most words that one numeral may stand for."""

Found = tuple[int, str] | None
"""How many words a numeral replaces, and what is written for them."""


@dataclass(frozen=True)
class _Number:
    """A run of number words, and the words after it in the same clause."""

    parts: list[str]
    count: int
    following: list[str]

    @classmethod
    def at_start(cls, words: Sequence[Word]) -> "_Number":
        clause: list[str] = []
        for word in words[:REACH]:
            clause.append(bare(word.text))
            if split_mark(word.text)[1]:
                break
        run: list[str] = []
        for text in clause:
            joins = bool(run) and (text == "point" or (text == "and" and run[-1] in WRITTEN_SCALES))
            if not run and text == "a" and clause[1:2] in (["hundred"], ["thousand"]):
                joins = True
            if not (joins or NUMBER_WORDS.issuperset(text.split("-"))) or (not run and text == "oh"):
                break
            run.append(text)
        while run and run[-1] in ("and", "point"):
            run.pop()
        return cls([part for text in run for part in text.split("-")], len(run), clause[len(run) :])

    @property
    def goes_on(self) -> bool:
        """Whether more of the number follows the run.

        That is so in "twenty first", "two hundred and fifty-ninth" and "twenty one and a half".
        """
        word = next((word for word in self.following[:3] if word not in ("and", "a")), "").rpartition("-")[2]
        return is_ordinal(word) or word.endswith("ties")


def with_numerals(
    words: Sequence[Word], before: Sequence[Word] = (), after: Sequence[Word] = ()
) -> list[Word]:
    """The words, with a numeral for each number that is complete and can mean only one thing.

    `before` and `after` lie beyond a seam.
    """
    result: list[Word] = []
    n = 0
    while n < len(words):
        rest, previous = [*words[n:], *after], ["", "", *(word.text for word in [*before, *words[:n]][-2:])]
        written = ["", "", *(word.text for word in [*before, *result][-2:])]
        number = _Number.at_start(rest)
        found = _day(previous, rest)
        if found and n:
            result[-1] = capitalised(result[-1])
        elif (
            number.count
            and not number.goes_on
            and not _follows_a_part(written if written[-1] in JOINTS else previous)
        ):
            found = _time(previous, number) or _amount(number, rest) or _plain(number)
        count, text = found if found and n + found[0] <= len(words) else (max(1, number.count), "")
        result += [merged(words[n : n + count], text)] if text else words[n : n + count]
        n += count
    return result


def _follows_a_part(previous: Sequence[str]) -> bool:
    """Whether the `previous` words may be a part of the next number.

    That is so of "a", "double", and the half of a number that a seam has cut off.
    """
    if previous[-1] in JOINTS:  # the ends of a range are written alike
        return previous[-2].lower().rpartition("-")[2] in NUMBER_WORDS - {"oh"}
    return previous[-1].lower() in PARTIAL_AFTER or previous[-1].lower() in NUMBER_WORDS


def _day(previous: Sequence[str], words: Sequence[Word]) -> Found:
    """The day that `words` begin with, after a month that is no verb: "on march twenty first"."""
    month = previous[-1]
    if month.lower() not in MONTHS or (
        month in ("may", "May", "march") and previous[-2].lower() not in ("on", "by")
    ):
        return None
    for count in (2, 1):
        said = " ".join(word.text for word in words[:count]).replace("-", " ")
        if len(words) >= count and (day := _days().get(bare(said))):
            return count, day
    return None


@cache
def _days() -> dict[str, str]:
    suffixes = {1: "st", 2: "nd", 3: "rd", 21: "st", 22: "nd", 23: "rd", 31: "st"}
    return {spelled_out(str(day), is_ordinal=True): f"{day}{suffixes.get(day, 'th')}" for day in range(1, 32)}


def _time(previous: Sequence[str], number: _Number) -> Found:
    has_half_of_day = "".join(number.following[:1]).replace(".", "") in ("am", "pm")
    hour, minute = SMALL_NUMBERS.get(number.parts[0], 0), _value(number.parts[1:])
    if not 1 <= hour <= 12 or minute >= 60:
        return None
    if len(number.parts) == 1:
        return (1, str(hour)) if has_half_of_day else None
    text = f"{hour}:{minute:02}"
    is_time = has_half_of_day or (previous[-1].lower() in ("at", "until") and not _unit(number))
    return (number.count, text) if is_time and _is_said(text, number.parts) else None


def _unit(number: _Number) -> str:
    word = "percent" if number.following[:2] == ["per", "cent"] else "".join(number.following[:1])
    return word if word.removesuffix("s") in (*CURRENCIES, "cent", "percent") else ""


def _amount(number: _Number, words: Sequence[Word]) -> Found:
    if not (unit := _unit(number)) or not (text := _cardinal(number.parts, least_grouped=1000)):
        return None
    if unit == "percent":
        return number.count + 1 + (number.following[0] == "per"), f"{text}%"
    if not unit.endswith("s") and text != "1":  # "twenty one dollar bills" are not $21
        return None
    if unit.startswith("cent"):
        return number.count, text
    count, text = number.count + 1, CURRENCIES[unit.removesuffix("s")] + text
    skipped = count + (number.following[1:2] == ["and"])
    cents = _Number.at_start(words[skipped:] if number.following[1:] else ())
    small = _cardinal(cents.parts) if _unit(cents).startswith("cent") else None
    if small and small.isdecimal() and len(small) <= 2 and text[1:].replace(",", "").isdecimal():
        return skipped + cents.count + 1, f"{text}.{small:0>2}"
    return count, text


def _plain(number: _Number) -> Found:
    parts = number.parts
    if _unit(number) or len(parts) < 2 or (len(parts) == 2 and parts[1] in ("million", "billion")):
        return None
    if parts[0] == "a":  # "a hundred times" is seldom a count
        return None
    if len(parts) >= SHORTEST_DIGIT_STRING and (digits := _digits(parts)):
        groups = {7: [digits[:3], digits[3:]], 10: [digits[:3], digits[3:6], digits[6:]]}
        return number.count, "-".join(groups.get(len(digits), [digits]))
    is_year = parts[1] == "oh" or (parts[0] in CENTURIES[-2:] and SMALL_NUMBERS.get(parts[1], 0) >= 10)
    if is_year and parts[0] in CENTURIES:
        year = f"{SMALL_NUMBERS[parts[0]]}{_value(parts[1:]):02}"
        return (number.count, year) if _is_said(year, parts) else None
    return (number.count, text) if (text := _cardinal(parts)) else None


def _cardinal(parts: Sequence[str], least_grouped: int = 10_000) -> str | None:
    if len(parts) > 1 and parts[-1] in ("million", "billion"):
        return (text := _cardinal(parts[:-1])) and f"{text} {parts[-1]}"
    whole = list(takewhile(lambda part: part != "point", parts))
    value, decimals = _value(whole), _digits(parts[len(whole) + 1 :])
    text = (f"{value:,}" if value >= least_grouped else str(value)) + (f".{decimals}" if decimals else "")
    return text if _is_said(text, parts) else None


def _is_said(numeral: str, parts: Sequence[str]) -> bool:
    """Whether the numeral is really said as `parts`. Adding up takes any words, such as "five thirty"."""
    return bool(pattern(numeral).fullmatch("".join(parts)))


def _digits(parts: Sequence[str]) -> str:
    return (
        "".join(str(SMALL_NUMBERS[part]) for part in parts) if all(part in DIGITS for part in parts) else ""
    )


def _value(parts: Sequence[str]) -> int:
    total = group = 0
    for part in parts:
        if part == "hundred":
            group *= 100
        elif part in SCALES:
            total, group = total + group * SCALES[part], 0
        else:
            group += 1 if part == "a" else SMALL_NUMBERS.get(part, 0)
    return total + group
