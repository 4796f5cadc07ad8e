"""Read a file of Home Assistant's sentences, and refuse what would silently lose a `confirm`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal

import yaml
from hassil.intents import Intents
from hassil.parser import ParseError
from pydantic import BaseModel, ConfigDict, Field, JsonValue, field_validator
from rapidfuzz.distance import OSA

from streamdef.common.userfiles import read_text, validate
from streamdef.errors import StreamdefError, first_line

MAX_LETTERS, MAX_NODES = 2**20, 100_000
GUARDS = ("confirm", "pin")
WHERE = "`confirm` or `pin` goes in a `metadata` that stands beside `sentences`"


class _Fields(BaseModel):
    model_config = ConfigDict(extra="allow", coerce_numbers_to_str=True, allow_inf_nan=False)


class _Metadata(_Fields):
    confirm: bool = False


class _Value(_Fields):
    spoken: str = Field(alias="in")
    out: JsonValue = None
    context: dict[str, JsonValue] | None = None


class _Range(_Fields):
    start: int = Field(alias="from", ge=-(10**9))
    to: int = Field(le=10**9)
    step: int = Field(default=1, ge=1)


class _List(_Fields):
    values: list[str | _Value] = []
    range: _Range | None = None

    @field_validator("values", mode="before")
    @classmethod
    def _no_booleans(cls, values: Any) -> Any:
        for value in values if isinstance(values, list) else ():
            if isinstance(value.get("in") if isinstance(value, dict) else value, bool):
                raise ValueError('YAML reads a bare on, off, yes or no as true or false: write "on"')
        return values


class _Block(_Fields):
    sentences: list[str] = Field(min_length=1)
    slots: dict[str, JsonValue] = {}
    metadata: _Metadata | None = None
    lists: dict[str, _List] = {}
    expansion_rules: dict[str, str] = {}
    requires_context: dict[str, JsonValue] = {}
    excludes_context: dict[str, JsonValue] = {}


class _Intent(_Fields):
    data: list[_Block] = Field(min_length=1)


class _File(_Fields):
    language: str = Field(pattern=r"^(?i)en([-_].*)?$")
    version: Literal[1, "1"] = 1
    intents: dict[str, _Intent] = Field(min_length=1)
    lists: dict[str, _List] = {}
    expansion_rules: dict[str, str] = {}
    skip_words: list[str] = []

    @field_validator("language", mode="before")
    @classmethod
    def _english(cls, language: Any) -> Any:
        if not str(language).lower().startswith("en"):
            raise ValueError("the model hears English only, so this must be en")
        return language


def read_intents(path: Path) -> Intents:
    if len(text := read_text(path)) > MAX_LETTERS:
        raise StreamdefError(f"{path}: larger than the limit of 1 MB for a command file")
    try:
        if not isinstance(root := yaml.compose(text, yaml.SafeLoader), yaml.MappingNode):
            raise StreamdefError(
                f"{path}: expected `language` and `intents`; a plain list goes with --grammar"
            )
        for count, fault in enumerate(_faults(root, ())):
            if fault or count > MAX_NODES:  # aliases can make a small file endless
                raise StreamdefError(f"{path}:{fault or f' it has over {MAX_NODES:,} items'}")
        checked = validate(_File, yaml.safe_load(text), path)
    except yaml.MarkedYAMLError as error:  # its full text quotes the line, which may hold a PIN
        line = f":{error.problem_mark.line + 1}" if error.problem_mark else ""
        raise StreamdefError(f"{path}{line}: not valid YAML: {error.problem}") from None
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise StreamdefError(f"{path}: not valid YAML: {first_line(error)}") from None
    try:
        intents = Intents.from_dict(checked.model_dump(by_alias=True, exclude_unset=True))
        for intent in intents.intents.values():
            for data in intent.data:
                _ = data.sentences  # hassil parses them at their first use
    except (ParseError, ValueError, TypeError, AssertionError, AttributeError, RecursionError) as error:
        raise StreamdefError(f"{path}: a template or a list is not valid: {first_line(error)}") from None
    return intents


def _faults(node: yaml.Node, parents: tuple[str, ...]) -> Iterator[str | None]:
    """One item for each node: None, or what is wrong with it, after its line."""
    yield None
    if isinstance(node, yaml.SequenceNode):
        for item in node.value:
            yield from _faults(item, parents)
    elif isinstance(node, yaml.MappingNode):
        seen = set()
        for key, value in node.value:
            name, line = str(key.value), key.start_mark.line + 1
            if name in seen:
                yield f"{line}: `{name}` stands twice, and the second would replace the first"
            elif _is_misplaced_guard(name, parents):
                yield f"{line}: `{name}` would be ignored: {WHERE}"
            seen.add(name)
            yield from _faults(value, parents if name == "<<" else (*parents, name))


def _is_misplaced_guard(name: str, parents: tuple[str, ...]) -> bool:
    if parents[:1] != ("intents",):
        return not parents and name.lower() in GUARDS
    inside = parents[2:]
    if len(parents) == 1 or inside not in ((), ("data",), ("metadata",), ("data", "metadata")):
        # Under a misspelled `metadata`. Lists, rules and slots may have any name.
        is_named_by_user = len(parents) == 1 or {"lists", "expansion_rules", "slots"} & set(inside)
        return name in GUARDS and not is_named_by_user
    lower = name.lower()
    is_like_one = "confirm" in lower or OSA.distance(lower, "confirm") <= 2 or "pin" in lower.split("_")
    return is_like_one and not (name in GUARDS and inside == ("data", "metadata"))
