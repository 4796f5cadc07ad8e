"""What a client may choose for its own stream: nothing that weakens the server's, and no file."""

from collections.abc import Iterable, Mapping
from http import HTTPStatus
from typing import Any, NoReturn

from pydantic import create_model

from streamdef.common.userfiles import validate
from streamdef.decoding.hotwords import MAX_HOTWORDS
from streamdef.decoding.phrases import wordings
from streamdef.options import INTERPRETED, Options
from streamdef.serve.refusal import Refusal, clients_fault
from streamdef.settings import ByClient, Fields
from streamdef.written.languages import ALL, AUTO, ENGLISH, checked_language

MOST_LETTERS, LETTERS_IN_DIGIT = 12_000, 10
"""The most letters in a client's phrases, and how many a digit counts as.

Their graph is built while other streams wait, and a number can be said in many ways.
"""

CLIENT_FIELDS: dict[str, Any] = {
    name: (mark.type | None, None)
    for name, field in Options.model_fields.items()
    for mark in field.metadata
    if isinstance(mark, ByClient)
}
SERVERS_OWN = {*Options.model_fields, "grammar", "config"} - CLIENT_FIELDS.keys()
Wanted = create_model("Wanted", __base__=Fields, **CLIENT_FIELDS)


class Permissions:
    def __init__(self, own: Options, language: str | None) -> None:
        """Other languages have coarser checks, so a server that acts keeps its own unless it is told."""
        self._own = own
        is_free = own.language == AUTO or (language is None and not own.acts)
        self.languages = [*ALL] if is_free and own.is_free_text else (own.language or ENGLISH).split(",")

    def granted(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """Check a client's options, and give the changes to make to the server's."""
        if forbidden := SERVERS_OWN & given.keys():
            _forbid(min(forbidden), "only the server sets this")
        with clients_fault():
            # Strictly, because a string in the place of a list would be the name of a file.
            changes = validate(Wanted, given, is_strict=True).model_dump(exclude_unset=True)
            self._check(changes)
        if changes.get("language", "") is None:
            changes["language"] = self._own.language
        if "hotwords" in changes and self._own.hotwords:  # the first of two that sound the same counts
            changes["hotwords"] = [*self._own.hotwords.lines, *(changes["hotwords"] or ())][:MAX_HOTWORDS]
        return changes

    def _check(self, changes: Mapping[str, Any]) -> None:
        own = self._own
        for name, is_on in {"withhold": own.acts, "strict": own.strict}.items():
            if is_on and changes.get(name) is False:
                _forbid(name, "the server has it on, and a client cannot turn it off")
        if not own.is_free_text and (names := changes.keys() & INTERPRETED.keys()):
            _forbid(min(names), "the server has chosen what it listens for")
        if phrases := changes.get("phrases"):
            _limit(phrases)  # first as they are sent, since checking and expanding them is work too
            _limit(wordings(validate(Options, {"phrases": phrases}).phrases or ()))
        hotwords = "".join(changes.get("hotwords") or ())
        if "[" in hotwords or "]" in hotwords:
            raise Refusal("hotwords: square brackets are kept for the marks of verdicts", param="hotwords")
        if own.acts and "=" in hotwords:
            _forbid("hotwords", "this server gives only checked words, and `=` would write others for them")
        if "language" in changes:
            wanted = checked_language(changes["language"]) or own.language or ENGLISH
            if not {*(ALL if wanted == AUTO else wanted.split(","))} <= {*self.languages}:
                only = ", ".join(self.languages)
                _forbid("language", f"this server reads only {only}; --language auto would free it")


def _limit(phrases: Iterable[str]) -> None:
    letters = "".join(phrases)
    if len(letters) + (LETTERS_IN_DIGIT - 1) * sum(map(str.isdigit, letters)) > MOST_LETTERS:
        raise Refusal(f"phrases: past the limit of {MOST_LETTERS} letters in all", param="phrases")


def _forbid(name: str, cause: str) -> NoReturn:
    raise Refusal(f"{name}: {cause}", "forbidden_option", HTTPStatus.FORBIDDEN, name)
