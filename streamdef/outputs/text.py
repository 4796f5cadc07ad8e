"""Plain text."""

from dataclasses import dataclass
from typing import Literal

from streamdef.commands.meaning import spelled_out
from streamdef.decoding.marks import ends_sentence, mark_between, space_between, split_mark, with_mark
from streamdef.decoding.words import Word
from streamdef.events import Ending, Event, Intent, Utterance
from streamdef.outputs.base import Writer

PARAGRAPH_PAUSE_S, LONGEST_PARAGRAPH = 2.0, 1200


@dataclass
class TextWriter(Writer):
    """Writes words as plain text once they have had their verdict.

    With commands, it writes only the intents.
    """

    layout: Literal["lines", "flowing", "paragraphs", "one_line"] = "lines"
    """Where lines end: with each utterance that no sentence runs on from, or only at a dictated "new line".

    Paragraphs end at long pauses. In all but `one_line`, each speaker's turn begins a line.
    """
    _latest: str = ""
    _last_word: Word | None = None
    """The last word written, whose punctuation waits for the `Ending`."""
    _speaker: str = ""
    _end_s: float = 0.0
    _letters: int = 0
    """The length of the paragraph so far."""

    def add(self, event: Event) -> str:
        if self.options.commands:  # the words of a command that was refused must not pass for one
            return self._intent(event) if isinstance(event, Intent) else ""
        if isinstance(event, Ending):
            return self._end(event)
        if not isinstance(event, Utterance) or not (words := event.marked(event.best_words)):
            return ""
        text, self._last_word = self._turn(event.speaker_label), words[-1]
        for n, word in enumerate([*words[:-1], with_mark(words[-1], "")]):
            text += self._given(self._before(word, is_marked=bool(event.label and n)) + word.text)
            self._end_s = word.end
        return text if event.written_words else text + self._end(Ending(""))

    def _turn(self, speaker: str) -> str:
        if speaker == self._speaker:
            return ""
        self._speaker, self._letters = speaker, 0
        between = {"one_line": " ", "paragraphs": "\n\n"}.get(self.layout, "\n")
        return self._given(between * self.is_in_line + speaker)

    def _before(self, word: Word, *, is_marked: bool) -> str:
        """The space or the paragraph break before a word.

        The longer a paragraph is, the shorter a pause ends it. No paragraph ends within a mark.
        """
        pause_s = PARAGRAPH_PAUSE_S * (1 - self._letters / LONGEST_PARAGRAPH)
        self._letters += len(word.text) + 1
        if (
            self.layout == "paragraphs"
            and not (self.options.spoken_punctuation or is_marked)
            and word.start - self._end_s >= pause_s
            and ends_sentence(mark_between(self._latest.strip(" "), word.text))
        ):
            self._letters = 0
            return f"\n\n{self._speaker} " if self._speaker else "\n\n"
        return space_between(self._latest, word.text)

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
