"""Give each finished utterance of a stream its verdict, and keep what one verdict leaves for the next."""

from collections.abc import Iterator

from streamdef.audio import Samples
from streamdef.commands.dialogue import Dialogue
from streamdef.commands.lockouts import Lockouts
from streamdef.models.cores import sharing
from streamdef.results import Commit, Event
from streamdef.stream.segment import Segment
from streamdef.verdict.base import Speech
from streamdef.verdict.conclusion import Conclusion
from streamdef.verdict.options import Choices
from streamdef.verdict.policy import Decision
from streamdef.written.sentences import Sentences


class Verdicts:
    def __init__(self, lockouts: Lockouts) -> None:
        self._dialogue = Dialogue(lockouts)
        self._asked_under: Choices | None = None
        """The options of the latest utterance that the dialogue heard."""
        self._given_s = 0.0
        self.sentences = Sentences()

    @property
    def awaits_answer(self) -> bool:
        return self._dialogue.awaits_answer

    def judge_early(self, segment: Segment, conclusion: Conclusion, samples: Samples) -> None:
        """In case the pause lasts. Nothing is given out, and speech that is no command is not judged yet."""
        with sharing(conclusion.setup.settings):
            segment.early = conclusion.if_accepted(self._speech(segment, conclusion, samples))

    def give(
        self, segment: Segment, conclusion: Conclusion, samples: Samples, now_s: float, *, ends_at_seam: bool
    ) -> Iterator[Event]:
        speech, choices = self._speech(segment, conclusion, samples, ends_at_seam), conclusion.setup.choices
        with sharing(conclusion.setup.settings):
            decision: Decision = segment.early or conclusion(speech)
        utterance = decision.utterance
        # Rejected words get no second chance after a seam.
        if dealt_with := decision.final.words or speech.words:
            self._given_s = dealt_with[-1].end
        if utterance.words and conclusion.words_wait:
            yield Commit(utterance.words)
        if speech.words or utterance.suspect:
            written = decision.written
            yield from self.sentences.follow(
                written.mark_before if written else None, has_words=bool(utterance.written_words)
            )
            yield utterance
            if written and written.words:
                self.sentences.add(utterance, samples, segment.start_s, is_spoken=written.is_mark_spoken)
                if not choices.is_free_text:
                    yield from self.sentences.end()
            if choices.commands:
                self._asked_under = choices
                yield from self._dialogue.hear(decision.turn, now_s, speaks_codes=choices.speaks_codes)

    def wait(self, now_s: float, choices: Choices) -> Iterator[Event]:
        """End a challenge whose time is up, or whose command file the stream no longer has."""
        if self._asked_under and self._asked_under.commands is not choices.commands:
            yield from self._dialogue.drop("cancelled")
        yield from self._dialogue.wait(now_s)

    def note_break(self) -> None:
        self._dialogue.note_break()

    def close(self) -> Iterator[Event]:
        yield from self._dialogue.drop("cancelled")

    def _speech(
        self, segment: Segment, conclusion: Conclusion, samples: Samples, ends_at_seam: bool = False
    ) -> Speech:
        return Speech(
            conclusion.setup,
            samples,
            segment.start_s,
            segment.view.reading(len(samples)),
            words=tuple(segment.committed),
            heard=tuple(segment.words),
            judged_s=segment.judged_s,
            given_s=self._given_s,
            ends_at_seam=ends_at_seam,
            carried=segment.carried,
            awaits_answer=self.awaits_answer,
            sentence=self.sentences.open,
        )
