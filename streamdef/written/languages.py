"""The languages that the second reader knows, and their scripts."""

import unicodedata
from functools import cache
from typing import Any

from streamdef.errors import StreamdefError

ENGLISH, AUTO = "en", "auto"
_LATIN = "cs da de en es et fi fr hr hu it lt lv mt nl pl pt ro sk sl sv"
SCRIPTS = (
    dict.fromkeys(_LATIN.split(), "LATIN") | dict.fromkeys(("bg", "ru", "uk"), "CYRILLIC") | {"el": "GREEK"}
)
"""By ISO 639-1 code, with the names that Unicode uses."""


def checked_language(given: object) -> str:
    """A locale, such as de_DE or pt-BR, stands for its language."""
    code = str(given).strip().lower().replace("_", "-").partition("-")[0]
    if code != AUTO and code not in SCRIPTS:
        raise StreamdefError(f"language: {given!r} is not auto, or one of {', '.join(sorted(SCRIPTS))}")
    return code


def can_write(language: str, text: str) -> bool:
    """English is also kept from accents, and so from its neighbours' words."""
    letters = [sign for sign in text if sign.isalpha()]
    if language == ENGLISH:
        return all(sign.isascii() for sign in letters) and not {*text} & {*"¿¡"}
    return language == AUTO or all(
        unicodedata.name(sign, "").startswith(SCRIPTS[language]) for sign in letters
    )


def identify(text: str) -> str:
    """The reader does not say which language it has heard, so that is told from what it wrote."""
    return _identifier().classify(text)[0]


@cache
def _identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    identifier = LanguageIdentifier.from_model_file(MODEL_FILE)
    identifier.set_languages(list(SCRIPTS))
    return identifier
