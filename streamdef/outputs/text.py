"""Plain text."""

from dataclasses import dataclass
from typing import Literal

from streamdef.commands.meaning import spelled_out
from streamdef.decoding.marks import join_written, space_between, split_mark, with_mark
from streamdef.decoding.words import Word
from streamdef.events import Ending, Event, Intent, Utterance
from streamdef.outputs.base import Writer


@dataclass
class TextWriter(Writer):
    """Words once they have had their verdict. With commands, only the intents."""

    layout: Literal["lines", "flowing", "one_line"] = "lines"
    """A line ends with each utterance that no sentence runs on from; or only at a dictated "new line"."""
    _latest: str = ""
    _last_word: Word | None = None
    """Its punctuation waits for the `Ending`."""

    def add(self, event: Event) -> str:
        if self.options.commands:  # the words of a command that was refused must not pass for one
            return self._intent(event) if isinstance(event, Intent) else ""
        if isinstance(event, Ending):
            return self._end(event)
        if not isinstance(event, Utterance) or not (words := event.marked(event.best_words)):
            return ""
        self._last_word, text = words[-1], join_written([*words[:-1], with_mark(words[-1], "")])
        text = self._given(space_between(self._latest, text) + text)
        return text if event.written_words else text + self._end(Ending(""))

    def close(self, *, is_complete: bool = True) -> str:
        return self._end(Ending(split_mark(self._last_word.text)[1])) if self._last_word else ""

    @property
    def is_in_line(self) -> bool:
        return bool(self._latest) and not self.has_ended_line

    @property
    def has_ended_line(self) -> bool:
        return self._latest.endswith("\n")

    def _intent(self, intent: Intent) -> str:
        text = spelled_out(intent.name, intent.slots)
        if self.layout != "one_line":
            return self._given(f"{text}\n")
        return self._given(f"; {text}" if self._latest else text)

    def _end(self, ending: Ending) -> str:
        if not (word := self._last_word):
            return ""
        self._last_word, mark = None, split_mark(with_mark(word, ending.mark).text)[1]
        ends_line = self.layout == "lines" and not ending.continues and "\n" not in mark
        return self._given(mark + "\n" * ends_line)

    def _given(self, text: str) -> str:
        self._latest = text or self._latest
        return text
