"""What an English written word may sound like, as a pattern over the stream's words with no spaces."""

import re
from functools import lru_cache
from itertools import groupby

from streamdef.decoding.marks import bare
from streamdef.decoding.spoken import DIGITS, plain, spelled_out

ABBREVIATIONS = {
    "mr": "mister",
    "mrs": "missus|misses|missis",
    "ms": "miss|miz",
    "dr": "doctor|drive",
    "st": "saint|street",
    "prof": "professor",
    "jr": "junior",
    "sr": "senior",
    "vs": "versus",
    "etc": "etcetera",
    "ok": "okay",
    "km": "kilomet(?:er|re)s?",
    "cm": "centimet(?:er|re)s?",
    "mm": "millimet(?:er|re)s?",
    "kg": "kilo(?:gram)?s?",
    "mg": "milligrams?",
    "ml": "millilit(?:er|re)s?",
    "kb": "kilobytes?",
    "mb": "megabytes?",
    "gb": "gigabytes?",
    "tb": "terabytes?",
    "mph": "miles(?:per|an)hour",
}
CURRENCIES = {"$": ("dollars?|bucks", "cents?"), "€": ("euros?", "cents?"), "£": ("pounds?", "pence|p")}
BETWEEN = {"-": "(?:dash|hyphen|to)?", "/": "(?:slash|over|per)", ".": "(?:dot)?", "%": "percent"}
FRACTIONS = {
    "1/2": "(?:one|a)half",
    "1/3": "(?:one|a)third",
    "1/4": "(?:one|a)quarter",
    "3/4": "threequarters",
}
MOST_DIGITS = 15
"""Of an amount. A longer numeral is said in single digits or pairs."""

_AMOUNT = r"(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+)(?:\.\d+)?"
_PART = re.compile(
    rf"""
      (?P<minus>^-(?=[\d$€£.]))
    | (?P<money>[$€£]{_AMOUNT}(?:\ (?:thousand|[mb]illion|trillion))?)
    | (?P<time>\d\d?:\d\d(?!\d))
    | (?P<ordinal>\d{{1,9}}(?:st|nd|rd|th))
    | (?P<decade>\d{{1,3}}0s)
    | (?P<amount>{_AMOUNT}|^\.\d+)
    | (?P<letters>[a-z]+)
    | (?P<sign>\S)
    """,
    re.VERBOSE,
)


def letters(text: str) -> str:
    """Of a word that the stream heard, as the patterns take it."""
    return plain(text).replace("'", "")


@lru_cache(maxsize=2**12)
def pattern(written: str) -> re.Pattern[str]:
    """For one written word, or for an amount of money with its "million"."""
    text = letters(bare(written))
    if text in FRACTIONS:
        return re.compile(f"(?:and)?{FRACTIONS[text]}")
    return re.compile("".join(f"(?:{_said(part)})" for part in _PART.finditer(text)))


def _said(part: re.Match[str]) -> str:
    text = part.group()
    match part.lastgroup:
        case "minus":
            return "minus|negative"
        case "money":
            return _money(text)
        case "time":
            return _time(*text.split(":"))
        case "ordinal":
            return _spelled(text[:-2], is_ordinal=True)
        case "decade":
            return "|".join(re.sub("y$", "ie", way) + "s" for way in (_spelled(text[:-1]), _year(text[:-1])))
        case "amount":
            return _amount(text)
        case "letters":
            return f"{text}|{ABBREVIATIONS[text]}" if text in ABBREVIATIONS else text
    is_between_digits = part.string[: part.start()][-1:].isdigit() and part.string[part.end() :][:1].isdigit()
    if text == "." and is_between_digits:
        return "dot|point"
    return BETWEEN.get(text, re.escape(text))


def _money(text: str) -> str:
    amount, _, scale = text[1:].partition(" ")
    (unit, small), (whole, _, cents) = CURRENCIES[text[0]], amount.partition(".")
    ways = [f"(?:{_amount(amount)}){scale}(?:{unit})"]
    if len(cents) == 2 and not scale:
        rest = "" if cents == "00" else f"(?:and|oh)?{_spelled(cents)}(?:{small})?"
        ways.append(
            f"(?:{_whole(whole)})(?:{unit}){rest}" if whole.strip("0") else f"{_spelled(cents)}(?:{small})"
        )
    return "|".join(ways)


def _time(hour: str, minute: str) -> str:
    return _spelled(hour) + ("(?:oclock|hundred)?" if minute == "00" else f"(?:{_pair(minute)})")


def _amount(text: str) -> str:
    whole, point, decimals = text.partition(".")
    if not point:
        return _whole(whole)
    before = f"(?:{_whole(whole)})" if whole.strip("0") else "(?:zero|oh|nought)?"
    ways = [f"{before}(?:point|dot)(?:{_one_by_one(decimals)}|{_whole(decimals)})"]
    if decimals == "5":
        ways.append(f"{before}andahalf")
    if re.fullmatch(r"([01]?\d|2[0-3])\.[0-5]\d", text):  # this reader writes 3:30 as 3.30
        ways.append(_time(whole, decimals))
    return "|".join(ways)


def _whole(text: str) -> str:
    digits = text.replace(",", "")
    ways = []
    if len(digits) <= MOST_DIGITS and (digits == "0" or not digits.startswith("0")):
        ways.append(_spelled(digits))
        if len(digits) == 4 and digits[1] != "0":
            ways.append(
                f"{_spelled(digits[:2])}hundred"
                + ("" if digits[2:] == "00" else f"(?:and)?{_spelled(digits[2:])}")
            )
    if "," not in text:  # as a year or a telephone number
        odd = len(digits) % 2
        pairs = [f"(?:{_pair(digits[n : n + 2])})" for n in range(odd, len(digits), 2)]
        ways += [_one_by_one(digits), _one_by_one(digits[:odd]) + "".join(pairs)]
    return "|".join(ways)


def _year(digits: str) -> str:
    if len(digits) < 4:
        return _spelled(digits)
    return _spelled(digits[:2]) + ("hundred" if digits[2:] == "00" else _spelled(digits[2:]))


def _pair(digits: str) -> str:
    return _one_by_one(digits) + ("" if digits.startswith("0") else f"|{_spelled(digits)}")


def _one_by_one(digits: str) -> str:
    parts = []
    for digit, run in groupby(digits):
        name, count = "(?:zero|oh|o)" if digit == "0" else f"(?:{DIGITS[int(digit)]})", len(list(run))
        times = {2: f"|double{name}", 3: f"|triple{name}"}.get(count, "")
        parts.append(f"(?:{name}{{{count}}}{times})")
    return "".join(parts)


def _spelled(digits: str, *, is_ordinal: bool = False) -> str:
    text = spelled_out(str(int(digits)), is_ordinal=is_ordinal).replace(",", "")
    text = re.sub(r"^one (?=hundred|thousand|[mb]illion)", "(?:one|a)?", text)
    return re.sub(r"(hundred|thousand|illion) ", r"\1(?:and)?", text).replace(" ", "")
