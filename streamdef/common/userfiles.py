"""Read the text files that users hand us, and check their fields."""

import json
import re
import tomllib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from streamdef.errors import StreamdefError

MAX_BYTES = 256 * 2**20
_BULLET = r"[-*+>\u2013\u2014]\s|[•·◦▪●‣]|\[[ xX]\]\s"
_NUMBER = r"[1-9]\d?\.\s|\(?\d{1,4}[.)]\s+(?=[^\d\s])"  # not the start of "(555) 1212"
LIST_MARKS = re.compile(rf"^(?:\s*(?:{_BULLET}|{_NUMBER}))+\s*")
"""The bullets, check boxes and numbers at the start of a list's item."""
_QUOTED = re.compile(r"""(\*+|["'`“„\u2018«])((?:(?!\1).|\b'\b)+)(?:\1|[”“\u2019»])""")

Model = TypeVar("Model", bound=BaseModel)


def read_text(path: Path) -> str:
    from bs4 import UnicodeDammit  # most runs read no text file

    try:
        if path.stat().st_size > MAX_BYTES:
            raise StreamdefError(f"{path}: larger than the limit of {MAX_BYTES >> 20} MB for a text file")
        data = path.read_bytes()
    except OSError as error:
        raise StreamdefError(f"{path}: {error.strerror}") from error
    # A byte order mark decides. Without one, valid UTF-8 is UTF-8, and the rest is what Windows writes.
    text = UnicodeDammit(data, user_encodings=["utf-8", "cp1252"]).unicode_markup if data else ""
    if text is None or "\0" in text:
        raise StreamdefError(f"{path}: not a text file, or UTF-16 without its byte order mark")
    return text


def read_lines(path: Path) -> Iterator[tuple[str, str]]:
    """Each line that is not blank, after its place ("file:line") for messages."""
    for number, line in enumerate(read_text(path).splitlines(), 1):
        if line.strip():
            yield f"{path}:{number}", line.strip()


def read_items(path: Path) -> Iterator[tuple[str, str]]:
    """Each item of a list that has one on each line, after its place. A line that begins with # is a comment.

    The list may be pasted from a document or from code, so bullets, numbering, quotes and commas go.
    """
    lines = ((place, line) for place, line in read_lines(path) if not line.startswith("#"))
    for count, (place, line) in enumerate(lines, 1):
        # "2001: A Space Odyssey" keeps its number, unless that is also its place in the list.
        numbering = rf"^\(?{count}(?:[.):,;]\s+|[.):,;](?=\D)|\t\s*|\s[-\u2013\u2014]\s+)"
        item, is_numbered = re.subn(numbering, "", line)
        yield place, unquoted(item if is_numbered else LIST_MARKS.sub("", item))


def unquoted(text: str) -> str:
    """The text without the quotes or the emphasis around it, and without a comma after it."""
    text = text.rstrip(",; \t").strip()
    return quoted[2].strip() if (quoted := _QUOTED.fullmatch(text)) else text


def read_json_lines(path: Path) -> Iterator[tuple[str, dict[str, Any]]]:
    for place, line in read_lines(path):
        try:
            row = json.loads(line)
        except ValueError:
            row = None
        if not isinstance(row, dict):
            raise StreamdefError(f"{place}: expected one JSON object on each line")
        yield place, row


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise StreamdefError(f"{path}: not valid TOML: {error}") from error


def check_version(fields: dict[str, Any], newest: int, place: object) -> None:
    """Take `version` out of a stored format's fields. A file without one is of version 1."""
    version = fields.pop("version", 1)
    known = range(1, newest + 1)
    if version not in known and version not in map(str, known):
        raise StreamdefError(f"{place}: format version {version!r}, but this streamdef reads up to {newest}")


def validate(
    model: type[Model], fields: Mapping[str, Any], place: object = None, *, is_strict: bool = False
) -> Model:
    try:
        return model.model_validate(fields, strict=is_strict)
    except ValidationError as error:
        fault = error.errors()[0]
        cause = "unknown setting" if fault["type"] == "extra_forbidden" else fault["msg"]
        parts = [place, ".".join(map(str, fault["loc"])), cause.removeprefix("Value error, ")]
        raise StreamdefError(": ".join(str(part) for part in parts if part)) from None
