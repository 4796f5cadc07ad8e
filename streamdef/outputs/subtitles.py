"""SubRip and WebVTT. No cue runs across two sentences, or holds both marked speech and other."""

import html
import math
from dataclasses import dataclass, field, replace

from streamdef.decoding.marks import MARKS, ends_sentence, mark_between
from streamdef.decoding.words import Word
from streamdef.events import Ending, Event, Utterance, ended
from streamdef.outputs.base import Writer
from streamdef.outputs.cues import Cue, cues

LINGER_S, SHORTEST_S = 0.4, 1.0
LETTERS_PER_S = 20.0
"""The fastest that a cue may have to be read."""
MOST_LAG_S = 1.0
"""For that, the next cue may come this long after its words."""
MOST_WAITING_WORDS = 80


@dataclass
class SrtWriter(Writer):
    _open: Utterance | None = None
    """It waits for its `Ending`."""
    _sentence: list[Word] = field(default_factory=list)
    _label: str = ""
    _last: Cue | None = None
    """It waits for the next, which tells how long it may stay."""
    _free_from_s: float = 0.0
    _count: int = 0

    def add(self, event: Event) -> str:
        if isinstance(event, Utterance) and event.written_words:
            self._open = event
        elif isinstance(event, Utterance):
            return self._take(event, continues=False)
        elif isinstance(event, Ending) and self._open:
            return self._take(ended(self._open, event), continues=event.continues)
        return ""

    def close(self, *, is_complete: bool = True) -> str:
        text = self._take(self._open, continues=False) if self._open else self._cut()
        return text + self._last_cue(math.inf)

    def _take(self, utterance: Utterance, *, continues: bool) -> str:
        # A cue may end after any word, so each has brackets of its own.
        runs = [[word] for word in utterance.best_words] or [[]]
        words = [word for run in runs for word in utterance.marked(run, is_labelled=False)]
        text = self._cut() if utterance.label != self._label or not utterance.words else ""
        self._open, self._label = None, utterance.label
        for word, following in zip(words, [*(word.text for word in words[1:]), ""], strict=False):
            if word.text.strip(MARKS):
                self._sentence.append(replace(word, text=word.text.replace("\n", "")))
            if ends_sentence(mark_between(word.text, following)) or len(self._sentence) >= MOST_WAITING_WORDS:
                text += self._cut()
        if not continues:
            text += self._cut()
            if self._last and self._times_s(self._last)[1] <= self._last.words[-1].end + LINGER_S:
                text += self._last_cue(math.inf)  # it needs no more time, so it need not wait
        return text

    def _cut(self) -> str:
        text, sentence, self._sentence = "", self._sentence, []
        for cue in cues(sentence, self._label):
            text += self._last_cue(cue.words[0].start)
            self._last = cue
        return text

    def _times_s(self, cue: Cue) -> tuple[float, float]:
        """When it can begin, and when it has been read."""
        start_s = max(cue.words[0].start, self._free_from_s)
        return start_s, start_s + max(SHORTEST_S, len(" ".join(cue.lines)) / LETTERS_PER_S)

    def _last_cue(self, next_start_s: float) -> str:
        if not (cue := self._last):
            return ""
        start_s, read_s = self._times_s(cue)
        said_s = min(cue.words[-1].end + LINGER_S, next_start_s)
        self._free_from_s = max(said_s, min(read_s, next_start_s + MOST_LAG_S))
        self._last, self._count = None, self._count + 1
        return self._spelled(start_s, self._free_from_s, html.escape("\n".join(cue.lines), quote=False))

    def _spelled(self, start_s: float, end_s: float, text: str) -> str:
        return f"{self._count}\n{_stamp(start_s, ',')} --> {_stamp(end_s, ',')}\n{text}\n\n"


class VttWriter(SrtWriter):
    HEADER = "WEBVTT\n\n"

    def close(self, *, is_complete: bool = True) -> str:
        return super().close() + self.HEADER * (not self._count)

    def _spelled(self, start_s: float, end_s: float, text: str) -> str:
        return (
            self.HEADER * (self._count == 1) + f"{_stamp(start_s, '.')} --> {_stamp(end_s, '.')}\n{text}\n\n"
        )


def _stamp(seconds: float, mark: str) -> str:
    ms = round(seconds * 1000)
    return f"{ms // 3_600_000:02}:{ms // 60_000 % 60:02}:{ms // 1000 % 60:02}{mark}{ms % 1000:03}"
