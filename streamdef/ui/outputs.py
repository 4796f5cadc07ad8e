"""The files that a live run writes. None is touched until the audio has begun."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from streamdef.audio.saving import Recording
from streamdef.common.storage import keep_backup
from streamdef.errors import StreamdefError
from streamdef.ui.formats import for_live_file, is_text
from streamdef.ui.writers import Writer

if TYPE_CHECKING:
    from streamdef.verdict.options import StreamOptions


@dataclass(frozen=True)
class Outputs:
    words: Path | None = None
    appends: bool = False
    audio: Path | None = None

    def __post_init__(self) -> None:
        if self.appends and not (
            self.words and (is_text(self.words) or self.words.suffix.lower() == ".jsonl")
        ):
            raise StreamdefError(
                "--append needs an --output of text or .jsonl: other formats cannot be added to"
            )
        if self.audio:
            Recording.check_name(self.audio)
        for path in filter(None, (self.words, self.audio)):  # both, before either is emptied
            if path.is_dir():
                raise StreamdefError(f"{path}: Is a directory")
            if not path.parent.is_dir():
                raise StreamdefError(f"{path}: No such file or directory")
            if not os.access(path if path.exists() else path.parent, os.W_OK):
                raise StreamdefError(f"{path}: Permission denied")

    @contextmanager
    def writer(self, source_name: str, options: "StreamOptions") -> Iterator[Writer]:
        path = self.words
        assert path
        if not self.appends:
            keep_backup(path)
        file = path.open("a" if self.appends else "w", encoding="utf-8")
        try:
            if self.appends and _ends_inside_a_line(path):
                file.write("\n")
            yield for_live_file(path, options)(file, source_name)
        finally:
            with suppress(OSError):  # every write was flushed, so a fault has been reported already
                file.close()


def _ends_inside_a_line(path: Path) -> bool:
    if not path.is_file() or not path.stat().st_size:
        return False
    with path.open("rb") as file:
        if file.read(2) in (b"\xff\xfe", b"\xfe\xff"):
            raise StreamdefError(f"{path}: it is UTF-16, so it cannot be added to: save it as UTF-8")
        file.seek(-1, os.SEEK_END)
        return file.read() != b"\n"
