"""What passes between the stages: a finished utterance, and the words that it is taken to say."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from streamdef.audio import SAMPLE_RATE, Samples, to_samples
from streamdef.commands.meaning import Meaning
from streamdef.decoding.digit_string import DigitString
from streamdef.decoding.greedy import is_credible
from streamdef.decoding.marks import bare
from streamdef.decoding.reading import Passage, Reading
from streamdef.decoding.words import Word, middle_s
from streamdef.defense.comparison import Rivals
from streamdef.defense.readings import Readings, SentenceReadings

LEAD_S, TAIL_S = 1.0, 0.5
"""The audio that is read before and after a sentence that is taken out of other speech."""


@dataclass(frozen=True)
class Hypothesis:
    """The final words of an utterance: what will be released, if the checks pass it."""

    context: tuple[Word, ...]
    """All that the samples are taken to say. At a seam, some of that is another utterance's."""
    own: range = range(0)
    """The indices of the final words in `context`. Empty if the speech is rejected."""
    rivals: Rivals = Rivals()  # noqa: RUF009 (it has no state)
    """What the words are weighed against."""
    digit_string: DigitString | None = None
    meaning: Meaning | None = None
    """In a fixed language: the meaning of the words, or of the sentence that they came near to."""
    part: "Part | None" = None
    """The stretch that a sentence of a fixed language was found in. It is what the checks see."""
    leaves_out: bool = False
    """Whether the same voice said more, in a clause of its own."""
    is_answer: bool = False
    """Whether the words are digits for an open challenge."""
    is_speech: bool = False
    """Whether a word was said, although there are no words here, and none in the view."""

    @property
    def words(self) -> tuple[Word, ...]:
        return self.context[self.own.start : self.own.stop]

    def with_words(self, words: Sequence[Word]) -> "Hypothesis":
        """A copy whose final words are `words`: the same ones, with a verdict on each."""
        assert tuple(words) == self.words
        return replace(
            self, context=(*self.context[: self.own.start], *words, *self.context[self.own.stop :])
        )


@dataclass(frozen=True)
class Seams:
    """Where speech with no pause was cut into utterances. Only `Segment` looks at them."""

    goes_back: bool = False
    """Whether the samples begin with the end of the utterance before."""
    carried: int = 0
    """How many of the words heard belong to the utterance before."""
    given_s: float = 0.0
    """The time up to which earlier utterances have given their words."""
    goes_on: bool = False
    """Whether the next utterance follows with no pause."""


class Unread(NamedTuple):
    """Speech in a language that the stream does not read."""

    language: str | None
    """The language's code, or None if it is none of ours."""


@dataclass(frozen=True)
class Segment:
    """A finished utterance, as the first pass heard it. Its words are on the stream's clock."""

    samples: Samples
    start_s: float
    reading: Reading
    """The model's output for the view."""
    readings: Readings
    heard: tuple[Word, ...]
    """All the words in the samples."""
    words: tuple[Word, ...]
    """The words of `heard` that are new, and final."""
    passage: Passage | None = None
    """The words in written form, if the first pass writes."""
    second: Passage | Exception | None = None
    """If the first pass does not write: the second reader's words, or why it has none."""
    unread: Unread | None = None
    awaits_answer: bool = False
    """Whether a challenge is open."""
    _seams: Seams = Seams()

    @property
    def end_s(self) -> float:
        return self.start_s + len(self.samples) / SAMPLE_RATE

    @property
    def follows_pause(self) -> bool:
        return not self._seams.goes_back

    @property
    def ends_at_pause(self) -> bool:
        return not self._seams.goes_on

    @cached_property
    def plain_text(self) -> str:
        """What an undefended recogniser hears."""
        words = self.readings.plain.words()
        return " ".join(bare(word.text) for word in words) if is_credible(words) else ""

    def span_s(self, from_s: float = 0.0, to_s: float = np.inf) -> tuple[float, float]:
        """A stretch of the samples, by default all, on the stream's clock: the place of a finding."""
        start_s, end_s = (min(self.start_s + offset_s, self.end_s) for offset_s in (from_s, to_s))
        return round(max(0.0, start_s), 3), round(max(0.0, end_s), 3)

    def as_heard(self) -> Hypothesis:
        first, end = self._seams.carried, self._seams.carried + len(self.words)
        return Hypothesis((*self.heard[:first], *self.words, *self.heard[end:]), range(first, end))

    def rejected(self) -> Hypothesis:
        return Hypothesis(self.heard)

    def part(
        self, start_s: float, end_s: float, words_s: tuple[float, float], *, is_lone_word: bool
    ) -> "Part | None":
        """Cut out a sentence's stretch as a segment of its own.

        Times count from the first sample, and are infinite where no speech is left out. None if the sentence
        may be part of something longer, across a seam, or has been given already.
        """
        seams, length_s = self._seams, len(self.samples) / SAMPLE_RATE
        is_at_seam = (seams.goes_back and start_s < TAIL_S) or (seams.goes_on and end_s > length_s - LEAD_S)
        if is_at_seam or (seams.goes_back and self.start_s + words_s[1] <= seams.given_s):
            return None
        read_s = max(0.0, start_s - LEAD_S), min(length_s, end_s + TAIL_S)
        readings = SentenceReadings(
            self.readings, read_s, (start_s, end_s), words_s, is_lone_word=is_lone_word
        )
        samples, reading = (
            self.samples[to_samples(read_s[0]) : to_samples(read_s[1])],
            readings.own(self.reading),
        )
        heard = tuple(word.shifted(self.start_s + read_s[0]) for word in reading.words())
        return Part(samples, self.start_s + read_s[0], reading, readings, heard, heard)

    def rewritten(self, words: Sequence[Word], *, may_continue: bool = False) -> Hypothesis:
        """A hypothesis in which `words`, timed from the start of the samples, replace all that was heard.

        Speech with a seam at either end is part of something longer, and half a command is another. So it
        is rejected, unless its words `may_continue`. Then each is given by the utterance whose view gave it.
        """
        moved, seams = [word.shifted(self.start_s) for word in words], self._seams
        new = [word for word in moved if middle_s(word) > seams.given_s]
        if seams.goes_on:
            new = [word for word in new if word.start < self.words[-1].end]
        is_part = not self.follows_pause or seams.goes_on or len(new) < len(moved)
        if not new or (is_part and not may_continue):
            return self.rejected()
        first = moved.index(new[0])
        return Hypothesis(tuple(moved), range(first, first + len(new)))


@dataclass(frozen=True)
class Part(Segment):
    """The stretch of an utterance that one sentence is in."""

    readings: SentenceReadings
