"""Cut 16 kHz audio into utterances, and step each through its view. Seams between utterances end here."""

import math
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import torch

from streamdef.audio import SAMPLE_RATE, Samples, to_samples
from streamdef.decoding.reading import Passage
from streamdef.decoding.words import Word
from streamdef.defense.readings import Voices, WholeFile
from streamdef.defense.stretches import QUIET_S, SHORTEST_S, UNPROBED_S, Stretches
from streamdef.interpreters.base import Pace
from streamdef.models.base import MAX_WHOLE_S
from streamdef.models.cores import sharing
from streamdef.models.margin import margin_samples, with_margin
from streamdef.segment import Seams, Segment
from streamdef.settings import Defense
from streamdef.stream.commit import CommitRule
from streamdef.stream.endpointer import LEAD_S, TAIL_S, Endpointer
from streamdef.stream.energy import HOP_SAMPLES
from streamdef.stream.router import Router
from streamdef.stream.stages import Stages
from streamdef.stream.tape import Tape
from streamdef.stream.utterance import Held, OpenUtterance
from streamdef.written.reader import SecondView
from streamdef.written.sentences import NO_CONTEXT

MAX_CHUNKED_S = 20.0
OVERLAP_S = 4.0
"""How much audio the next utterance reads again, when speech has no pause."""
FEWEST_WORDS = 4
"""The words that an utterance needs before a breath counts as a pause.

With fewer, hesitant speech would fall into scraps that are misheard.
"""
AFTER_BREATH_S = 0.1
HUSHED_S = 0.12
"""How much audio must follow the last word in a hush. It is little, since the model gives a word late."""
SOONER_S, LATER_S = 0.4, 0.8
"""A sentence that nothing can extend needs so much less of a pause, and one that may go on so much more."""


class Tick(NamedTuple):
    """The clock has moved on."""

    quiet_until_s: float
    """No further utterance can begin before this."""


class Heard(NamedTuple):
    """A chunk has been read, and these words have become final."""

    utterance: OpenUtterance
    final: Sequence[Word]


class Switched(NamedTuple):
    """The utterance is in another language than it began in, so what was heard of it so far is void."""

    language: str | None


class Pausing(NamedTuple):
    """A pause has begun, and the utterance will end as this segment if it lasts."""

    utterance: OpenUtterance
    segment: Segment


class Ended(NamedTuple):
    utterance: OpenUtterance
    segment: Segment


Step = Tick | Heard | Switched | Pausing | Ended


class Segmenter:
    def __init__(
        self,
        router: Router,
        context: Callable[[], Samples] | None = None,
        is_short_file: bool = False,
        whole_file: Segment | None = None,
    ) -> None:
        """`context` gives the end of the sentence that the next utterance may continue.

        `whole_file` is a short file as an undefended recogniser hears it, in one piece.
        """
        self.router, self._context, self._whole_file = router, context, whole_file
        self._open_router = router
        """The router of the open utterance, which keeps its options."""
        self._language = router.language
        """The latest language that has been announced."""
        self._sound_until = 0
        """When the gate was last open, if only for a breath."""
        self._settings = settings = router.options
        self._rng = np.random.default_rng(settings.seed)
        # Other recognisers read a short file in one piece. Commands and voices are told apart by pauses.
        self._one_piece = is_short_file and settings.defense.reads_whole and not settings.acts
        self._rule = CommitRule(settings.lookahead_s, settings.early_commit)
        self._longest = to_samples(MAX_WHOLE_S if settings.defense.reads_whole else MAX_CHUNKED_S)
        self._tape = Tape(self._longest)
        # Words that only an undefended recogniser hears need an utterance too, to get their verdict.
        self._endpointer = Endpointer(settings.pause_s, whole_file.words if whole_file else ())
        self._utterance: OpenUtterance | None = None
        self.voices = Voices(ignores_clicks=settings.finds_sentences)
        self._last_word_end_s = self._earlier_end_s = self._given_s = 0.0
        self.awaits_answer = False
        """Set while a challenge is open."""
        self.backlog_s = 0.0
        """Set by a live caller that is slow or has fallen behind, to get chunks of about this size."""
        self.is_awaited = True
        """Whether somebody waits for each verdict, so that it is worth preparing."""
        self.chunks_s: deque[float] = deque(maxlen=64)
        """The sizes of the latest chunks."""

    @property
    def now_s(self) -> float:
        return self._tape.now_s

    @property
    def is_hearing(self) -> bool:
        return self._utterance is not None

    def switch(self, router: Router) -> None:
        """Use other options for every utterance of which no word has been heard yet."""
        self.router, stages = router, router.stages
        if not (utterance := self._utterance):
            return
        # Nothing is out yet of one that is read whole, and it may hold speech that comes after this.
        if not utterance.view.partition and router.options.acts and not utterance.stages.options.acts:
            self._open(utterance.start, utterance.words, utterance.follows_seam)
        elif not utterance.has_begun:
            if utterance.stages.first_pass.model is stages.first_pass.model:
                utterance.stages, utterance.stretches, self._open_router = stages, None, router
            else:
                self._open(utterance.start, utterance.words, utterance.follows_seam)

    def mark_given(self, words: Sequence[Word]) -> None:
        """Note that these words have had their verdict.

        Even rejected ones get no second chance after a seam.
        """
        self._given_s = words[-1].end if words else self._given_s

    def feed(self, samples: Samples) -> Iterator[Step]:
        tape = self._tape
        for hops in tape.batches(samples):
            sounds = self._endpointer.sounds(hops, tape.now)
            if self._one_piece:
                tape.advance(len(hops))
                if not self._utterance and any(sounds):
                    self._open(0)
            elif not (self._utterance or any(sounds)):  # a quiet room must cost little
                tape.advance(len(hops))
                self._endpointer.skip_digital_silence(hops, tape.now)
                yield Tick(self.now_s - LEAD_S)
            else:
                for hop, is_heard in zip(hops, sounds, strict=True):
                    tape.advance(1)
                    yield Tick(self._utterance.start_s if self._utterance else self.now_s - LEAD_S)
                    yield from self._on_hop(hop, is_heard)

    def flush(self) -> Iterator[Step]:
        self._tape.take_the_rest()
        while self._utterance:
            yield from self._finish(self._utterance, self._tape.now)
        self._endpointer = Endpointer(self._settings.pause_s, origin=self._tape.now)

    def _on_hop(self, hop: Samples, is_heard: bool) -> Iterator[Step]:
        now, endpointer = self._tape.now, self._endpointer
        self._sound_until = now if is_heard else self._sound_until
        if not self._utterance:
            endpointer.skip_digital_silence(hop[None], now)
        elif self._is_prompt(self._utterance) and not self._utterance.stages.options.acts:
            is_heard &= not (
                self._utterance.hush.is_breath(hop) and len(self._utterance.words) >= FEWEST_WORDS
            )
        if endpointer.is_active(hop, now, is_heard) and not self._utterance:
            self._open(endpointer.start(now))
        if not (utterance := self._utterance):
            return
        partition = utterance.view.partition
        if utterance.stretches and not endpointer.has_paused(now, HOP_SAMPLES / SAMPLE_RATE):
            utterance.stretches.hear_sound()
        if (likely_end := endpointer.end_if_pause_lasts(now)) is None:
            utterance.early = utterance.pace = None
        elif (
            utterance.pace and utterance.pace.may_go_on and endpointer.has_paused(now, self._settings.pause_s)
        ):
            utterance.held = utterance.held or Held(
                utterance.read_to, self._so_far(utterance), utterance.early
            )
        is_paced = self._paces(utterance, likely_end or now)
        hush_s = max(TAIL_S, self._settings.pause_s - SOONER_S)
        is_hushed = utterance.stages.options.finds_sentences and utterance.hush.has_just_lasted(hop, hush_s)
        # A breath does not begin the pause anew. But it may be a soft word, so nothing ends within one.
        is_in_sound = self._is_prompt(utterance) and now - self._sound_until < to_samples(AFTER_BREATH_S)
        if likely_end and is_paced and utterance.read_to < likely_end:
            yield from self._on_pause(utterance, likely_end)
        elif is_hushed and is_paced and not likely_end and utterance.read_to < now:
            yield from self._on_hush(utterance)
        elif likely_end and endpointer.has_paused(now, self._pause_s(utterance.pace)) and not is_in_sound:
            yield from self._finish(utterance, likely_end)
        elif now - utterance.start >= self._longest:
            yield from self._roll_over(utterance)
        elif likely_end and is_paced:
            return
        elif partition and (end := utterance.start + partition.end(self.backlog_s)) <= now:
            # After the lead or an overlap, several chunks are due at once: one step takes them all.
            end = end if now - end < HOP_SAMPLES else now
            yield self._read(utterance, self._tape.between(utterance.start, end), self._rule)
            if self._is_prompt(utterance) and utterance.words:  # a soft word may have passed for a breath
                endpointer.heard_word(to_samples(utterance.words[-1].start))
            yield from self._on_chunk(utterance)
        if utterance is self._utterance:
            self._probe_ahead(utterance)

    def _is_prompt(self, utterance: OpenUtterance) -> bool:
        """Whether the utterance is free text that the English model streams, and its verdict is awaited."""
        options = utterance.stages.options
        is_guarded = options.defense == Defense.GUARD and utterance.view.partition is not None
        return self.is_awaited and options.is_free_text and is_guarded

    def _probe_ahead(self, utterance: OpenUtterance) -> None:
        """In free text, begin to probe the stretch before a short pause.

        A long stretch is worth it sooner than a short one.
        """
        now = self._tape.now
        open_from = utterance.start + (utterance.stretches.open_from if utterance.stretches else 0)
        is_pressed = self.backlog_s > self._settings.chunk_s  # no work may be wasted then
        is_long = now - open_from >= to_samples(SHORTEST_S)
        if not (
            self._endpointer.has_just_paused(now, QUIET_S if is_long else TAIL_S)
            and (is_long or not (utterance.stages.options.acts or is_pressed))
            and now - open_from > to_samples(TAIL_S)
            and self._is_prompt(utterance)
            and (utterance.words and not margin_samples(now - utterance.start))
        ):
            return
        utterance.stretches = stretches = utterance.stretches or Stretches(
            utterance.stages.first_pass, self._rng
        )
        samples, level = self._tape.between(utterance.start, now), self.voices.least_level(self.now_s)
        with sharing(self._settings):
            stretches.probe(samples, level, reads_plainly=not self._whole_file)

    def _paces(self, utterance: OpenUtterance, end: int) -> bool:
        """Whether the utterance's words have a say in when it ends."""
        return (
            utterance.stages.options.finds_sentences
            and not self.awaits_answer
            and not margin_samples(end - utterance.start)
            and self._settings.defense == Defense.GUARD
        )

    def _pause_s(self, pace: Pace | None) -> float:
        return self._settings.pause_s + (0.0 if not pace else LATER_S if pace.may_go_on else -SOONER_S)

    def _on_pause(self, utterance: OpenUtterance, end: int) -> Iterator[Step]:
        """Read up to a pause that has begun, and have a whole sentence judged at once.

        That work is lost if the speech goes on.
        """
        yield self._read(utterance, self._tape.between(utterance.start, end), None, end / SAMPLE_RATE)
        segment = self._so_far(utterance)
        if split := self._split(utterance, segment):
            yield split
            return
        utterance.pace = utterance.stages.pace(segment)
        if utterance.pace and utterance.pace.end_s is not None:
            yield Pausing(utterance, segment)
        if self._endpointer.has_paused(self._tape.now, self._pause_s(utterance.pace)):
            yield from self._finish(utterance, end)

    def _on_hush(self, utterance: OpenUtterance) -> Iterator[Step]:
        """Read up to a hush, and end the utterance if it is a sentence that nothing can extend.

        That need not wait for the gate, which an echo holds open.
        """
        yield self._read(utterance, self._tape.between(utterance.start, self._tape.now), None)
        pace = utterance.stages.pace(segment := self._so_far(utterance), HUSHED_S)
        if pace and not pace.may_go_on and not utterance.held:
            yield Pausing(utterance, segment)
            if utterance.early:
                yield from self._finish(utterance, utterance.read_to)

    def _on_chunk(self, utterance: OpenUtterance) -> Iterator[Step]:
        """After a chunk, end the utterance if it has had no word for long enough.

        Where other sound holds the gate open, a sentence ends by the time since its last word.
        """
        pace = None
        if self._paces(utterance, self._tape.now) and utterance.words:
            pace = utterance.stages.pace(segment := self._so_far(utterance), self._settings.pause_s)
            if pace and pace.end_s is not None and not utterance.held:
                utterance.held = Held(to_samples(pace.end_s + LEAD_S), segment, None)
        if pace and pace.end_s is not None and self.now_s - pace.end_s >= self._pause_s(pace):
            yield from self._finish(utterance, utterance.read_to)
        else:
            yield from self._end_if_wordless(utterance, LATER_S if pace else 0.0)

    def _split(self, utterance: OpenUtterance, segment: Segment) -> Ended | None:
        """End the utterance at the pause that it was held over, if what came after is something else."""
        held, utterance.held = utterance.held, None
        if (
            not held
            or held.segment.end_s >= segment.end_s
            or utterance.stages.continues(held.segment, segment)
        ):
            return None
        utterance.view.close()
        utterance.early = held.judged
        self._last_word_end_s = held.end / SAMPLE_RATE
        self._open(held.end)
        return Ended(utterance, held.segment)

    def _so_far(self, utterance: OpenUtterance) -> Segment:
        return self._segment(utterance, self._tape.between(utterance.start, utterance.read_to))

    def _open(
        self,
        start: int,
        carried: Sequence[Word] = (),
        follows_seam: bool = False,
        stages: Stages | None = None,
    ) -> OpenUtterance:
        if not stages:
            stages, self._open_router = self.router.stages, self.router
        self._earlier_end_s = self._last_word_end_s
        # After a seam, the utterance has its own context.
        view = stages.first_pass.view(self._rng.spawn(1)[0], None if follows_seam else self._context)
        self._utterance = OpenUtterance(stages, view, start, carried, follows_seam)
        return self._utterance

    def _read(
        self,
        utterance: OpenUtterance,
        samples: Samples,
        rule: CommitRule | None,
        not_after_s: float = math.inf,
    ) -> Heard:
        """Read the next chunk.

        `samples` are all of the utterance's so far. With no rule, every word becomes final.
        """
        partition = utterance.view.partition
        self.chunks_s.append((len(samples) - (partition.start if partition else 0)) / SAMPLE_RATE)
        if partition:
            partition.advance(len(samples))
        # Where words wait for the verdict, haste gains nothing. And short speech may yet be read anew.
        if rule and (utterance.stages.options.acts or margin_samples(len(samples))):
            rule = replace(rule, early_last=False)
        with sharing(self._settings):
            final = utterance.read(samples, rule, self._last_word_end_s, not_after_s)
        if final:
            self._last_word_end_s = final[-1].end
        return Heard(utterance, final)

    def _read_last(
        self,
        utterance: OpenUtterance,
        samples: Samples,
        rule: CommitRule | None,
        not_after_s: float = math.inf,
    ) -> Generator[Step, None, OpenUtterance]:
        """Read an utterance that ends here. Gives it as it is best read, which may be by the other model."""
        if not (self._open_router.is_routing and utterance.stages.options.second_reader_leads):
            yield self._read(utterance, samples, rule, not_after_s)
        return (yield from self._routed(utterance, samples, rule, not_after_s))

    def _routed(
        self,
        first: OpenUtterance,
        samples: Samples,
        rule: CommitRule | None,
        not_after_s: float = math.inf,
        until_s: float = math.inf,
    ) -> Generator[Step, None, OpenUtterance]:
        def reread(stages: Stages, passage: Passage | None) -> OpenUtterance:
            view = (
                SecondView(lambda *_: passage)
                if passage
                else stages.first_pass.view(self._rng.spawn(1)[0], None)
            )
            other = OpenUtterance(stages, view, first.start, first.carried, first.follows_seam)
            self._last_word_end_s = self._earlier_end_s
            self._read(other, samples, rule, not_after_s)
            return other

        router, chosen = self._open_router, first
        if not router.is_routing:
            return first
        context = self._context() if self._context and not first.follows_seam else NO_CONTEXT
        try:
            with sharing(self._settings):
                chosen = router.choose(first, samples, context, until_s, reread)
        except Exception as error:
            if first.stages.options.second_reader_leads:
                chosen = reread(router.english, None)
            chosen.second = error
        is_void = chosen is not first and (first.committed or first.pending)
        if is_void or router.language != self._language:
            self._language = router.language
            yield Switched(chosen.unread.language if chosen.unread else router.language)
        self._last_word_end_s = chosen.committed[-1].end if chosen.committed else self._earlier_end_s
        if chosen is not first:
            yield Heard(chosen, chosen.committed)
        return chosen

    def _finish(self, utterance: OpenUtterance, end: int) -> Iterator[Step]:
        end = utterance.read_to if utterance.early else max(end, utterance.read_to)
        # What passed for a breath is read too, and by this utterance alone.
        if has_breath := self._is_prompt(utterance) and self._sound_until + to_samples(TAIL_S) > end:
            end = min(self._tape.now, self._sound_until + to_samples(TAIL_S))
        samples = self._tape.between(utterance.start, end)
        if (margin := margin_samples(len(samples))) and not utterance.has_final_words:
            samples = with_margin(torch.from_numpy(samples)).numpy()
            utterance = self._open(utterance.start - margin, stages=utterance.stages)
        if not utterance.early:
            utterance = yield from self._read_last(utterance, samples, None, end / SAMPLE_RATE)
        if utterance.held and (split := self._split(utterance, self._so_far(utterance))):
            yield split
            return
        self._utterance = None
        self._endpointer.ended(end, self._tape.now, may_overlap=not has_breath)
        if utterance.stages.options.finds_sentences:
            self._endpointer.ended_sentence(end, utterance.hush)
        yield self._ended(utterance, samples)

    def _end_if_wordless(self, utterance: OpenUtterance, later_s: float) -> Iterator[Step]:
        now, words = self._tape.now, utterance.words
        heard_s = max((word.end for word in words + utterance.reading), default=utterance.start_s)
        if utterance.pending or not self._endpointer.is_wordless(heard_s + later_s, bool(words), now):
            return
        if split := utterance.held and self._split(utterance, self._so_far(utterance)):
            yield split
            return
        samples, start = (
            self._tape.between(utterance.start, now),
            self._endpointer.start_after_wordless(heard_s, now),
        )
        until_s = math.inf if start is None else start / SAMPLE_RATE
        utterance = yield from self._routed(utterance, samples, None, until_s=until_s)
        self._utterance = None
        if start is not None:
            self._open(start)
        yield self._ended(utterance, samples)

    def _roll_over(self, utterance: OpenUtterance) -> Iterator[Step]:
        """End an utterance that is too long, and go on under a new view from a gap between committed words.

        The seam is found by text, as ever.
        """
        samples, now_s = self._tape.between(utterance.start, self._tape.now), self._tape.now_s
        utterance = yield from self._read_last(utterance, samples, self._rule)
        wanted_s = now_s - OVERLAP_S
        gaps_s = [(one.end + two.start) / 2 for one, two in pairwise(utterance.committed)]
        near_s = [gap_s for gap_s in gaps_s if abs(gap_s - wanted_s) < 1]
        start_s = min(near_s, key=lambda gap_s: abs(gap_s - wanted_s), default=wanted_s)
        carried = [word for word in utterance.committed if word.end > start_s]
        self._open(to_samples(start_s), carried, follows_seam=bool(carried))
        yield self._ended(utterance, samples, goes_on=True)

    def _ended(self, utterance: OpenUtterance, samples: Samples, *, goes_on: bool = False) -> Ended:
        utterance.view.close()
        segment = self._segment(utterance, samples, goes_on=goes_on)
        if segment.words and self._settings.defense == Defense.GUARD:
            self.voices.hear(samples, self.now_s)
        return Ended(utterance, segment)

    def _segment(self, utterance: OpenUtterance, samples: Samples, *, goes_on: bool = False) -> Segment:
        whole = None if utterance.view.passage else self._whole_file
        file = WholeFile(whole.samples, whole.reading, utterance.start_s - whole.start_s) if whole else None
        stretches = utterance.stretches or Stretches(utterance.stages.first_pass, self._rng)
        # What is acted on is probed to its last sample, since a faint "don't" may lie there.
        spoken = to_samples(utterance.words[-1].end) - utterance.start if utterance.words else 0
        if (
            utterance.stages.options.acts
            or max(spoken, len(samples) - to_samples(UNPROBED_S)) > stretches.end
        ):
            stretches.hear_sound()
        return Segment(
            samples,
            utterance.start_s,
            utterance.view.reading(len(samples)),
            stretches.readings(samples, self.voices.least_level(self.now_s), file),
            heard=tuple(utterance.words),
            words=tuple(utterance.committed),
            passage=utterance.view.passage,
            second=utterance.second,
            unread=utterance.unread,
            awaits_answer=self.awaits_answer,
            _seams=Seams(utterance.follows_seam, len(utterance.carried), self._given_s, goes_on),
        )
