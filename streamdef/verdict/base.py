"""What an interpreter and a check are given, and what they give back. CONTRIBUTING.md has examples."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, NamedTuple

import numpy as np
import torch

from streamdef.audio import SAMPLE_RATE, Samples
from streamdef.commands.meaning import Command
from streamdef.decoding.digit_string import DigitString
from streamdef.decoding.greedy import decode, is_credible
from streamdef.decoding.reading import Reading
from streamdef.decoding.words import Word, join, middle_s
from streamdef.defense.doubt import Rivals
from streamdef.defense.probing import Probing
from streamdef.models.base import Model
from streamdef.models.loading import load_model, load_second_reader
from streamdef.results import Finding
from streamdef.settings import Settings
from streamdef.verdict.options import Choices, StreamOptions
from streamdef.written.hearings import Hearings
from streamdef.written.passage import Passage, Scribe
from streamdef.written.sentences import OpenSentence


@dataclass(frozen=True)
class Setup:
    """One stream, as it stands for one utterance."""

    model: Model
    """What reads the view: a CTC model, or the second reader where that leads."""
    settings: Settings
    choices: Choices
    rng: np.random.Generator
    """The stream's secret draws. Spawn from it."""
    whole_file: Sequence[Word] | None = None
    """For a short file: what an undefended recogniser hears in it, read in one piece."""

    @property
    def second_reader_leads(self) -> bool:
        return self.choices.second_reader_leads(self.settings)

    @cached_property
    def scribe(self) -> Scribe:
        """The second reader, which is loaded when it is first asked for."""
        return Scribe(load_second_reader(self.settings), self.choices.language, self.choices.bias)

    def updated(self, options: StreamOptions) -> "Setup":
        choices = self.choices.updated(options, self.settings)
        is_same = choices.second_reader_leads(self.settings) == self.second_reader_leads
        return replace(
            self, choices=choices, model=self.model if is_same else leading_model(self.settings, choices)
        )


def leading_model(settings: Settings, choices: Choices) -> Model:
    return (load_second_reader if choices.second_reader_leads(settings) else load_model)(settings)


@dataclass(frozen=True)
class Speech:
    """A finished utterance. Its words are on the stream's clock.

    After a seam its samples begin with the end of the utterance before, as context.
    """

    setup: Setup
    samples: Samples
    start_s: float
    reading: Reading | Passage
    """What the view made of them. A passage is the second reader's."""
    words: tuple[Word, ...]
    """The new words that the view heard."""
    heard: tuple[Word, ...]
    """All that it heard: with the context, and with any words that are left to the next utterance."""
    judged_s: float = 0.0
    """So much of the samples has had its verdict."""
    given_s: float = 0.0
    """The time up to which earlier utterances have given their words."""
    ends_at_seam: bool = False
    carried: int = 0
    """So many of the words `heard` are context from before a seam."""
    awaits_answer: bool = False
    """A challenge is open."""
    sentence: OpenSentence | None = None
    """The written text that it may continue."""

    @property
    def view(self) -> Reading:
        """The CTC model's posteriors, with times from `start_s`."""
        assert isinstance(self.reading, Reading)
        return self.reading

    @property
    def follows_seam(self) -> bool:
        """Whether words came just before it, with no pause. Only then has a part of it been judged."""
        return self.judged_s > 0

    @property
    def end_s(self) -> float:
        return self.start_s + len(self.samples) / SAMPLE_RATE

    def span_s(self, from_s: float = 0.0, to_s: float = np.inf) -> tuple[float, float]:
        """A stretch of the samples, by default all, on the stream's clock: the place of a finding."""
        start_s, end_s = (min(self.start_s + offset_s, self.end_s) for offset_s in (from_s, to_s))
        return round(max(0.0, start_s), 3), round(max(0.0, end_s), 3)

    @cached_property
    def probing(self) -> Probing:
        setup = self.setup
        return Probing(setup.model, self.samples, setup.rng.spawn(1)[0], setup.settings.decoder)

    @cached_property
    def hearings(self) -> Hearings:
        """In the place of `probing` and `plain_text`, where the second reader leads."""
        return Hearings(self.setup.scribe, self.samples, self.setup.rng.spawn(1)[0], self.heard)

    @cached_property
    def plain_text(self) -> str:
        """What an undefended recogniser hears."""
        model, whole_file = self.setup.model, self.setup.whole_file
        if whole_file is not None:
            return join(word for word in whole_file if self.start_s <= middle_s(word) < self.end_s)
        with torch.inference_mode():
            words = decode(model.read(torch.from_numpy(self.samples)), model.vocabulary)
        return join(words) if is_credible(words) else ""


@dataclass(frozen=True)
class Interpretation:
    words: tuple[Word, ...]
    """The final words: what will be released if the checks clear it. No words reject the speech."""
    transcript: str
    """What all the samples are taken to say: those words, within their context."""
    digit_string: DigitString | None = None
    before: tuple[Word, ...] = ()
    """With `after`: the words of the transcript that lie beyond a seam."""
    after: tuple[Word, ...] = ()
    rivals: Rivals = Rivals()  # noqa: RUF009 (it has no state)
    """What the words are weighed against."""
    command: Command | None = None
    is_answer: bool = False
    """The words are digits for an open challenge."""
    is_near: bool = False
    """There are no words, but the speech is close to a command."""

    def in_context(self, speech: Speech) -> list[Word]:
        """The final words and those beyond a seam, with times from the start of the samples."""
        return [word.shifted(-speech.start_s) for word in (*self.before, *self.words, *self.after)]

    @classmethod
    def replacing(
        cls, speech: Speech, words: Sequence[Word], *, may_continue: bool = False
    ) -> "Interpretation":
        """`words`, with times from the start of the samples, stand in for all that the view heard.

        Speech with a seam at either end is part of something longer, and half a command is another. So it
        is rejected, unless its words `may_continue`. Then each is given by the utterance whose view gave it.
        """
        moved = [word.shifted(speech.start_s) for word in words]
        new = tuple(word for word in moved if middle_s(word) > speech.given_s)
        if speech.ends_at_seam:
            new = tuple(word for word in new if word.start < speech.words[-1].end)
        is_part = speech.follows_seam or speech.ends_at_seam or len(new) < len(moved)
        if not new or (is_part and not may_continue):
            return cls((), join(speech.heard))
        first = moved.index(new[0])
        return cls(new, join(moved), before=tuple(moved[:first]), after=tuple(moved[first + len(new) :]))


class Marked(NamedTuple):
    """What a check gives if it has a verdict on each of the final words."""

    finding: Finding
    words: tuple[Word, ...]


class Step(ABC):
    """An interpreter or a check. One is made for each stream, and anew when its options change."""

    name: ClassVar[str]

    def __init__(self, setup: Setup) -> None:
        self.setup = setup

    @staticmethod
    @abstractmethod
    def applies(setup: Setup) -> bool: ...


class Interpreter(Step):
    rewrites: ClassVar[bool] = True
    """Whether the final words can differ from the view's, which then stay drafts until the end."""
    judges_early: ClassVar[bool] = False
    """Whether an utterance is judged as its pause begins. That work is lost if the speech goes on."""

    @abstractmethod
    def __call__(self, speech: Speech) -> Interpretation: ...


class Check(Step):
    def concerns(self, final: Interpretation) -> bool:
        """Whether it applies to this utterance of its stream."""
        return True

    @abstractmethod
    def __call__(self, speech: Speech, final: Interpretation) -> Finding | Marked | None:
        """None says that there is nothing to check. That is a failure, unless there are no words."""
