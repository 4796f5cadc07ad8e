"""Flags: those that derive from `Options`, and the others that several commands share."""

import inspect
from collections.abc import Callable
from enum import StrEnum
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from streamdef.errors import StreamdefError
from streamdef.options import Options, load_options
from streamdef.settings import DEFAULT_MODEL, Flag

HARDWARE = ("device", "threads")
READING = ("defense", "false_alarm_rate", "chunk_s", "seed", *HARDWARE, "model")
OF_A_STREAM = tuple(Options.model_fields)

Command = Callable[..., None]


def with_options(*names: str, writes: bool = False) -> Callable[[Command], Command]:
    """Give a command --config, and the flags of these options.

    Its parameter `options` gets them all, checked. `inputs`, if it has one, gets the files that they name.
    In one that `writes`, free text is written unless the user says otherwise.
    """
    flags = {
        flag.name.partition("/")[0].lstrip("-").replace("-", "_"): (name, flag)
        for name in names
        for flag in Options.model_fields[name].metadata
        if isinstance(flag, Flag)
    }

    def decorate(command: Command) -> Command:
        own = inspect.signature(command).parameters

        @wraps(command)
        def run(config: Path | None, **arguments: Any) -> None:
            values = {key: arguments.pop(key) for key in flags}
            given = [(*flags[key], value) for key, value in values.items() if value is not None]
            if "inputs" in own:
                arguments["inputs"] = [path for path in (config, *values.values()) if isinstance(path, Path)]
            options = load_options(config, **_changes(given))
            if values.get("written") is False and options.writes:
                raise StreamdefError(
                    "another language and spoken punctuation need the second model: drop --no-written"
                )
            # Whoever names another model wants its words.
            if (
                writes
                and values["written"] is None
                and options.is_free_text
                and options.model == DEFAULT_MODEL
            ):
                options = options.replace(written=True)
            command(options=options, **arguments)

        parameters = [
            *(
                one.replace(kind=one.KEYWORD_ONLY)
                for one in own.values()
                if one.name not in ("options", "inputs")
            ),
            *(_parameter(key, _annotation(*flags[key])) for key in flags),
            _parameter("config", Config),
        ]
        run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {one.name: one.annotation for one in parameters}
        return run

    return decorate


def _changes(given: list[tuple[str, Flag, Any]]) -> dict[str, Any]:
    """The changes to the options that the given flags make.

    Where several flags make up one option, the first turns it on.
    """
    changes: dict[str, Any] = {}
    for name, flag, value in given:
        first = next(mark for mark in Options.model_fields[name].metadata if isinstance(mark, Flag))
        if flag is not first and name not in changes:
            raise StreamdefError(f"{flag.name} needs {first.name}")
        parts = changes[name] if isinstance(changes.get(name), dict) else {}
        changes[name] = parts | {flag.key: value} if flag.key else value
    return changes


def _annotation(name: str, flag: Flag) -> Any:
    """The Typer annotation for a flag. A flag that is not given is None, and leaves the config's value."""
    field = Options.model_fields[name]
    default = f"  [default: {field.default}]" if field.default and name != "model" else ""
    kind: Any = flag.type or field.annotation
    return Annotated[kind | None, Option(flag.name, metavar=flag.metavar, help=flag.help + default)]


def _parameter(name: str, annotation: Any) -> inspect.Parameter:
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)


Config = Annotated[Path | None, Option(metavar="FILE", help="TOML settings. Flags override them.")]
ExitStatus = Annotated[
    bool, Option("--exit-status", help="Exit with 3 unless there was speech, and all of it was cleared.")
]
DigitModel = Annotated[Path | None, Option(metavar="FILE", help="A digit model, if not the one that ships.")]
Background = Annotated[
    Path | None, Option(metavar="FILE", help="A background model of voices, if not the one that ships.")
]
Track = Annotated[
    int | None, Option(metavar="N", min=1, help="The audio track of a file, from 1.  [default: its default]")
]
Channel = Annotated[
    int | None, Option(metavar="N", min=1, help="Read only this channel, from 1.  [default: all]")
]
Scheduler = Annotated[
    str | None,
    Option(metavar="ADDRESS", help="Do the work on this Dask cluster. The audio is sent to it."),
]


class Summary(StrEnum):
    TEXT = "text"
    JSON = "json"
