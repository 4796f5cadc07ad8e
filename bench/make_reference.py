"""Write docs/reference.md from the code: flags, settings, events, and the server's limits and metrics."""

import ast
import inspect
import json
import textwrap
from collections.abc import Iterable, Iterator
from dataclasses import fields
from enum import EnumType
from itertools import pairwise
from pathlib import Path
from typing import Any, get_args

import typer

from streamdef import Released, Transcript, Utterance, events, to_json
from streamdef.__main__ import app
from streamdef.decoding.words import Word
from streamdef.lab.attacks.options import Attack
from streamdef.serve.metrics import Metrics
from streamdef.serve.options import Limits
from streamdef.settings import Flag, Settings
from streamdef.verdict import Finding, Status, Verdict

PAGE = Path(__file__).parents[1] / "docs" / "reference.md"
WITH_EVERY_FIELD = Released(
    start=0, end=0, judgement=Verdict(Status.CLEARED), written_words=(), language="en", channel=1
)


def table(heads: Iterable[str], rows: Iterable[Iterable[str]]) -> str:
    lines = [[*heads], *([" ".join(cell.split()).replace("|", r"\|") for cell in row] for row in rows)]
    lines.insert(1, ["---"] * len(lines[0]))
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def codes(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def docstrings(kind: type) -> dict[str, str]:
    """Those of a class's properties and fields. A field's is found only in the source."""
    (definition,) = ast.parse(textwrap.dedent(inspect.getsource(kind))).body
    assert isinstance(definition, ast.ClassDef)
    found = {name: one.__doc__ or "" for name, one in vars(kind).items() if isinstance(one, property)}
    for field, after in pairwise(definition.body):
        if isinstance(field, ast.AnnAssign) and isinstance(after, ast.Expr):
            found[ast.unparse(field.target)] = ast.literal_eval(after.value)
    return found


def fields_of(kind: type, names: Iterable[str]) -> str:
    """Those that explain themselves share the first row."""
    meanings, names = docstrings(kind), [name for name in names if name != "type"]
    plain = [name for name in names if not meanings.get(name)]
    rows = [(f"`{name}`", meanings[name]) for name in names if name not in plain]
    return table(("Field", "Meaning"), [(codes(plain), "")] * bool(plain) + rows)


def commands(command: Any, name: str = "") -> Iterator[tuple[str, Any]]:
    if not hasattr(command, "commands"):
        yield name.strip(), command
    for word, child in getattr(command, "commands", {}).items():
        yield from commands(child, f"{name} {word}")


def choices(kind: Any) -> list[str]:
    if isinstance(kind, EnumType):
        return [one.value for one in kind]  # type: ignore[var-annotated]
    return [choice for inner in get_args(kind) for choice in choices(inner)]


def flag_row(flag: Any, command: Any) -> tuple[str, str]:
    """Not Typer's own line of help, which changes with its version."""
    kind = inspect.signature(command.callback).parameters[flag.name].annotation
    value = "|".join(choices(kind)) or flag.metavar or "N" * (not flag.is_flag)
    usage = f"{' / '.join([*flag.opts, *flag.secondary_opts])} {value}".strip()
    return f"`{usage}`", flag.help + f" [default: {flag.default}]" * bool(flag.default)


def flags() -> Iterator[str]:
    yield "## Commands\n\nA flag that several commands share is described once."
    described_in: dict[tuple[str, str], str] = {}
    for name, command in commands(typer.main.get_command(app)):
        own = {one.opts[0]: flag_row(one, command) for one in command.params if one.opts[0].startswith("--")}
        yield f"### {name}\n\n{command.help}"
        if new := [row for row in own.values() if row not in described_in]:
            yield table(("Flag", "Meaning"), new)
        for other in dict.fromkeys(filter(None, map(described_in.get, own.values()))):
            yield f"As for `{other}`: {codes(f for f, row in own.items() if described_in.get(row) == other)}."
        described_in |= dict.fromkeys(new, name)


def settings() -> Iterator[str]:
    meanings, rows = docstrings(Settings), []
    for name, field in Settings.model_fields.items():
        flag = next((f"As `{mark.name}`." for mark in field.metadata if isinstance(mark, Flag)), "")
        bounds = [
            getattr(mark, key) for mark in field.metadata for key in ("ge", "gt", "le") if hasattr(mark, key)
        ]
        within = f"From {bounds[0]:g} to {bounds[1]:g}." if len(bounds) == 2 else ""
        rows.append((f"`{name}`", json.dumps(field.default), f"{flag} {meanings.get(name, '')} {within}"))
    yield "## Settings\n\nThese are keys in [a config](machines.md#configuration), and keywords in Python."
    yield table(("Setting", "Default", "Meaning"), rows)
    yield "A config may also have `withhold`, and a list of `phrases`."
    yield "### Keys of an attack"
    keys = codes(["preset", *Attack.model_fields])
    yield f"In a grid and in Python, the flags of [attack](#attack) are named {keys}."


def results() -> Iterator[str]:
    yield "## Events\n\n`listen --format jsonl` prints one object for each."
    yield "Times are seconds of audio, so they stand still while a pipe or a client sends nothing."
    rows = []
    for kind in get_args(events.Event):
        own = [one.name for one in fields(kind)] + ["text"] * isinstance(getattr(kind, "text", 0), property)
        meanings = docstrings(kind)
        listed = " ".join(f"`{name}`: {meanings[name]}" for name in own if meanings.get(name))
        plain = codes(name for name in own if not meanings.get(name))
        described = "[See below](#utterances)." if kind is Utterance else f"{plain and plain + '.'} {listed}"
        rows.append((f"`{kind.type}`", kind.__doc__, described))
    yield table(("`type`", "Meaning", "Fields"), rows)
    yield "### Utterances\n\nA field that does not apply is null or false, but the last four are left out."
    yield fields_of(Utterance, to_json(WITH_EVERY_FIELD))
    for title, kind in (("Words", Word), ("Findings", Finding)):
        yield f"### {title}\n\n{fields_of(kind, (one.name for one in fields(kind)))}"
    yield "### Transcripts\n\n`transcribe --format json` gives the `file`, and these fields."
    yield fields_of(Transcript, to_json(Transcript((), is_written=True)))


def server() -> Iterator[str]:
    meanings = docstrings(Limits)
    rows = [(meanings[one.name], f"{one.default:,.0f}") for one in fields(Limits) if one.default]
    yield f"## The server's limits\n\n{table(('Limit', 'Default'), rows)}"
    own = (one for one in Metrics().registry.collect() if one.name.startswith("streamdef"))
    rows = [(f"`{one.name}{'_total' * (one.type == 'counter')}`", one.documentation) for one in own]
    yield f"## Metrics\n\n{table(('Name', 'Meaning'), rows)}"


def reference() -> str:
    title = "# Reference\n\n`python -m bench.make_reference` writes this page from the code."
    return "\n\n".join([title, *flags(), *settings(), *results(), *server()]) + "\n"


if __name__ == "__main__":
    PAGE.write_text(reference())
