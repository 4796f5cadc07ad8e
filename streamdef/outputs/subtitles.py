"""SubRip and WebVTT. No cue runs across two sentences, or holds both marked speech and other."""

import html
import math
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from streamdef.decoding.marks import MARKS, ends_sentence, mark_between
from streamdef.decoding.words import Word
from streamdef.events import Ending, Event, Utterance, ended
from streamdef.outputs.base import Writer
from streamdef.outputs.cues import Cue, cues

LINGER_S, SHORTEST_S = 0.4, 1.0
LETTERS_PER_S = 20.0
"""The highest reading speed that a cue may ask for."""
MOST_LAG_S = 1.0
"""How long after its words a cue may come, so that the one before it can be read."""
MOST_WAITING_WORDS = 80
LOOKALIKES = {"<": "\uff1c", ">": "\uff1e", "{": "\uff5b"}


class Timed(NamedTuple):
    start_s: float
    end_s: float
    text: str


@dataclass
class Track:
    """Cuts and times the cues of one speaker's channel, which never overlap."""

    _open: Utterance | None = None
    """The utterance that waits for its `Ending`."""
    _sentence: list[Word] = field(default_factory=list)
    _prefix: str = ""
    _last: Cue | None = None
    """The latest cue. It waits for the next, which tells how long it may stay."""
    _free_from_s: float = 0.0

    def add(self, event: Event) -> Iterator[Timed]:
        if isinstance(event, Utterance) and event.written_words:
            self._open = event
        elif isinstance(event, Utterance):
            yield from self._take(event, continues=False)
        elif isinstance(event, Ending) and self._open:
            yield from self._take(ended(self._open, event), continues=event.continues)

    def close(self) -> Iterator[Timed]:
        yield from self._take(self._open, continues=False) if self._open else self._cut()
        yield from self._last_cue(math.inf)

    def _take(self, utterance: Utterance, *, continues: bool) -> Iterator[Timed]:
        # A cue may end after any word, so each has brackets of its own.
        runs = [[word] for word in utterance.best_words] or [[]]
        words = [word for run in runs for word in utterance.marked(run, is_labelled=False)]
        labels = (utterance.speaker_label, utterance.label and f"[{utterance.label}]")
        prefix = "".join(f"{label} " for label in labels if label)
        if prefix != self._prefix or not utterance.words:
            yield from self._cut()
        self._open, self._prefix = None, prefix
        for word, following in zip(words, [*(word.text for word in words[1:]), ""], strict=False):
            if word.text.strip(MARKS):
                self._sentence.append(replace(word, text=word.text.replace("\n", "")))
            if ends_sentence(mark_between(word.text, following)) or len(self._sentence) >= MOST_WAITING_WORDS:
                yield from self._cut()
        if not continues:
            yield from self._cut()
            if self._last and self._times_s(self._last)[1] <= self._last.words[-1].end + LINGER_S:
                yield from self._last_cue(math.inf)  # it needs no more time, so it need not wait

    def _cut(self) -> Iterator[Timed]:
        sentence, self._sentence = self._sentence, []
        for cue in cues(sentence, self._prefix):
            yield from self._last_cue(cue.words[0].start)
            self._last = cue

    def _times_s(self, cue: Cue) -> tuple[float, float]:
        """When a cue can begin, and when it has been read."""
        start_s = max(cue.words[0].start, self._free_from_s)
        return start_s, start_s + max(SHORTEST_S, len(" ".join(cue.lines)) / LETTERS_PER_S)

    def _last_cue(self, next_start_s: float) -> Iterator[Timed]:
        if cue := self._last:
            start_s, read_s = self._times_s(cue)
            said_s = min(cue.words[-1].end + LINGER_S, next_start_s)
            self._free_from_s, self._last = max(said_s, min(read_s, next_start_s + MOST_LAG_S)), None
            yield Timed(start_s, self._free_from_s, "\n".join(cue.lines))


@dataclass
class SrtWriter(Writer):
    """Writes SubRip. Where each speaker has a channel, the cues wait for the end, to be put in order."""

    _tracks: defaultdict[int | None, Track] = field(default_factory=lambda: defaultdict(Track))
    _channel: int | None = None
    _waiting: list[Timed] = field(default_factory=list)
    _count: int = 0

    def add(self, event: Event) -> str:
        self._channel = event.channel if isinstance(event, Utterance) else self._channel
        self._waiting += self._tracks[self._channel].add(event)
        return "" if self._channel else self._flush()

    def close(self, *, is_complete: bool = True) -> str:
        self._waiting += (cue for track in self._tracks.values() for cue in track.close())
        return self._flush()

    def _flush(self) -> str:
        waiting, self._waiting, first = sorted(self._waiting), [], self._count + 1
        self._count += len(waiting)
        return "".join(self._spelled(number, cue) for number, cue in enumerate(waiting, first))

    def _spelled(self, number: int, cue: Timed) -> str:
        """A cue as text.

        SubRip has no escapes, so the brackets of what could be a tag give way to lookalikes.
        """
        text = re.sub(r"<(?=[^\s\d])|\{|(?<=--)>", lambda sign: LOOKALIKES[sign[0]], cue.text)
        return f"{number}\n{_stamp(cue.start_s, ',')} --> {_stamp(cue.end_s, ',')}\n{text}\n\n"


class VttWriter(SrtWriter):
    HEADER = "WEBVTT\n\n"

    def close(self, *, is_complete: bool = True) -> str:
        return super().close() + self.HEADER * (not self._count)

    def _spelled(self, number: int, cue: Timed) -> str:
        times = f"{_stamp(cue.start_s, '.')} --> {_stamp(cue.end_s, '.')}"
        return self.HEADER * (number == 1) + f"{times}\n{html.escape(cue.text, quote=False)}\n\n"


def _stamp(seconds: float, mark: str) -> str:
    ms = round(seconds * 1000)
    return f"{ms // 3_600_000:02}:{ms // 60_000 % 60:02}:{ms // 1000 % 60:02}{mark}{ms % 1000:03}"
