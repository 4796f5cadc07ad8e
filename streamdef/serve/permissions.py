"""What a client may choose for its own stream: nothing that weakens the server's, and no file."""

from collections.abc import Mapping
from http import HTTPStatus
from typing import Any, NoReturn

from pydantic import ConfigDict, Field

from streamdef.common.userfiles import validate
from streamdef.decoding.hotwords import MAX_HOTWORDS
from streamdef.errors import StreamdefError
from streamdef.serve.refusal import Refusal
from streamdef.settings import Options, Settings
from streamdef.verdict.options import Choices, StreamOptions
from streamdef.written.languages import AUTO, SCRIPTS, checked_language

MOST_PHRASES, MOST_LETTERS, LETTERS_IN_DIGIT = 500, 12_000, 10
"""Their graph is built while other streams wait, and a number can be said in many ways."""


class DigitsWanted(Options):
    model_config = ConfigDict(strict=True)

    length: int | None = None
    luhn: bool = False


class Wanted(Options):
    """Strict, because a string in the place of a list would be the name of a file."""

    model_config = ConfigDict(strict=True)

    phrases: list[str] | None = Field(None, max_length=MOST_PHRASES)
    digits: bool | DigitsWanted | None = None
    hotwords: list[str] | None = Field(None, max_length=MAX_HOTWORDS)
    language: str | None = Field(None, max_length=20)
    withhold: bool | None = None
    strict: bool | None = None
    speaks_codes: bool | None = None
    written: bool | None = None
    spoken_punctuation: bool | None = None


SERVERS_OWN = ({*Settings.model_fields} | {*StreamOptions.__annotations__} | {"config"}) - {
    *Wanted.model_fields
}


class Permissions:
    def __init__(self, own: Choices, language: str | None) -> None:
        """Other languages have coarser checks, so a server that withholds keeps its own unless it is told."""
        self._own = own
        is_free = own.language == AUTO or (language is None and not own.withholds)
        is_fixed = not (is_free and own.is_free_text)
        self.languages = [own.language] if is_fixed else sorted(SCRIPTS)

    def granted(self, given: Mapping[str, Any]) -> StreamOptions:
        if forbidden := SERVERS_OWN & given.keys():
            _forbid(min(forbidden), "only the server sets this")
        try:
            wanted = validate(Wanted, given)
            options: Any = {name: getattr(wanted, name) for name in wanted.model_fields_set}
            self._check(options)
            if isinstance(wanted.digits, DigitsWanted):
                from streamdef.digits.options import Digits

                options["digits"] = Digits(wanted.digits.length, wanted.digits.luhn)
        except Refusal:
            raise
        except StreamdefError as error:
            raise Refusal(str(error)) from None
        if "hotwords" in options and self._own.hotwords:  # the first of two that sound the same counts
            options["hotwords"] = [*self._own.hotwords.lines, *(wanted.hotwords or ())][:MAX_HOTWORDS]
        return options

    def _check(self, options: Mapping[str, Any]) -> None:
        own = self._own
        for name, is_on in {
            "withhold": own.withholds,
            "strict": own.strict,
            "speaks_codes": own.speaks_codes,
        }.items():
            if is_on and options.get(name) is False:
                _forbid(name, "the server has it on, and a client cannot turn it off")
        if not own.is_free_text and (names := options.keys() & {"phrases", "digits"}):
            _forbid(min(names), "the server has chosen what it listens for")
        phrases = "".join(options.get("phrases") or ())
        if len(phrases) + (LETTERS_IN_DIGIT - 1) * sum(map(str.isdigit, phrases)) > MOST_LETTERS:
            raise Refusal(f"phrases: past the limit of {MOST_LETTERS} letters in all", param="phrases")
        hotwords = "".join(options.get("hotwords") or ())
        if "[" in hotwords or "]" in hotwords:
            raise Refusal("hotwords: square brackets are kept for the marks of verdicts", param="hotwords")
        if own.withholds and "=" in hotwords:
            _forbid("hotwords", "this server gives only checked words, and `=` would write others for them")
        if options.get("language") is not None:
            language = checked_language(options["language"])
            if len(self.languages) == 1 and language != own.language:
                _forbid("language", f"this server reads only {own.language}; --language auto would free it")


def _forbid(name: str, cause: str) -> NoReturn:
    raise Refusal(f"{name}: {cause}", "forbidden_option", HTTPStatus.FORBIDDEN, name)
