"""Step each utterance of 16 kHz audio through its view, and report what happens."""

import math
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np
import torch

from streamdef.audio import SAMPLE_RATE, Samples, to_samples
from streamdef.decoding.words import Word, join
from streamdef.defense.detector import STRETCH_S
from streamdef.defense.view import View
from streamdef.models.base import MAX_WHOLE_S, Model
from streamdef.models.cores import sharing
from streamdef.models.margin import margin_samples, with_margin
from streamdef.results import Commit, Draft, Event
from streamdef.settings import Defense, Settings
from streamdef.stream.commit import CommitRule
from streamdef.stream.endpointer import LEAD_S, Endpointer
from streamdef.stream.gate import HOP_SAMPLES
from streamdef.stream.segment import Segment
from streamdef.stream.tape import Tape
from streamdef.stream.verdicts import Verdicts
from streamdef.verdict.base import Setup
from streamdef.verdict.conclusion import Conclusion
from streamdef.verdict.options import Choices, StreamOptions
from streamdef.written.view import SecondView

MAX_CHUNKED_S = 20.0
OVERLAP_S = 4.0
"""When speech has no pause, the next utterance reads this much of it again."""
MAX_EARLY_S = 8.0
"""Longer speech is seldom a command, and judging it at every breath would cost too much."""


class Pipeline:
    def __init__(
        self,
        model: Model,
        settings: Settings,
        choices: Choices,
        *,
        is_short_file: bool = False,
        is_bare: bool = False,
        whole_file: Sequence[Word] | None = None,
    ) -> None:
        """`whole_file` is a short file's undefended reading, which a pipeline that `is_bare` has given."""
        self.settings = settings
        self._rng = np.random.default_rng(settings.seed)
        self._conclusion = Conclusion(Setup(model, settings, choices, self._rng, whole_file), is_bare=is_bare)
        # Other recognisers read a short file in one piece. Commands and voices are told apart by pauses.
        is_plain_text = not self._conclusion.words_wait and not choices.speaker
        self._one_piece = is_short_file and settings.defense.reads_whole and is_plain_text
        self._rule = CommitRule(settings.lookahead_s, settings.early_commit)
        self._longest = to_samples(MAX_WHOLE_S if settings.defense.reads_whole else MAX_CHUNKED_S)
        self._tape = Tape(self._longest)
        # Words that only an undefended recogniser hears need an utterance too, to get their verdict.
        self._endpointer = Endpointer(settings.pause_s, whole_file or ())
        self._segment: Segment | None = None
        self._verdicts = Verdicts(choices.lockouts)
        self._last_word_end_s = 0.0
        self._draft = ""
        self.backlog_s = 0.0
        """Set by a live caller that is slow or has fallen behind, to get chunks of about this size."""
        self.chunks_s: deque[float] = deque(maxlen=64)
        """The sizes of the latest chunks."""

    @property
    def model(self) -> Model:
        return self._conclusion.setup.model

    @property
    def is_hearing(self) -> bool:
        return self._segment is not None

    @property
    def asks_for_pin(self) -> bool:
        commands = self._conclusion.setup.choices.commands
        return commands is not None and commands.has_pin

    def update(self, options: StreamOptions) -> None:
        """For every utterance of which no word has been heard yet."""
        self._conclusion = Conclusion(self._conclusion.setup.updated(options))
        if (
            self._conclusion.setup.second_reader_leads
            and (segment := self._segment)
            and not segment.conclusion
        ):
            self._open(segment.start, segment.words, segment.judged_s)

    def feed(self, samples: Samples) -> Iterator[Event]:
        """Lazy, so that a commit is out before the verdict is computed. Read it to its end."""
        for hop in self._tape.hops(samples):
            if not self._one_piece:
                yield from self._on_hop(hop)
            elif not self._segment and self._endpointer.is_active(hop, self._tape.now):
                self._open(0)

    def flush(self, *, is_last: bool = False) -> Iterator[Event]:
        """End the utterance here. Any audio that follows is taken as a new recording, on the same clock."""
        self._tape.take_the_rest()
        if self._segment:
            yield from self._finish(self._segment, self._tape.now)
        yield from self._verdicts.wait(self._tape.now_s, self._conclusion.setup.choices)
        sentences = self._verdicts.sentences
        yield from sentences.close() if is_last else sentences.end()
        self._verdicts.note_break()
        self._endpointer = Endpointer(self.settings.pause_s, origin=self._tape.now)

    def close(self) -> Iterator[Event]:
        """End the stream, and with it any challenge."""
        yield from self.flush(is_last=True)
        yield from self._verdicts.close()

    def _on_hop(self, hop: Samples) -> Iterator[Event]:
        now, endpointer = self._tape.now, self._endpointer
        yield from self._verdicts.wait(self._tape.now_s, self._conclusion.setup.choices)
        yield from self._verdicts.sentences.wait(
            self._segment.start_s if self._segment else self._tape.now_s - LEAD_S
        )
        if not self._segment:
            endpointer.skip_digital_silence(hop, now)
        if endpointer.is_active(hop, now) and not self._segment:
            self._open(endpointer.start(now))
        if not (segment := self._segment):
            return
        partition = segment.view.partition
        if (likely_end := endpointer.end_if_pause_lasts(now)) is None:
            segment.early = None
        if (pause_end := endpointer.end_at_pause(now, is_urgent=segment.early is not None)) is not None:
            yield from self._finish(segment, pause_end)
        elif now - segment.start >= self._longest:
            yield from self._roll_over(segment)
        elif likely_end and self._judges_early(segment, likely_end):
            if segment.read_to < likely_end:
                samples = self._tape.between(segment.start, likely_end)
                yield from self._step(segment, samples, None, likely_end / SAMPLE_RATE)
                self._verdicts.judge_early(segment, self._conclusion_of(segment), samples)
        elif partition and (end := segment.start + partition.end(self.backlog_s)) <= now:
            # After the lead or an overlap, several chunks are due at once: one step takes them all.
            end = end if now - end < HOP_SAMPLES else now
            yield from self._step(segment, self._tape.between(segment.start, end), self._rule)
            yield from self._end_if_wordless(segment)

    def _conclusion_of(self, segment: Segment) -> Conclusion:
        return segment.conclusion or self._conclusion

    def _judges_early(self, segment: Segment, end: int) -> bool:
        """Digits are often said with gaps, so an answer is not."""
        return (
            self._conclusion_of(segment).judges_early
            and not self._verdicts.awaits_answer
            and not margin_samples(end - segment.start)
            and end - segment.start <= to_samples(MAX_EARLY_S)
            and self.settings.defense == Defense.GUARD
        )

    def _open(
        self,
        start: int,
        carried: Sequence[Word] = (),
        judged_s: float = 0.0,
        conclusion: Conclusion | None = None,
    ) -> Segment:
        if (
            self._conclusion.setup.second_reader_leads
        ):  # it hears no word until the end, so it counts as heard now
            conclusion = conclusion or self._conclusion
        setup, rng = (conclusion or self._conclusion).setup, self._rng.spawn(1)[0]
        view: View | SecondView
        if setup.second_reader_leads:
            context = None if judged_s else self._verdicts.sentences  # after a seam, it has its own
            view = SecondView(setup.scribe, None if self.settings.defense == Defense.OFF else rng, context)
        else:
            view = View(setup.model, self.settings, rng)
        self._segment = Segment(view, start, carried, judged_s)
        self._segment.conclusion = conclusion
        return self._segment

    def _step(
        self, segment: Segment, samples: Samples, rule: CommitRule | None, not_after_s: float = math.inf
    ) -> Iterator[Event]:
        """`samples` are all of the segment's so far."""
        partition = segment.view.partition
        self.chunks_s.append((len(samples) - (partition.start if partition else 0)) / SAMPLE_RATE)
        if partition:
            partition.advance(len(samples))
        conclusion = self._conclusion_of(segment)
        hotwords = conclusion.setup.choices.bias
        # Where words wait for the verdict, haste gains nothing. And short speech may yet be read anew.
        if rule and (
            conclusion.words_wait or conclusion.setup.choices.withholds or margin_samples(len(samples))
        ):
            rule = replace(rule, early_last=False)
        with sharing(self.settings):
            words = segment.read(samples, rule, self._last_word_end_s, not_after_s, hotwords)
        if words:
            self._last_word_end_s = words[-1].end
        drafted = segment.pending
        if words or drafted:
            segment.conclusion = conclusion
        if conclusion.setup.choices.withholds:
            words, drafted = [], []
        elif conclusion.words_wait:
            words, drafted = [], segment.committed + drafted
        if hotwords:
            words, drafted = list(hotwords.spelled(words)), list(hotwords.spelled(drafted))
        if words:
            yield Commit(tuple(words))
        draft = join(drafted)
        if draft != self._draft or (words and draft):
            yield Draft(tuple(drafted))
        self._draft = draft

    def _finish(self, segment: Segment, end: int) -> Iterator[Event]:
        end = segment.read_to if segment.early else max(end, segment.read_to)
        samples = self._tape.between(segment.start, end)
        if (margin := margin_samples(len(samples))) and not segment.has_final_words:
            samples = with_margin(torch.from_numpy(samples)).numpy()
            segment = self._open(segment.start - margin, conclusion=segment.conclusion)
        if not segment.early:
            yield from self._step(segment, samples, None, end / SAMPLE_RATE)
        self._segment = None
        self._endpointer.ended(end, self._tape.now)
        yield from self._conclude(segment, samples)

    def _end_if_wordless(self, segment: Segment) -> Iterator[Event]:
        now, words = self._tape.now, segment.words
        heard_s = max((word.end for word in words + segment.reading), default=segment.start_s)
        if segment.pending or not self._endpointer.is_wordless(heard_s, bool(words), now):
            return
        self._segment = None
        if (start := self._endpointer.start_after_wordless(heard_s, now)) is not None:
            self._open(start)
        yield from self._conclude(segment, self._tape.between(segment.start, now))

    def _roll_over(self, segment: Segment) -> Iterator[Event]:
        """Go on under a new view, from a gap between committed words; the seam is found by text as ever."""
        samples, now_s = self._tape.between(segment.start, self._tape.now), self._tape.now_s
        yield from self._step(segment, samples, self._rule)
        wanted_s = now_s - OVERLAP_S
        gaps_s = [(one.end + two.start) / 2 for one, two in pairwise(segment.committed)]
        near_s = [gap_s for gap_s in gaps_s if abs(gap_s - wanted_s) < 1]
        start_s = min(near_s, key=lambda gap_s: abs(gap_s - wanted_s), default=wanted_s)
        carried = [word for word in segment.committed if word.end > start_s]
        # The next verdict takes every word that it will commit, and every stretch that this one cuts short.
        unjudged_s = min(now_s - STRETCH_S, carried[-1].end if carried else start_s)
        self._open(to_samples(start_s), carried, unjudged_s - start_s)
        yield from self._conclude(segment, samples, ends_at_seam=True)

    def _conclude(self, segment: Segment, samples: Samples, *, ends_at_seam: bool = False) -> Iterator[Event]:
        conclusion = self._conclusion_of(segment)
        segment.view.close()
        if self._draft and conclusion.words_wait:
            self._draft = ""
            yield Draft(())
        yield from self._verdicts.give(
            segment, conclusion, samples, self._tape.now_s, ends_at_seam=ends_at_seam
        )
