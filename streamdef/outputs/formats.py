"""The one writer of each format."""

from pathlib import Path

from streamdef.outputs.base import Writer
from streamdef.outputs.json import EventWriter, JsonWriter
from streamdef.outputs.subtitles import SrtWriter, VttWriter
from streamdef.outputs.text import TextWriter

FORMATS: dict[str, type[Writer]] = {
    "text": TextWriter,
    "json": JsonWriter,
    "jsonl": EventWriter,
    "srt": SrtWriter,
    "vtt": VttWriter,
}


def format_of(path: Path) -> str:
    """The format of a file, by its suffix. Any that we do not know is text."""
    name = path.suffix.lower().removeprefix(".")
    return name if name in FORMATS else "text"


def suffix_of(name: str) -> str:
    return ".txt" if name == "text" else f".{name}"
