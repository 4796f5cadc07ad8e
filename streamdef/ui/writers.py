"""One small writer for each output format. Each writes as early as its format allows."""

import html
import json
import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import TextIO

from streamdef.decoding.words import Word, join
from streamdef.results import Commit, Draft, Event, Intent, Transcript, Utterance, collect, to_json
from streamdef.ui.remarks import named

CUE_LETTERS = 42
CUE_S = 6.0
CUE_GAP_S = 1.0
CUE_LINGER_S = 0.4
SHORTEST_CUE_S = 1.0


class Writer(ABC):
    def __init__(self, file: TextIO, name: str = "") -> None:
        """`name` is that of the audio."""
        self._file, self._name = file, name
        self.is_complete = False
        """Set before `close`, by a run that has read all of its audio."""

    @abstractmethod
    def write(self, event: Event) -> None: ...

    def close(self) -> None:  # noqa: B027
        """Write what had to wait for the end. The file stays open."""

    def _put(self, text: str) -> None:
        self._file.write(text)
        self._file.flush()


class TextWriter(Writer):
    """A line for each utterance."""

    def write(self, event: Event) -> None:
        if isinstance(event, Utterance) and event.words:
            self._put(f"{event.digits or event.text}\n")


class DictationWriter(Writer):
    """The same lines, word by word, so that even a killed run has saved what it committed."""

    _in_line = False

    def write(self, event: Event) -> None:
        if isinstance(event, Commit):
            self._put(f" {event.text}" if self._in_line else event.text)
            self._in_line = True
        elif isinstance(event, Utterance):
            self.close()

    def close(self) -> None:
        if self._in_line:
            self._in_line = False
            self._put("\n")


class IntentWriter(Writer):
    """With commands, what text formats give in place of words: a line for each intent."""

    def write(self, event: Event) -> None:
        if isinstance(event, Intent):
            self._put(f"{named(event)}\n")


class EventWriter(Writer):
    def write(self, event: Event) -> None:
        self._put(json.dumps(to_json(event)) + "\n")


class WholeWriter(Writer):
    is_written = False

    def __init__(self, file: TextIO, name: str = "") -> None:
        super().__init__(file, name)
        self._events: list[Event] = []

    def write(self, event: Event) -> None:
        if not isinstance(event, Draft | Commit):
            self._events.append(event)

    def _transcript(self) -> Transcript:
        return replace(collect(self._events, is_written=self.is_written), complete=self.is_complete)


class LineWriter(WholeWriter):
    """One line for the whole audio."""

    def close(self) -> None:
        whole = self._transcript()
        text = "; ".join(map(named, whole.intents)) if whole.outcomes else whole.digits or whole.text
        self._put(f"{text}\n")


class JsonWriter(WholeWriter):
    def close(self) -> None:
        self._put(json.dumps({"file": self._name, **to_json(self._transcript())}) + "\n")


class SrtWriter(Writer):
    """A cue that is too short to read waits for the next one, which tells how long it may stay."""

    _count = 0
    _waiting: Sequence[Word] = ()

    def write(self, event: Event) -> None:
        if not isinstance(event, Utterance) or not event.words:
            return
        self._put_waiting(event.words[0].start)
        cues = list(_cues(event.words))
        if event.digits:
            cues = [[Word(event.digits, event.start, event.end, 1.0)]]
        for cue, following in pairwise(cues):
            end_s = max(cue[-1].end + CUE_LINGER_S, cue[0].start + SHORTEST_CUE_S)
            self._put_cue(cue, min(end_s, following[0].start))
        last = cues[-1]
        if last[-1].end - last[0].start < SHORTEST_CUE_S:
            self._waiting = last
        else:
            self._put_cue(last, last[-1].end)

    def close(self) -> None:
        self._put_waiting(math.inf)

    def _put_waiting(self, next_start_s: float) -> None:
        cue, self._waiting = self._waiting, ()
        if cue:
            self._put_cue(cue, min(cue[0].start + SHORTEST_CUE_S, next_start_s))

    def _put_cue(self, cue: Sequence[Word], end_s: float) -> None:
        self._count += 1
        self._put(self._cue(cue[0].start, end_s, html.escape(join(cue), quote=False)))

    def _cue(self, start_s: float, end_s: float, text: str) -> str:
        return f"{self._count}\n{_stamp(start_s, ',')} --> {_stamp(end_s, ',')}\n{text}\n\n"


class VttWriter(SrtWriter):
    def _cue(self, start_s: float, end_s: float, text: str) -> str:
        header = "WEBVTT\n\n" if self._count == 1 else ""
        return f"{header}{_stamp(start_s, '.')} --> {_stamp(end_s, '.')}\n{text}\n\n"

    def close(self) -> None:
        super().close()
        if not self._count:
            self._put("WEBVTT\n\n")


def _cues(words: Sequence[Word]) -> Iterator[list[Word]]:
    cue: list[Word] = []
    for word in words:
        if cue and (
            len(join([*cue, word])) > CUE_LETTERS
            or word.end - cue[0].start > CUE_S
            or word.start - cue[-1].end > CUE_GAP_S
        ):
            yield cue
            cue = []
        cue.append(word)
    if cue:
        yield cue


def _stamp(seconds: float, mark: str) -> str:
    ms = round(seconds * 1000)
    return f"{ms // 3_600_000:02}:{ms // 60_000 % 60:02}:{ms // 1000 % 60:02}{mark}{ms % 1000:03}"
