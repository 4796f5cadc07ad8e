"""The writers of written text. Each waits for an utterance's `Ending` before it writes that last mark."""

import html
import math
from dataclasses import replace
from typing import TextIO

from streamdef.decoding.marks import (
    MARKS,
    ends_sentence,
    join_written,
    mark_between,
    space_between,
    split_mark,
    with_mark,
)
from streamdef.decoding.words import Word
from streamdef.results import Commit, Ending, Event, Utterance, best_words, ended
from streamdef.ui.cues import Cue, cues
from streamdef.ui.writers import (
    CUE_LINGER_S,
    SHORTEST_CUE_S,
    JsonWriter,
    SrtWriter,
    VttWriter,
    WholeWriter,
    Writer,
)

LETTERS_PER_S = 20.0
"""The fastest that a cue may have to be read."""
MOST_LAG_S = 1.0
"""For that, the next cue may come this long after its words."""
MOST_WAITING_WORDS = 80


def label_of(utterance: Utterance) -> str:
    """What its words are marked as, if anything."""
    if utterance.suspect:
        return "suspect"
    return "other voice" if utterance.other_voice else ""


class ProseWriter(Writer):
    """Words as they are judged. A line ends with an utterance that no sentence runs on from."""

    is_flowing = False
    """Whether only the user's own "new line" ends one."""
    _written = ""
    """The latest text."""
    _open: Utterance | None = None

    def write(self, event: Event) -> None:
        if isinstance(event, Ending):
            self._end(event)
        elif isinstance(event, Utterance) and (words := best_words(event)):
            self._open = event
            text = join_written([*words[:-1], with_mark(words[-1], "")])
            if label := label_of(event):
                text = f"[{label}: {text}"
            self._add(space_between(self._written, text) + text)
            if event.written_words is None:
                self._end(Ending(""))

    def close(self) -> None:
        if self._open:
            self._end(Ending(split_mark(best_words(self._open)[-1].text)[1]))

    def _end(self, ending: Ending) -> None:
        if not (utterance := self._open):
            return
        self._open, last = None, best_words(utterance)[-1]
        mark, has_break, rest = split_mark(with_mark(last, ending.mark).text)[1].partition("\n")
        ends_line = not (ending.continues or self.is_flowing or has_break)
        self._add(
            mark + ("]" if label_of(utterance) else "") + has_break + rest + ("\n" if ends_line else "")
        )

    def _add(self, text: str) -> None:
        self._written = text or self._written
        self._put(text)


class TypingWriter(ProseWriter):
    """For a pipe that types: it never presses Enter by itself."""

    is_flowing = True


class ProseFileWriter(ProseWriter):
    """A run that breaks off still saves the words that it has committed."""

    _unjudged: tuple[Word, ...] = ()

    def write(self, event: Event) -> None:
        if isinstance(event, Commit):
            self._unjudged += event.words
        elif isinstance(event, Utterance):
            self._unjudged = ()
        super().write(event)

    def close(self) -> None:
        super().close()
        self.write(Utterance(self._unjudged, 0.0, 0.0))
        if self._written and not self._written.endswith("\n"):
            self._add("\n")


class DictatedFileWriter(ProseFileWriter):
    is_flowing = True


class ProseLineWriter(WholeWriter):
    """One line for the whole audio, but for dictated breaks."""

    def close(self) -> None:
        words: list[Word] = []
        for utterance in self._transcript().utterances:
            if (own := list(best_words(utterance))) and (label := label_of(utterance)):
                own[0] = replace(own[0], text=f"[{label}: {own[0].text}")
                last, has_break, rest = own[-1].text.partition("\n")
                own[-1] = replace(own[-1], text=f"{last}]{has_break}{rest}")
            words += own
        self._put(join_written(words).rstrip("\n") + "\n")


class ProseJsonWriter(JsonWriter):
    is_written = True


class SentenceSrtWriter(SrtWriter):
    """No cue runs across two sentences, or holds both marked speech and other."""

    def __init__(self, file: TextIO, name: str = "") -> None:
        super().__init__(file, name)
        self._open: Utterance | None = None
        self._sentence: list[Word] = []
        self._label = ""
        self._last: Cue | None = None
        """It waits for the next, which tells how long it may stay."""
        self._free_from_s = 0.0

    def write(self, event: Event) -> None:
        if isinstance(event, Utterance) and event.written_words:
            self._open = event
        elif isinstance(event, Utterance):
            self._take(event, continues=False)
        elif isinstance(event, Ending) and self._open:
            self._take(ended(self._open, event), continues=event.continues)
            self._open = None

    def close(self) -> None:
        if self._open:
            self._take(self._open, continues=False)
            self._open = None
        self._cut()
        self._put_last(math.inf)
        super().close()

    def _take(self, utterance: Utterance, *, continues: bool) -> None:
        if label_of(utterance) != self._label:
            self._cut()
        self._label, words = label_of(utterance), best_words(utterance)
        for word, following in zip(words, [*(word.text for word in words[1:]), ""], strict=False):
            if word.text.strip(MARKS):
                self._sentence.append(replace(word, text=word.text.replace("\n", "")))
            if ends_sentence(mark_between(word.text, following)) or len(self._sentence) >= MOST_WAITING_WORDS:
                self._cut()
        if not continues:
            self._cut()

    def _cut(self) -> None:
        for cue in cues(self._sentence, self._label):
            self._put_last(cue.words[0].start)
            self._last = cue
        self._sentence = []

    def _put_last(self, next_start_s: float) -> None:
        if not (cue := self._last):
            return
        start_s = max(cue.words[0].start, self._free_from_s)
        read_s = start_s + max(SHORTEST_CUE_S, len(" ".join(cue.lines)) / LETTERS_PER_S)
        said_s = min(cue.words[-1].end + CUE_LINGER_S, next_start_s)
        self._free_from_s = max(said_s, min(read_s, next_start_s + MOST_LAG_S))
        self._last, self._count = None, self._count + 1
        self._put(self._cue(start_s, self._free_from_s, html.escape("\n".join(cue.lines), quote=False)))


class SentenceVttWriter(SentenceSrtWriter, VttWriter):
    pass
