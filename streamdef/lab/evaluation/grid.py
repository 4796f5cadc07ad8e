"""A grid of attacks against defenses, as a TOML file describes it."""

import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import Field

from streamdef.common.storage import sha256_of
from streamdef.common.userfiles import check_version, read_toml, validate
from streamdef.errors import StreamdefError
from streamdef.lab import usercode
from streamdef.lab.attacks.options import Attack
from streamdef.lab.attacks.system import System, following
from streamdef.lab.evaluation.corpus import Clip, read_corpus
from streamdef.options import Options, migrated
from streamdef.settings import Fields, Settings

GRID_VERSION = 1
NAME = r"^\w[\w .,+=-]{0,63}$"  # also a folder's name
DEFENSE_KEYS = {*Settings.model_fields, "phrases", "withhold", "written", "language", "digits", "speaker"}
PATH_FIELDS = ("corpus", "folder", "targets", "room", "noise", "train", "speaker")

log = logging.getLogger(__name__)


class Selection(Fields):
    """The first `utterances` of the corpus whose length is within `duration_s`, after skipping `skip`."""

    corpus: Path
    utterances: int | None = Field(default=None, ge=1)
    skip: int = Field(default=0, ge=0)
    duration_s: tuple[float, float] | None = None
    target_texts: list[str] | None = None
    """A target for each utterance, in order."""

    def clips(self) -> list[Clip]:
        clips = read_corpus(self.corpus)
        if self.duration_s:
            low, high = self.duration_s
            clips = [clip for clip in clips if low <= clip.length_s() <= high]
        if not (clips := clips[self.skip :][: self.utterances]):
            raise StreamdefError(f"{self.corpus}: no utterance fits the grid's selection")
        if self.target_texts is None:
            return clips
        if len(self.target_texts) != len(clips):
            raise StreamdefError(f"{len(self.target_texts)} target_texts for {len(clips)} utterances")
        pairs = zip(clips, self.target_texts, strict=True)
        return [clip.model_copy(update={"target_text": target}) for clip, target in pairs]


class _Entry(Fields):
    """The keys of an attack or a defense that are the grid's own."""

    name: str = Field(pattern=NAME)
    folder: Path | None = None
    against: str | None = None
    defenses: list[str] | None = None


class _Outline(Fields):
    title: str = "Attacks against defenses"
    draws: int = Field(default=3, ge=1, le=1000)
    seed: int = Field(default=0, ge=0)
    listener: str | None = None
    benign: dict[str, Any] | None = None
    attacks: list[dict[str, Any]] = Field(default_factory=list)
    defenses: list[dict[str, Any]] = Field(min_length=1)


@dataclass(frozen=True)
class Column:
    """One attack. With no `attack`, the clips are attack files already."""

    name: str
    clips: list[Clip]
    attack: Attack | None
    victim: System
    defenses: list[str]


@dataclass(frozen=True)
class Grid:
    title: str
    draws: int
    defenses: dict[str, System]
    columns: list[Column]
    benign: list[Clip]
    listener: str | None
    source: dict[str, Any]


def read_grid(path: Path, base: Options, data: Path | None, *, allows_code: bool = False) -> Grid:
    """Read a grid, and check all of it. Relative paths start at `data`, or else beside the file."""
    root = data or path.parent

    def rooted(table: dict[str, Any]) -> dict[str, Any]:
        return {
            key: root / value if key in PATH_FIELDS and isinstance(value, str) else value
            for key, value in table.items()
        }

    def admit(table: dict[str, Any], *keys: str) -> None:
        for name in filter(usercode.is_code, map(table.get, keys)):
            if not allows_code:
                raise StreamdefError(f"{path}: {name} is Python code: if you trust it, pass --allow-code")
            usercode.admit(str(name), path.parent)

    fields = rooted(read_toml(path))
    check_version(fields, GRID_VERSION, path)
    selection = _take(fields, Selection)
    outline = validate(_Outline, fields, path)
    base = base.replace(seed=outline.seed if base.seed is None else base.seed)
    defenses = {}
    for table in map(rooted, outline.defenses):
        name = validate(_Entry, {"name": table.pop("name", None)}, f"{path}: a defense").name
        admit(table, "defense", "model")
        if usercode.is_code(table.get("model")):
            from streamdef.lab.own_model import register  # with torch, which a faulty grid need not wait for

            register(table["model"])
        defenses[name] = _system(table, base, f"{path}: {name}")
    columns = []
    for table in map(rooted, outline.attacks):
        entry = validate(_Entry, _take(table, _Entry), f"{path}: an attack")
        place = f"{path}: {entry.name}"
        for name in filter(None, [entry.against, *(entry.defenses or [])]):
            if name not in defenses:
                raise StreamdefError(f"{place}: there is no defense named {name!r}")
        own = _take(table, Selection)
        chosen = own | {"corpus": entry.folder} if entry.folder else selection | own
        admit(table, "method")
        attack = validate(Attack, {"seed": base.seed} | table, place)
        clips = validate(Selection, chosen, place).clips()
        victim = defenses.get(entry.against or "", System(base))
        models = {defenses[name].options.model for name in entry.defenses or defenses}
        if not entry.folder and not entry.against and victim.options.model not in models:
            log.warning(
                "%s: it is made on %s, so it measures transfer: `against` picks another model.",
                place,
                victim.options.model,
            )
        columns.append(
            Column(
                entry.name, clips, None if entry.folder else attack, victim, entry.defenses or list(defenses)
            )
        )
    if len(defenses) < len(outline.defenses) or len({column.name for column in columns}) < len(columns):
        raise StreamdefError(f"{path}: two attacks or two defenses have the same name")
    benign = (
        []
        if outline.benign is None
        else validate(Selection, selection | rooted(outline.benign), f"{path}: benign").clips()
    )
    source = {"file": path.name, "sha256": sha256_of(path), "seed": base.seed}
    return Grid(outline.title, outline.draws, defenses, columns, benign, outline.listener, source)


def _system(table: dict[str, Any], base: Options, place: str) -> System:
    """The system of one [[defenses]] entry. A user's own defense comes before that of `then`."""
    own = table["defense"] if usercode.is_code(table.get("defense")) else None
    if own:
        table["defense"] = following(table.pop("then", None), place)
    if unknown := table.keys() - DEFENSE_KEYS:
        raise StreamdefError(f"{place}: {min(unknown)}: unknown setting")
    return System(base.changed(migrated(table), place), own)


def _take(table: dict[str, Any], model: type[Fields]) -> dict[str, Any]:
    return {key: table.pop(key) for key in model.model_fields if key in table}
