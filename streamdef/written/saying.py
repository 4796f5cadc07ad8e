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
FRACTIONS = {
    "1/2": "(?:one|a)half",
    "1/3": "(?:one|a)third",
    "1/4": "(?:one|a)quarter",
    "3/4": "threequarters",
}
MOST_DIGITS = 15
"""The most digits of a numeral that is said as an amount. A longer one is said in single digits or pairs."""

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
    """The letters of a word that the stream heard, as the patterns take them."""
    return plain(text).replace("'", "")


@lru_cache(maxsize=2**12)
def pattern(written: str) -> re.Pattern[str]:
    """The pattern of the ways to say one written word, or an amount of money with its "million"."""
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
            return "|".join(re.sub("y$", "ie", way) + "s" for way in _years(text[:-1]))
        case "amount":
            return _amount(text)
        case "letters":
            return f"{text}|{ABBREVIATIONS[text]}" if text in ABBREVIATIONS else text
    return _sign(text, part.string[: part.start()], part.string[part.end() :])


def _sign(sign: str, before: str, after: str) -> str:
    """The pattern of the ways to say a sign.

    Only a hyphen within a word, and the point of an abbreviation, may go unsaid.
    """
    if sign == "-":
        return "(?:dash|hyphen|to)?" if before[-1:].isalnum() and after[:1].isalnum() else "dash"
    if sign == "." and (re.search(r"\b[a-z]$", before) or not after[:1].strip()):
        return "(?:dot)?"
    return {".": "dot|point", "/": "slash|over|per", "%": "percent"}.get(sign, re.escape(sign))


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
    return _spelled(hour) + ("(?:oclock)?" if minute == "00" else f"(?:{_pair(minute)})")


def _amount(text: str) -> str:
    whole, point, decimals = text.partition(".")
    if not point:
        return _whole(whole)
    before = f"(?:{_whole(whole)})" if whole.strip("0") else "(?:zero|oh|nought)?"
    ways = [f"{before}(?:point|dot)(?:{_one_by_one(decimals)}|{_whole(decimals)})"]
    if decimals == "5":
        ways.append(f"{before}andahalf")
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


def _years(digits: str) -> list[str]:
    ways = [spelled_out(str(int(digits)))]
    if len(digits) == 4:
        ways.append(
            spelled_out(digits[:2]) + ("hundred" if digits[2:] == "00" else spelled_out(str(int(digits[2:]))))
        )
    return [way.replace(" ", "") for way in ways]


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
    text = re.sub(r"^one (?=hundred|thousand|[mb]illion)", "(?:one|a)", text)
    if text.endswith("ty"):  # "twenty five" is not 20 and 5
        text += f"(?!(?:{'|'.join(DIGITS[1:-1])})(?!t?een|t?y))"
    return re.sub(r"(hundred|thousand|illion) ", r"\1(?:and)?", text).replace(" ", "")
