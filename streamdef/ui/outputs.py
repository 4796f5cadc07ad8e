"""The files that a live run writes. None is touched until the audio has begun."""

import os
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

import numpy as np

from streamdef.audio import Samples, to_samples
from streamdef.audio.saving import Recording
from streamdef.common.storage import claimed, keep_backup
from streamdef.errors import StreamdefError
from streamdef.events import HIDDEN, Commit, Event, Language, Utterance
from streamdef.options import Options
from streamdef.outputs.base import Writer
from streamdef.outputs.formats import FORMATS, format_of
from streamdef.outputs.text import TextWriter

VERDICT_WITHIN_S, AROUND_WORDS_S = 30.0, 0.3


@dataclass(frozen=True)
class Outputs:
    words: Path | None = None
    appends: bool = False
    audio: Path | None = None

    def __post_init__(self) -> None:
        if self.appends and not (self.words and format_of(self.words) in ("text", "jsonl")):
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


def live_writer(format: str, options: Options, name: str = "") -> Writer:
    if format == "text" and options.spoken_punctuation:  # only the user's own "new line" presses Enter
        return TextWriter(options, name, "flowing")
    return FORMATS[format](options, name)


class WordsFile:
    """The file that a live run's words are written to.

    In a text file, words that await their verdict stand at the end, so that a killed run has saved them. They
    are marked, and give way to the utterance when that comes.
    """

    def __init__(self, file: TextIO, writer: Writer) -> None:
        self._file, self._writer = file, writer
        self._unchecked: list[str] = []
        self._final_bytes = 0
        """The size of the file without the unchecked words."""

    @classmethod
    @contextmanager
    def open(cls, path: Path, options: Options, source_name: str, *, appends: bool) -> Iterator["WordsFile"]:
        if not appends:
            keep_backup(path)
        file = path.open("a", encoding="utf-8")
        try:
            if not appends and path.is_file():
                file.truncate(0)
            elif _ends_inside_a_line(path):
                file.write("\n")
            yield cls(file, live_writer(format_of(path), options, source_name))
        finally:
            with suppress(OSError):  # every write was flushed, so a fault has been reported already
                file.close()

    def write(self, event: Event) -> None:
        unchecked = [] if isinstance(event, Utterance | Language) else self._unchecked
        is_text_file = isinstance(self._writer, TextWriter) and self._file.seekable()
        if isinstance(event, Commit) and is_text_file and not self._writer.options.acts:
            unchecked = [*unchecked, event.text]
        self._put(self._writer.add(event), unchecked)

    def close(self, *, is_complete: bool) -> None:
        self._put(self._writer.close(is_complete=is_complete), self._unchecked)
        if self._is_in_line and not self._unchecked:
            self._put("\n", [])

    @property
    def _is_in_line(self) -> bool:
        return isinstance(self._writer, TextWriter) and self._writer.is_in_line

    def _put(self, final: str, unchecked: list[str]) -> None:
        if not final and unchecked == self._unchecked:
            return
        if self._unchecked:
            with suppress(OSError):  # as on /dev/null
                self._file.truncate(self._final_bytes)
        self._file.write(final)
        self._file.flush()
        self._final_bytes, self._unchecked = os.fstat(self._file.fileno()).st_size, unchecked
        if unchecked:
            self._file.write(f"{' ' * self._is_in_line}[unchecked: {' '.join(unchecked)}]\n")
            self._file.flush()


class CommandsOnly:
    """Records silence in place of all but commands: a PIN may be said too early, or among other words."""

    def __init__(self, write: Callable[[Samples], None]) -> None:
        self._write = write
        self._held: deque[Samples] = deque()
        self._written = self._count = 0
        self._commands: deque[range] = deque(maxlen=64)

    def note(self, event: Event) -> None:
        if isinstance(event, Utterance) and (event.words or event.withheld_text not in (None, HIDDEN)):
            start, end = to_samples(event.start - AROUND_WORDS_S), to_samples(event.end + AROUND_WORDS_S)
            self._commands.append(range(start, end))

    def record(self, block: Samples) -> None:
        self._held.append(block)
        self._count += len(block)
        self.close(keep=to_samples(VERDICT_WITHIN_S))

    def close(self, keep: int = 0) -> None:
        while self._count - self._written > keep:
            block = self._held.popleft()
            saved = np.zeros_like(block)
            for span in self._commands:
                part = slice(max(0, span.start - self._written), max(0, span.stop - self._written))
                saved[part] = block[part]
            self._written += len(block)
            self._write(saved)


@contextmanager
def claiming(outputs: Outputs) -> Iterator[None]:
    """Claim both output files for this run, before either is emptied."""
    with ExitStack() as stack:
        for path in filter(None, (outputs.words, outputs.audio)):
            stack.enter_context(claimed(path))
        yield


def _ends_inside_a_line(path: Path) -> bool:
    if not path.is_file() or not path.stat().st_size:
        return False
    with path.open("rb") as file:
        if file.read(2) in (b"\xff\xfe", b"\xfe\xff"):
            raise StreamdefError(f"{path}: it is UTF-16, so it cannot be added to: save it as UTF-8")
        file.seek(-1, os.SEEK_END)
        return file.read() != b"\n"
