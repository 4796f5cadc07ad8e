"""The languages that the second reader knows, their scripts, and how a text tells which it is in."""

import unicodedata
from collections.abc import Sequence
from functools import cache
from typing import Any

from streamdef.errors import StreamdefError

ENGLISH, AUTO = "en", "auto"
NAMES = dict(
    pair.split(":")
    for pair in (  # noqa: SIM905
        "bg:Bulgarian cs:Czech da:Danish de:German el:Greek en:English es:Spanish et:Estonian fi:Finnish "
        "fr:French hr:Croatian hu:Hungarian it:Italian lt:Lithuanian lv:Latvian mt:Maltese nl:Dutch "
        "pl:Polish pt:Portuguese ro:Romanian ru:Russian sk:Slovak sl:Slovenian sv:Swedish uk:Ukrainian"
    ).split()
)
"""The names of the languages, by ISO 639-1 code."""
SCRIPTS = dict.fromkeys(NAMES, "LATIN") | dict.fromkeys(("bg", "ru", "uk"), "CYRILLIC") | {"el": "GREEK"}
"""Each language's script, by the name that Unicode uses."""

Languages = tuple[str, ...]
ALL: Languages = tuple(NAMES)


def checked_language(given: object) -> str | None:
    """The option as `auto`, or as codes with commas. A name, or a locale such as pt-BR, is taken too."""
    if given is None:
        return None
    codes = {name.lower(): code for code, name in NAMES.items()}
    parts = [part.strip().lower().replace("_", "-").partition("-")[0] for part in str(given).split(",")]
    chosen = dict.fromkeys(codes.get(part, part) for part in parts)
    if [*chosen] != [AUTO] and not chosen.keys() <= NAMES.keys():
        raise StreamdefError(f"language: {given!r} is not auto, or one of {', '.join(NAMES)}")
    return ",".join(chosen)


def can_write(languages: Languages, text: str) -> bool:
    """Whether the text is in these languages' alphabets. English by itself allows no accents."""
    letters = [sign for sign in text if sign.isalpha()]
    if languages == (ENGLISH,):
        return all(sign.isascii() for sign in letters) and not {*text} & {*"¿¡"}
    scripts = tuple({SCRIPTS[code] for code in languages})
    return languages == ALL or all(unicodedata.name(sign, "").startswith(scripts) for sign in letters)


def identify(text: str, among: Sequence[str] = ALL) -> str:
    """The language of a text. The reader does not say which it has heard."""
    return (
        among[0] if len(among) == 1 else next(code for code, _ in _identifier().rank(text) if code in among)
    )


@cache
def _identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    identifier = LanguageIdentifier.from_model_file(MODEL_FILE)
    identifier.set_languages(list(NAMES))
    return identifier
