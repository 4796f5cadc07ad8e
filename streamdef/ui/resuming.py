"""Which outputs an earlier `transcribe` has finished. The notes are in the cache, and hold no text."""

import json
from collections.abc import Iterable
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

from streamdef.common.storage import cache_folder, digest, write_atomically

NOTE_VERSION = 1


def recipe_of(values: object, files: Iterable[Path | None]) -> str:
    """A name for all that decides a transcript, but for the audio."""
    return digest(version("streamdef"), values, [path and _stamp(path) for path in files])


class Finished:
    def __init__(self, recipe: str, audio: Iterable[Path]) -> None:
        """The keys are taken now, so a file that grows or changes during the run is read again later."""
        self._keys = {path: digest(recipe, _stamp(path)) for path in audio}

    def outcome(self, audio: Path, output: Path) -> str | None:
        """None unless this very audio was read to its end in this way. The output may have been edited."""
        with suppress(OSError, ValueError, KeyError, TypeError):
            note = json.loads(_note_of(output).read_bytes())
            if note["version"] == NOTE_VERSION and note["key"] == self._keys[audio] and output.is_file():
                return str(note["outcome"])
        return None

    def forget(self, output: Path) -> None:
        """Before the output is written anew, so that a run that is killed leaves no note."""
        with suppress(OSError):
            _note_of(output).unlink()

    def add(self, audio: Path, output: Path, outcome: str) -> None:
        with suppress(OSError):  # it will only be read again
            if audio.is_file():
                note = {"version": NOTE_VERSION, "key": self._keys[audio], "outcome": outcome}
                _note_of(output).parent.mkdir(parents=True, exist_ok=True)
                write_atomically(_note_of(output), json.dumps(note).encode())


def _note_of(output: Path) -> Path:
    return cache_folder() / "finished" / f"{digest(output.resolve())}.json"


def _stamp(path: Path) -> object:
    with suppress(OSError):
        return path.resolve(), path.stat().st_size, path.stat().st_mtime_ns
    return None
