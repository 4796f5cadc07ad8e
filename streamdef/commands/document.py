"""Read a file of Home Assistant's sentences, and check its fields before hassil sees them."""

import re
from difflib import get_close_matches
from pathlib import Path
from typing import Any, Literal, Self

import yaml
from hassil.intents import Intents
from hassil.parse_expression import parse_sentence
from hassil.parser import ParseError
from pydantic import BaseModel, ConfigDict, Field, JsonValue, field_validator, model_validator

from streamdef.commands.guards import lost_guards
from streamdef.common.userfiles import read_text, validate
from streamdef.errors import StreamdefError, first_line

MAX_LETTERS, MAX_NODES = 2**20, 100_000


class _Fields(BaseModel):
    model_config = ConfigDict(extra="allow", coerce_numbers_to_str=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _is_mapping(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            names = (field.alias or name for name, field in cls.model_fields.items())
            raise ValueError(f"expected keys here, such as `{next(names)}:`")
        return given


class _Metadata(_Fields):
    confirm: bool = False


class _Value(_Fields):
    spoken: str = Field(alias="in")
    out: JsonValue = None
    context: dict[str, JsonValue] | None = None


class _Range(_Fields):
    start: int = Field(alias="from")
    to: int
    multiplier: float | None = None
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

    @model_validator(mode="after")
    def _no_misspelled_keys(self) -> Self:
        for key in self.model_extra or ():
            if meant := get_close_matches(key, type(self).model_fields, 1, 0.85):
                raise ValueError(f"`{key}` would be ignored: is it `{meant[0]}`?")
        return self


class _Intent(_Fields):
    data: list[_Block] = Field(min_length=1)


class _File(_Fields):
    language: str
    version: Literal[1, "1"] = 1
    intents: dict[str, _Intent] = Field(min_length=1)
    lists: dict[str, _List] = {}
    expansion_rules: dict[str, str] = {}
    skip_words: list[str] = []

    @field_validator("language", mode="before")
    @classmethod
    def _english(cls, language: Any) -> Any:
        if not re.fullmatch(r"en([-_].*)?", str(language).lower()):
            raise ValueError("the model hears English only, so this must be en")
        return language


class _Loader(yaml.SafeLoader):
    def construct_object(self, node: yaml.Node, deep: bool = False) -> Any:
        try:
            return super().construct_object(node, deep)
        except (ValueError, KeyError, AttributeError):  # their messages quote the value, which may be a PIN
            raise yaml.MarkedYAMLError(problem="a bad value", problem_mark=node.start_mark) from None


def read_intents(path: Path) -> Intents:
    if len(text := read_text(path)) > MAX_LETTERS:
        raise StreamdefError(f"{path}: larger than the limit of 1 MB for a command file")
    try:
        if not isinstance(root := yaml.compose(text, yaml.SafeLoader), yaml.MappingNode):
            raise StreamdefError(
                f"{path}: expected `language` and `intents`; a plain list goes with --grammar"
            )
        for count, fault in enumerate(lost_guards(root)):
            if fault or count > MAX_NODES:  # aliases can make a small file endless
                raise StreamdefError(f"{path}:{fault or f' it has over {MAX_NODES:,} items'}")
        checked = validate(_File, yaml.load(text, _Loader), path)
    except yaml.MarkedYAMLError as error:  # its full text quotes the line, which may hold a PIN
        line = f":{error.problem_mark.line + 1}" if error.problem_mark else ""
        problem = re.sub(r"'[^']*\d[^']*'", "there", error.problem or "")
        if "!secret" in problem:
            problem = "!secret is not supported: write the hash of a PIN itself"
        elif "<block end>" in problem:
            problem = "check the indentation, and put a sentence that begins with [ or { in quotes"
        raise StreamdefError(f"{path}{line}: not valid YAML: {problem}") from None
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise StreamdefError(f"{path}: not valid YAML: {first_line(error)}") from None
    try:
        intents = Intents.from_dict(checked.model_dump(by_alias=True, exclude_unset=True))
    except (ParseError, ValueError, TypeError, AssertionError, AttributeError, RecursionError) as error:
        raise StreamdefError(f"{path}: a template or a list is not valid: {first_line(error)}") from None
    for name, intent in intents.intents.items():
        for sentence in (text for data in intent.data for text in data.sentence_texts):
            try:
                parse_sentence(sentence)
            except (ParseError, ValueError, AssertionError, RecursionError):
                raise StreamdefError(
                    f'{path}: {name}: "{sentence[:80]}" is not valid: check its brackets'
                ) from None
    return intents
