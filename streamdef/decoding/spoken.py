"""Written text as the words that people say for it: numerals, ordinals and a few signs."""

import re
import unicodedata
from functools import cache, lru_cache
from typing import Any

DIGITS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "oh")
TEENS = tuple("ten eleven twelve thirteen fourteen fifteen sixteen seventeen eighteen nineteen".split())  # noqa: SIM905
TENS = ("twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety")
SMALL_NUMBERS = {
    **{word: n % 10 for n, word in enumerate(DIGITS)},
    **{word: n for n, word in enumerate(TEENS, 10)},
    **{word: 10 * n for n, word in enumerate(TENS, 2)},
}
"""The value of each word for a number under a hundred."""
SCALES = {"hundred": 100, "thousand": 10**3, "million": 10**6, "billion": 10**9, "trillion": 10**12}
SIGNS = {"%": "percent", "&": "and", "°": "degrees", "+": "plus", "@": "at"}
ABBREVIATIONS = {
    "dr": ("doctor", "drive"),
    "mr": ("mister",),
    "mrs": ("missus",),
    "prof": ("professor",),
    "sgt": ("sergeant",),
    "mt": ("mount",),
    "jr": ("junior",),
    "vs": ("versus",),
    "ok": ("okay",),
}
"""The words that each abbreviation may be said as."""
NUMBER_DIGITS = 4
"""The most digits of a numeral that is said as a number.

A longer one, such as a telephone number, is said digit by digit only.
"""
TOKEN = re.compile(
    rf"""
      \d{{1,{NUMBER_DIGITS}}}(?:st|nd|rd|th)\b
    | (?:(?<![^\s(])-)? (?<!\d\.)(?<!\d) \d{{1,{NUMBER_DIGITS}}} (?:\.\d{{1,{NUMBER_DIGITS}}})? (?!\.?\d)
    | (?<![^\s(])-?\.\d{{1,{NUMBER_DIGITS}}}(?!\.?\d)
    | \d
    | [{"".join(SIGNS)}]
    | '?[^\W\d_]+(?:'[^\W\d_]+)*
    """,
    re.VERBOSE,
)

Form = tuple[tuple[str, ...], ...]
"""One way to say something: for each word in turn, its choices."""


def plain(text: str) -> str:
    """The text as the model writes it: in lower case, and with no accents."""
    text = text.replace("\N{RIGHT SINGLE QUOTATION MARK}", "'").replace("\N{MINUS SIGN}", "-")
    letters = (c for c in unicodedata.normalize("NFKD", text) if not unicodedata.combining(c))
    return "".join(str(int(c)) if c.isdecimal() else c for c in letters).lower()


def tokens(text: str) -> list[str]:
    """The words, numbers and signs of a text. Other punctuation is not said."""
    return [token.lstrip("'") for token in TOKEN.findall(plain(text))]


def is_word(token: str) -> bool:
    return token.lstrip("'")[:1].isalpha()


def forms(token: str) -> list[Form]:
    """The ways to say a token, with the commonest first."""
    if is_word(token) or token in SIGNS:
        return [((SIGNS.get(token, token),),)]
    if token[-1].isalpha():
        return [_fixed(spelled_out(token[:-2], is_ordinal=True))]
    if token.lstrip("-").startswith("."):
        whole = number_forms(token.replace(".", "0."))
        return [*whole, _fixed(spelled_out(token.replace(".", "0.")).replace("zero point", "point"))]
    if not token.isdecimal():
        return number_forms(token)
    one_by_one = tuple(("zero", "oh") if digit == "0" else (DIGITS[int(digit)],) for digit in token)
    if len(token) == 1 or token[0] == "0":
        return [one_by_one]
    return [*number_forms(token), one_by_one, *_in_pairs(token)]


def _in_pairs(digits: str) -> list[Form]:
    """A numeral said in pairs: "360" as three sixty, and "1905" as nineteen oh five."""
    if len(digits) < 3 or digits.endswith("00"):
        return []
    return [forms(digits[:-2])[0] + forms(digits[-2:])[0]]


def said(text: str) -> tuple[str, ...]:
    """The commonest way to say a text."""
    return tuple(choices[0] for token in tokens(text) for choices in forms(token)[0])


@lru_cache(maxsize=2**14)
def number_forms(number: str) -> list[Form]:
    """The ways to say a number.

    For "105": one hundred five, one hundred and five, a hundred five, a hundred and five.
    """
    text = spelled_out(number)
    texts = [text, re.sub(r"(hundred|thousand) (?!.*(hundred|thousand)|point)", r"\1 and ", text)]
    texts += [re.sub(r"^one (hundred|thousand)", r"a \1", one) for one in texts]
    texts += [re.sub(" point five$", " and a half", one) for one in texts]
    texts += [one.replace("minus", "negative") for one in texts]
    return [_fixed(one) for one in dict.fromkeys(texts)]


def spelled_out(number: str, *, is_ordinal: bool = False) -> str:
    from unicode_rbnf import FormatPurpose

    purpose = FormatPurpose.ORDINAL if is_ordinal else FormatPurpose.CARDINAL
    # The speller drops the fraction of a negative number, so it never sees the sign.
    text = _speller().format_number(number.lstrip("-"), purpose).text.replace("-", " ")
    return f"minus {text}" if number.startswith("-") else text


@cache
def _speller() -> Any:
    from unicode_rbnf import RbnfEngine

    return RbnfEngine.for_language("en")


def _fixed(text: str) -> Form:
    return tuple((word,) for word in text.split())
