"""How the signs in a user's phrases and commands are said: "$5", "7:30", "1/2", "1,000" and "#2"."""

import re
from itertools import product

from streamdef.decoding import spoken
from streamdef.decoding.spoken import Form, number_forms, plain, spelled_out

CURRENCIES = {"$": ("dollar", "cent"), "€": ("euro", "cent"), "£": ("pound", "pence"), "¥": ("yen", "sen")}
"""The names of each currency's unit and of its hundredth."""
_LETTERS = str.maketrans({"ß": "ss", "æ": "ae", "œ": "oe", "ø": "o", "ł": "l", "đ": "d", "ð": "d", "þ": "th"})

_CURRENCY = f"[{''.join(CURRENCIES)}]"
_GROUPED = r"[1-9]\d{0,2}(?:,\d{3}){1,3}"
_AMOUNT = rf"(?:{_GROUPED}|\d{{1,9}})(?:\.\d{{1,4}})?"
_MINUS, _START, _END = r"(?:(?<![^\s(])-)?", r"(?<!\d)(?<!\d[.,:/])", r"(?![.,:/]?\d)"
_COMPOUND = re.compile(
    rf"""
      (?P<money>{_MINUS}(?:
          {_CURRENCY}\ ?{_AMOUNT}{_END}(?:\ (?:{"|".join(spoken.SCALES)}))?(?![a-z])
        | {_START}{_AMOUNT}\ ?{_CURRENCY}(?!\ ?\d)))
    | (?P<grouped>{_MINUS}{_START}{_GROUPED}(?:\.\d{{1,4}})?{_END})
    | (?P<time>{_START}[012]?\d:[0-5]\d{_END})
    | (?P<ratio>{_START}\d{{1,4}}[:/]\d{{1,4}}{_END})
    | (?P<series>{_START}\d{{1,2}}(?:[,:]\d{{1,2}}){{2,}}{_END})
    | (?P<number>\#\ ?\d+{_END})
    | (?P<sharp>(?<=[a-z])\#)
    | (?P<temperature>°\ ?[cf](?![a-z']))
    """,
    re.VERBOSE,
)
TOKEN = re.compile(f"{_COMPOUND.pattern} | {spoken.TOKEN.pattern}", re.VERBOSE)
"""A word, or a number with its signs, in a text that is `normal`."""


def normal(text: str) -> str:
    """The text in lower case and in English letters, with "1½" as "1 1/2"."""
    apart = re.sub("(?=[¼-¾⅐-⅞])", " ", text)
    return plain(apart).translate(_LETTERS).replace("\N{FRACTION SLASH}", "/")


def tokens(text: str) -> list[str]:
    return [match.group().lstrip("'") for match in TOKEN.finditer(normal(text))]


def unsayable(text: str) -> str | None:
    """The first word that is not in English letters, or whose signs have no one meaning: "1,5", "1/2/24"."""
    text = normal(text)
    rest = _COMPOUND.sub(lambda match: " " * len(match.group()), text)
    found = re.search(rf"{_CURRENCY}|#|\d[,:/]\d|[^\W\x00-\x7f]", rest)
    return found and next(word[0] for word in re.finditer(r"\S+", text) if word.end() > found.start())


def forms(token: str) -> list[Form]:
    """The ways to say one of the `tokens`."""
    if token == "#":
        return _ways("sharp")
    match = _COMPOUND.fullmatch(token)
    parts = re.findall(r"\d+", token)
    match match and match.lastgroup:
        case "money":
            return _money(token)
        case "grouped":
            return _amount(token)
        case "time":
            return _time(*parts)
        case "ratio":
            return _ratio(*parts, is_fraction="/" in token)
        case "series":
            return _in_turn(*(spoken.forms(part)[:1] for part in parts))
        case "number":
            return _in_turn(_ways("number|hash", ""), _numeral(parts[0]))
        case "temperature":
            scale = "c|celsius|centigrade" if token.endswith("c") else "f|fahrenheit"
            return _ways(f"degrees {scale}", "degrees")
    return spoken.forms(token)


def _money(token: str) -> list[Form]:
    unit, hundredth = next(names for sign, names in CURRENCIES.items() if sign in token)
    amount, _, scale = re.sub(f" ?{_CURRENCY} ?", "", token).partition(" ")
    whole, _, cents = amount.partition(".")
    units = _ways(f"{scale} {unit}s|{unit}")
    if scale or len(cents) != 2:
        return _in_turn(_amount(amount), units)
    wholes, rest = _in_turn(_amount(whole), units), _amount(cents)
    if cents == "00":
        return wholes
    named = _in_turn(rest, _ways(f"{hundredth}s|{hundredth}"))
    short = named if whole == "0" else _in_turn(_amount(whole)[:1], spoken.forms(cents)[:1])
    return [*_in_turn(wholes, [*rest, *named, *_in_turn(_ways("and"), named)]), *short]


def _amount(numeral: str) -> list[Form]:
    return number_forms(re.sub(r"(?<![\d.])0+(?=\d)", "", numeral.replace(",", "")))


def _numeral(digits: str) -> list[Form]:
    return _in_turn(*map(spoken.forms, spoken.tokens(digits)))


def _time(hour: str, minute: str) -> list[Form]:
    hours = [*_amount(hour), *(spoken.forms(hour) if hour.startswith("0") else ())]
    if minute == "00":
        return _in_turn(hours, _ways("", "o'clock|hundred"))
    past = {"15": _ways("quarter past"), "30": _ways("half past")}.get(minute, [])
    return [*_in_turn(hours, spoken.forms(minute)[:1]), *_in_turn(past, hours)]


def _ratio(one: str, other: str, *, is_fraction: bool) -> list[Form]:
    between = _ways("", "over|slash|of" if is_fraction else "to|by")
    ways = _in_turn(spoken.forms(one)[:1], between, spoken.forms(other)[:1])
    if not (is_fraction and 0 < int(one) < int(other)):
        return ways
    part = {"2": "half", "4": "quarter"}.get(other) or spelled_out(other, is_ordinal=True).removeprefix(
        "one "
    )
    if one == "1":
        return [*_ways(f"one|a|an {part}", part, f"and a|an {part}"), *ways]
    return [*_in_turn(_ways("", "and"), _amount(one)[:1], _ways(f"{part}s")), *ways]


def _ways(*texts: str) -> list[Form]:
    """A form for each text, in which "a|b" is a choice of words."""
    return [tuple(tuple(word.split("|")) for word in text.split()) for text in texts]


def _in_turn(*parts: list[Form]) -> list[Form]:
    return [sum(choice, ()) for choice in product(*parts)]
