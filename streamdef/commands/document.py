"""Read a file or a folder of Home Assistant's sentences, and check the fields before hassil sees them."""

import json
import re
from copy import deepcopy
from dataclasses import dataclass, field
from difflib import get_close_matches
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any, Literal, Self

import yaml
from hassil.intents import IntentData, Intents
from hassil.parser import ParseError
from hassil.util import merge_dict
from home_assistant_intents import get_intent_info, get_intents
from pydantic import BaseModel, ConfigDict, Field, JsonValue, field_validator, model_validator

from streamdef.commands.guards import DATA, MERGE, Keys, lost_guards, walk
from streamdef.common.storage import digest
from streamdef.common.userfiles import read_text, validate
from streamdef.errors import StreamdefError, first_line

MAX_LETTERS, MAX_NODES, MAX_FILES = 2**20, 250_000, 1000
PLAIN_VALUE = re.compile(
    r"(?i:true|false|null)|~|[-+]?(0|[1-9][\d_]*|0[xb]\w+|(0|[1-9][\d_]*)?\.[\d_]*([eE][-+]\d+)?)|"
)
"""The scalars that keep their YAML type.

Anything else is text, though YAML 1.1 would convert on, 7:30 and 010.
"""
SPOKEN = ("sentences", "values", "skip_words", "wake_words", "required_keywords")
MERGED = ("intents", "lists", "expansion_rules", "skip_words")
ENGLISH = re.compile(r"en([-_].*)?", re.IGNORECASE)
TEXT_TAG = yaml.SafeLoader.DEFAULT_SCALAR_TAG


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
    intents: dict[str, _Intent] = {}
    data: list[_Block] = []
    """The blocks that stand in place of `intents` in the sources of the built-in sentences."""
    builtin_sentences: bool = False
    wake_words: list[str] = []
    lists: dict[str, _List] = {}
    expansion_rules: dict[str, str] = {}
    skip_words: list[str] = []

    @model_validator(mode="after")
    def _no_lost_wake_words(self) -> Self:
        """Refuse a misspelled `wake_words`: without them, every command would count."""
        for key in self.model_extra or ():
            if "wake" in key.lower() or get_close_matches(key, ["wake_words"], 1, 0.8):
                raise ValueError(f"`{key}` would be ignored: is it `wake_words`?")
        return self

    @field_validator("language", mode="before")
    @classmethod
    def _english(cls, language: Any) -> Any:
        if not ENGLISH.fullmatch(str(language)):
            raise ValueError("the model hears English only, so this must be en")
        return language


class _Loader(yaml.SafeLoader):
    def construct_object(self, node: yaml.Node, deep: bool = False) -> Any:
        try:
            return super().construct_object(node, deep)
        except (ValueError, KeyError, AttributeError):  # their messages quote the value, which may be a PIN
            raise yaml.MarkedYAMLError(problem="a bad value", problem_mark=node.start_mark) from None


def _document(text: str, path: Path) -> Any:
    loader = _Loader(text)
    if not isinstance(root := loader.get_single_node(), yaml.MappingNode):
        raise StreamdefError(f"{path}: expected `language` and `intents`; a plain list goes with --grammar")
    if _size(root) > MAX_NODES:
        raise StreamdefError(f"{path}: it has over {MAX_NODES:,} items, with those that its aliases repeat")
    nodes = list(walk(root))
    if fault := next((fault for node, parents in nodes for fault in lost_guards(node, parents)), None):
        raise StreamdefError(f"{path}:{fault}")
    for node, parents in nodes:
        if isinstance(node, yaml.MappingNode):
            for key in (key for key, _ in node.value if key.value != MERGE):
                key.tag = TEXT_TAG
        elif isinstance(node, yaml.ScalarNode) and _is_text(node.value, parents):
            is_untagged = node.tag == loader.resolve(yaml.ScalarNode, node.value, (True, False))
            node.tag = TEXT_TAG if is_untagged else node.tag
    return loader.construct_document(root)


def _size(root: yaml.Node) -> int:
    """The number of values once all aliases are expanded, which is found without expanding them."""

    @cache
    def size(node: yaml.Node) -> int:
        if isinstance(node, yaml.MappingNode):
            return 1 + sum(size(key) - 1 + size(value) for key, value in node.value)
        return 1 + sum(map(size, node.value)) if isinstance(node, yaml.SequenceNode) else 1

    return size(root)


def _is_text(typed: str, parents: Keys) -> bool:
    """Whether a value stays as it was typed."""
    if parents[-3:-2] == ("requires_context",) and parents[-1] == "slot":  # as text, `yes` would name a slot
        return False
    is_spoken = (parents[-1] in SPOKEN or parents[-2:] == ("values", "in")) and DATA.isdisjoint(parents[2:])
    return (is_spoken and typed.isalpha()) or not PLAIN_VALUE.fullmatch(typed)


def _is_blank(path: Path) -> bool:
    return all(
        line.strip() in ("", "---") or line.lstrip().startswith("#") for line in read_text(path).splitlines()
    )


def _read_file(path: Path) -> dict[str, Any]:
    if len(text := read_text(path)) > MAX_LETTERS:
        raise StreamdefError(f"{path}: larger than the limit of 1 MB for a command file")
    try:
        checked = validate(_File, _document(text, path), path)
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
    fields = checked.model_dump(by_alias=True, exclude_unset=True)
    if blocks := fields.pop("data", None):
        name = path.resolve().parent.name
        fields["intents"] = {name: {"data": [_from_source(block, name, path.stem) for block in blocks]}}
    return fields


def _from_source(block: dict[str, Any], intent: str, combination: str) -> dict[str, Any]:
    """Complete a block of the built-in sentences' sources, whose folder and file name say what it needs."""
    info = (get_intent_info() or {}).get(intent, {}).get("slot_combinations", {}).get(combination, {})
    more: dict[str, Any] = {"metadata": {"slot_combination": combination}, "requires_context": {}}
    if domains := block.get("name_domains"):
        groups = info.get("name_domain_groups", {})
        more["requires_context"]["domain"] = (
            groups.get(domains, domains) if isinstance(domains, str) else domains
        )
    if info.get("context_area"):
        more["requires_context"]["area"] = {"slot": True}
    if domain := block.get("inferred_domain"):
        more["slots"] = {"domain": domain}
    merge_dict(more, block)
    return more


def _files(folder: Path) -> list[Path]:
    """The sentence files in a folder: those of its English folders, if it is `custom_sentences` itself."""
    roots = [one for one in folder.iterdir() if one.is_dir() and ENGLISH.fullmatch(one.name)] or [folder]
    files = sorted(
        file
        for root in roots
        for file in islice(root.rglob("*"), 10 * MAX_FILES)
        if file.suffix.lower() in (".yaml", ".yml", ".json") and not file.name.startswith(".")
    )
    if not 0 < len(files) <= MAX_FILES:
        raise StreamdefError(f"{folder}: a folder of sentences has 1 to {MAX_FILES:,} YAML files")
    return files


@dataclass(frozen=True)
class Document:
    """The user's own sentences. With no path there are none."""

    path: Path | None = None
    parts: list[dict[str, Any]] = field(default_factory=list)
    is_folder: bool = False

    @classmethod
    def read(cls, path: Path) -> Self:
        if path.is_dir():
            return cls(
                path, [_read_file(file) for file in _files(path) if not _is_blank(file)], is_folder=True
            )
        return cls(path, [_read_file(path)])

    @property
    def checksum(self) -> str:
        return digest([json.dumps(self.parts, default=str), self.is_folder])

    @property
    def wake_words(self) -> list[str]:
        return [phrase for part in self.parts for phrase in part.get("wake_words", ())]

    def intents(self, *, with_builtin: bool) -> Intents:
        """The document merged with the built-in lists and rules, as hassil's `Intents`.

        A folder adds to the built-in lists, as in Home Assistant. A file's own replace them.
        """
        merged = deepcopy(_builtin())
        with_builtin = with_builtin or any(part.get("builtin_sentences") for part in self.parts)
        if not with_builtin:
            merged["intents"] = {}
        if not (with_builtin or self.is_folder):
            merged["skip_words"] = []
        try:
            for part in deepcopy(self.parts):
                for name in () if self.is_folder else part.get("lists", ()):
                    merged["lists"].pop(name, None)
                merge_dict(merged, {key: value for key, value in part.items() if key in MERGED})
            return Intents.from_dict(merged)
        except (ParseError, ValueError, TypeError, AssertionError, AttributeError, RecursionError) as error:
            raise StreamdefError(f"a rule or a list is not valid: {first_line(error)}") from None


@cache
def _builtin() -> dict[str, Any]:
    return {key: value for key, value in (get_intents("en") or {}).items() if key in (*MERGED, "language")}


def is_builtin(intent: str, data: IntentData) -> bool:
    """Whether a block is one of Home Assistant's own, wherever it was read from."""
    return intent in _builtin()["intents"] and "slot_combination" in (data.metadata or ())


def builtin_skip_words() -> list[str]:
    return list(_builtin()["skip_words"])
