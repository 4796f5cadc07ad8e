"""Read and check a user's phrases, and list the wordings that each stands for."""

import re
from collections.abc import Iterable
from pathlib import Path

from streamdef.common.userfiles import LIST_MARKS, read_items
from streamdef.decoding.signs import CURRENCIES, tokens, unsayable
from streamdef.decoding.spoken import SIGNS
from streamdef.decoding.stakes import are_opposites
from streamdef.errors import StreamdefError

MAX_PHRASES, MAX_PHRASE_LETTERS = 5000, 200
MAX_WORDINGS = 64
"""The most wordings that one phrase with choices in brackets may have."""

_OPERATORS = {r"(?<=\d) ?\* ?(?=\d)": " times ", r"\*(?=\d)": " star ", r"(?<=\d) ?= ?(?=\d)": " equals "}
_INNERMOST_GROUP = re.compile(r"\[[^][()]*\]|\([^][()]*\)")
_OPTIONAL_SIGNS = re.compile(rf"[{''.join([*SIGNS, *CURRENCIES])}]|(?<=\d{{3}})\.(?=\d{{3}})")
_AMBIGUOUS = {
    r"[{}<>]": "lists and rules need --commands; here, write the choices as (a|b)",
    r"[][]": "check its brackets",
    r"\|": "put the choices in brackets, as in lights (on|off)",
    r"[*=]": "write that sign as a word, or leave it out",
}


def read_phrases(path: Path) -> list[str]:
    """The phrases of a file that has one on each line."""
    phrases, count = [], 0
    for place, line in read_items(path):
        try:
            phrases.append(check_phrase(line))
        except ValueError as error:
            raise StreamdefError(f"{place}: {error}") from None
        if (count := count + len(_expanded(phrases[-1]))) > MAX_PHRASES:
            raise StreamdefError(f"{place}: a grammar needs 1 to {MAX_PHRASES} phrases, and this has more")
    if not phrases:
        raise StreamdefError(f"{path}: a grammar needs 1 to {MAX_PHRASES} phrases, and this has none")
    return phrases


def check_phrase(text: str) -> str:
    """The phrase, without the bullet or number of a list. Raises ValueError if its sound is not clear."""
    if len(text) > MAX_PHRASE_LETTERS:
        raise ValueError(f"a phrase may have at most {MAX_PHRASE_LETTERS} letters")
    phrase = LIST_MARKS.sub("", text)
    if len(texts := _expanded(phrase)) > MAX_WORDINGS:
        raise ValueError(f"{phrase!r} has over {MAX_WORDINGS} wordings: split it, or use --commands")
    for one in texts:
        if not any(map(str.isalnum, one)):
            raise ValueError(f"{phrase!r} cannot be said: a phrase needs a word that is not optional")
        if word := unsayable(one):
            fix = "put a comment on a line of its own, or " if word.startswith("#") else ""
            raise ValueError(f"{phrase!r} cannot be said: {fix}write {word!r} in English words")
        for sign, fix in _AMBIGUOUS.items():
            if re.search(sign, one):
                raise ValueError(f"{phrase!r} is ambiguous: {fix}")
    return phrase


def migrated_phrase(stored: str) -> str:
    """Migrate a phrase of a version 1 config by dropping its ambiguous signs, which were not said there."""
    try:
        check_phrase(stored)
    except ValueError:
        return re.sub(r"[][{}()<>|*#=,:/$€£¥]", " ", stored)
    return stored


def wordings(phrases: Iterable[str]) -> list[str]:
    """The texts that phrases stand for: each of their choices, and each again with its signs unsaid.

    Signs may go unsaid as in "volume 50%" and "555.1234", but not the minus or the point of a number.
    """
    texts = [text for phrase in phrases for text in _expanded(phrase)]
    return list(dict.fromkeys([*texts, *filter(tokens, (_OPTIONAL_SIGNS.sub(" ", text) for text in texts))]))


def _expanded(phrase: str) -> list[str]:
    """A text for each choice in "(on|off)", "on/off", "[please]" and "light(s)". Stops past MAX_WORDINGS."""
    for sign, word in _OPERATORS.items():
        phrase = re.sub(sign, word, phrase)
    texts = [re.sub(r"([^\W\d]+) ?/ ?([^\W\d]+)", _as_choice, phrase)]
    while len(texts) <= MAX_WORDINGS and any(map(_INNERMOST_GROUP.search, texts)):
        texts = list(dict.fromkeys(one for text in texts for one in _with_each_choice(text)))
    return texts


def _as_choice(pair: re.Match[str]) -> str:
    return f"({pair[1]}|{pair[2]})" if are_opposites(pair[1].lower(), pair[2].lower()) else pair[0]


def _with_each_choice(text: str) -> list[str]:
    if not (group := _INNERMOST_GROUP.search(text)):
        return [text]
    before, choices, after = text[: group.start()], group[0][1:-1].split("|"), text[group.end() :]
    if group[0].startswith("[") or (len(choices) == 1 and before[-1:].isalpha() and choices[0].isalpha()):
        choices.append("")
    elif len(choices) == 1:  # an aside, or an area code
        choices = [f" {choices[0]} "]
    return [before + choice + after for choice in choices]
