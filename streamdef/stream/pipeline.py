"""Samples in, events out: the segmenter, the interpreter, the checks, the gate and the dialogue, in turn."""

import math
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from streamdef.audio import Damage, Samples
from streamdef.commands.dialogue import Dialogue
from streamdef.commands.lockouts import Lockouts
from streamdef.events import Event, Utterance
from streamdef.gate import REACH_S, Gate, Judged
from streamdef.models.cores import sharing
from streamdef.options import Options
from streamdef.segment import Segment
from streamdef.stream.router import Router
from streamdef.stream.segmenter import Ended, Heard, Pausing, Segmenter, Step, Switched, Tick
from streamdef.stream.stages import Stages
from streamdef.stream.utterance import OpenUtterance
from streamdef.verdict import Finding
from streamdef.written.sentences import Sentences


class Pipeline:
    def __init__(
        self,
        options: Options,
        lockouts: Lockouts | None = None,
        *,
        dialogue: Dialogue | None = None,
        is_short_file: bool = False,
        whole_file: Segment | None = None,
        marks_losses: bool = True,
    ) -> None:
        """`whole_file` is a short file's undefended reading. A caller's own `dialogue` outlasts the stream.

        One that `marks_losses` gives an utterance with no words for audio that was lost in a pause.
        """
        self._sentences, self._gate = Sentences(), Gate()
        self._lockouts = lockouts or Lockouts()
        self._dialogue, self._owns_dialogue = dialogue or Dialogue(self._lockouts), dialogue is None
        self.segmenter = Segmenter(self._router(options), self._sentences.context, is_short_file, whole_file)
        self.segmenter.awaits_answer = self._dialogue.awaits_answer
        self.damage: list[Damage] = []
        """Where audio is missing. The source adds to it before it gives the audio that follows."""
        self._marks_losses, self._marked_s = marks_losses, -math.inf
        """The time up to which every loss of audio has had its mark, by when the loss began."""

    @property
    def options(self) -> Options:
        return self.segmenter.router.options

    def update(self, changes: Mapping[str, Any]) -> None:
        """Change the options of every utterance of which no word has been heard yet."""
        self.segmenter.switch(self._router(self.options.for_stream(changes)))

    def feed(self, samples: Samples) -> Iterator[Event]:
        """Take more audio, and give its events.

        This is lazy, so that a commit is out before the verdict is computed. Read it to its end.
        """
        return self._events(self.segmenter.feed(samples))

    def flush(self, idle_s: float = 0.0, *, is_last: bool = False) -> Iterator[Event]:
        """End the utterance here. Any audio that follows is taken as a new recording, on the same clock.

        `idle_s` is for how long the source has sent nothing.
        """
        yield from self._events(self.segmenter.flush())
        self._gate.wait(idle_s)
        yield from self._dialogue.wait(self.segmenter.now_s, self.options.commands)
        yield from self._sentences.close() if is_last else self._sentences.end()

    def close(self) -> Iterator[Event]:
        """End the stream, and with it any challenge."""
        yield from self.flush(is_last=True)
        yield from self._mark_losses(math.inf)
        if self._owns_dialogue:
            yield from self._dialogue.drop("cancelled")

    def _router(self, options: Options) -> Router:
        if options.commands and options.commands.has_challenges:
            self._lockouts.check()
        return Router(options)

    def _events(self, steps: Iterable[Step]) -> Iterator[Event]:
        for step in steps:
            match step:
                case Tick(quiet_until_s):
                    yield from self._dialogue.wait(self.segmenter.now_s, self.options.commands)
                    yield from self._sentences.wait(quiet_until_s)
                    yield from self._mark_losses(quiet_until_s)
                case Heard(utterance, final):
                    yield from self._gate.early(utterance.stages.options, final, utterance.pending)
                case Switched(language):
                    yield self._gate.switched(language)
                case Pausing(utterance, segment):
                    utterance.early = self._judge(utterance.stages, segment, if_accepted=True)
                case Ended(utterance, segment):
                    yield from self._conclude(utterance, segment)
            self.segmenter.awaits_answer = self._dialogue.awaits_answer

    def _judge(self, stages: Stages, segment: Segment, *, if_accepted: bool = False) -> Judged | None:
        with sharing(stages.options):
            if segment.unread:
                return stages.refuse(segment, self._missing_audio(segment))
            hypothesis, findings = stages.interpret(segment)
            if if_accepted and not hypothesis.words:
                return None
            findings += self._missing_audio(segment)
            return stages.check(segment, hypothesis, findings, self._sentences.open)

    def _conclude(self, state: OpenUtterance, segment: Segment) -> Iterator[Event]:
        options, early = state.stages.options, None if self._missing_audio(segment) else state.early
        judged = early or self._judge(state.stages, segment)
        assert judged
        hypothesis, verdict = judged.hypothesis, judged.verdict
        # A sentence that a seam has cut is found whole in the next utterance.
        self.segmenter.mark_given(hypothesis.words or (() if options.finds_sentences else segment.words))
        is_speech = segment.words or hypothesis.words or hypothesis.meaning or hypothesis.is_speech
        if not (is_speech or verdict.status.is_alarm or verdict.has("unsupported")):
            return
        utterance, turn = self._gate(options, judged)
        if judged.verdict.finding("audio"):
            self._marked_s = self._heard_until_s
        yield from self._gate.late(options, utterance)
        yield from self._in_its_sentence(utterance, judged, options)
        if options.commands:
            yield from self._dialogue.hear(turn, self.segmenter.now_s, options.commands)

    def _in_its_sentence(self, utterance: Utterance, judged: Judged, options: Options) -> Iterator[Event]:
        """The utterance, after the mark that it settles. Only words that are trusted have a say in that."""
        written, segment = judged.written if utterance.words else None, judged.segment
        mark = written.mark_before if written and not utterance.suspect else None
        yield from self._sentences.follow(mark, has_words=bool(utterance.written_words))
        yield utterance
        if written and written.words:
            self._sentences.add(utterance, segment.samples, segment.start_s, is_spoken=written.is_mark_spoken)
            if not options.is_free_text:
                yield from self._sentences.end()

    @property
    def _heard_until_s(self) -> float:
        return self.segmenter.now_s + 0.1  # a decoder's clock and ours round differently

    def _mark_losses(self, quiet_until_s: float) -> Iterator[Event]:
        """Give an utterance with no words for each loss of audio in a pause.

        That audio may have held speech, and no other utterance has a mark for it.
        """
        if self.options.acts or not (self._marks_losses and self.segmenter.now_s):
            return
        for lost in self.damage:
            if self._marked_s < lost.start_s <= self._heard_until_s and lost.end_s + REACH_S <= quiet_until_s:
                self._marked_s, end_s = lost.start_s, min(lost.end_s, self.segmenter.now_s)
                place = round(min(lost.start_s, end_s), 3), round(end_s, 3)
                yield from self._sentences.follow(None, has_words=False)
                yield self._gate.missing(Finding("audio", "incomplete", *place))

    def _missing_audio(self, segment: Segment) -> list[Finding]:
        """A finding of `incomplete`, if audio was lost in, just before or just after the segment.

        A part of a sentence is another sentence.
        """
        start_s, end_s = segment.span_s()
        until_s = self._heard_until_s
        is_hit = any(lost.start_s <= until_s and lost.end_s > start_s - REACH_S for lost in self.damage)
        return [Finding("audio", "incomplete", start_s, end_s)] if is_hit else []
