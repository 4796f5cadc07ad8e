"""Which audio each output of `transcribe` is from, and whether it is finished.

The notes are in the cache, and hold no text.
"""

import json
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Self

from streamdef.common.storage import cache_folder, digest, write_atomically
from streamdef.verdict import Status

NOTE_VERSION = 2


@dataclass(frozen=True)
class Note:
    path: str
    """A digest of the audio's path."""
    stamp: str
    """A digest of its size and modification time."""
    part: str
    """Its track and channel."""
    recipe: str
    """A digest of all else that decides a transcript."""
    status: Status | None = None
    """The transcript's worst verdict, or None until it is finished."""
    has_released: bool = False

    @classmethod
    def of(cls, audio: Path, part: str, recipe: str) -> Self:
        """The note for an audio file as it is now.

        Take it before the audio is read, so that a file that changes during the run is read again later.
        """
        stamp: object = audio.resolve()
        with suppress(OSError):
            stamp = audio.stat().st_size, audio.stat().st_mtime_ns
        return cls(digest(audio.resolve()), digest(stamp), part, recipe)

    @classmethod
    def read(cls, output: Path) -> Self | None:
        with suppress(OSError, ValueError, KeyError, TypeError, AttributeError):
            stored = json.loads(_place(output).read_bytes())
            if stored.pop("version") == NOTE_VERSION and output.is_file():
                return cls(**stored | {"status": stored["status"] and Status(stored["status"])})
        return None

    def write(self, output: Path) -> None:
        with suppress(OSError):  # the audio will only be read again
            _place(output).parent.mkdir(parents=True, exist_ok=True)
            write_atomically(_place(output), json.dumps({"version": NOTE_VERSION, **asdict(self)}).encode())

    def is_of_same_audio(self, other: Self) -> bool:
        """Whether both notes are for the same path, track and channel, though the file may have changed.

        Size and time prove nothing: two recordings can share both.
        """
        return (self.path, self.part) == (other.path, other.part)

    def finishes(self, wanted: Self) -> bool:
        return self.status is not None and replace(self, status=None, has_released=False) == wanted


def _place(output: Path) -> Path:
    return cache_folder() / "finished" / f"{digest(output.resolve())}.json"
