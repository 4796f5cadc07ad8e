"""Cut 16 kHz audio into utterances, step each through its view, and report what happens."""

import math
from collections import deque
from collections.abc import Iterator, Sequence
from itertools import islice, pairwise

import numpy as np
import torch

from streamdef.audio import SAMPLE_RATE, Samples, to_samples
from streamdef.decoding.words import Word, join
from streamdef.defense.detector import STRETCH_S
from streamdef.defense.view import View
from streamdef.models.base import MAX_WHOLE_S, CtcModel
from streamdef.models.margin import margin_samples, with_margin
from streamdef.settings import Settings
from streamdef.stream.commit import CommitRule
from streamdef.stream.conclude import Conclusion, Extras
from streamdef.stream.events import Commit, Draft, Event
from streamdef.stream.gate import HOP_SAMPLES, OPENING_HOPS, Gate
from streamdef.stream.segment import Segment

MAX_CHUNKED_S = 20.0
LEAD_S = 0.5
"""Audio kept before the gate opens."""
TAIL_S = 0.3
"""Audio kept after it closes."""
WORDLESS_MARGIN_S = 0.6
"""Where noise holds the gate open, a pause is the lack of words, for this much longer."""
MAX_WORDLESS_S = 6.0
OVERLAP_S = 4.0
"""When speech has no pause, the next utterance reads this much of it again."""


class Pipeline:
    """Works in hops of 20 ms, so the result does not depend on how the input is cut into blocks."""

    def __init__(
        self,
        model: CtcModel,
        settings: Settings,
        *,
        one_piece: bool = False,
        plain: Sequence[Word] | None = None,
        extras: Extras | None = None,
    ) -> None:
        """For short files: `one_piece` ignores pauses, and `plain` is the whole file's undefended reading."""
        self._model, self._settings, self._one_piece, self._plain = model, settings, one_piece, plain
        self._rng = np.random.default_rng(settings.seed)
        self._conclusion = Conclusion(model, settings, extras or Extras(), self._rng, plain)
        self._rule = CommitRule(settings.lookahead_s, settings.early_commit)
        self._longest = to_samples(MAX_WHOLE_S if settings.defense.reads_whole else MAX_CHUNKED_S)
        self._gate = Gate()
        self._hops: deque[Samples] = deque(maxlen=self._longest // HOP_SAMPLES + 2)
        self._unread = np.zeros(0, np.float32)
        self._now = self._last_active = self._earliest_start = 0
        self._last_word_end_s = 0.0
        self._segment: Segment | None = None
        self._draft = ""
        self.backlog_s = 0.0
        """Set by a live caller that has fallen behind, to get larger chunks."""
        self.chunks_s: deque[float] = deque(maxlen=64)
        """The sizes of the latest chunks."""

    @property
    def is_hearing(self) -> bool:
        return self._segment is not None

    def feed(self, samples: Samples) -> Iterator[Event]:
        """Lazy, so that a commit is out before the verdict is computed. Read it to its end."""
        self._unread = np.concatenate([self._unread, samples])
        while len(self._unread) >= HOP_SAMPLES:
            hop, self._unread = self._unread[:HOP_SAMPLES].copy(), self._unread[HOP_SAMPLES:]
            self._hops.append(hop)
            self._now += HOP_SAMPLES
            if self._segment and self._one_piece:
                continue
            if not (self._segment or self._one_piece or np.ptp(hop)):
                # A lead of digital silence, as a noise gate gives, would skew the features' normalisation.
                self._earliest_start = max(self._earliest_start, self._now - HOP_SAMPLES)
            yield from self._on_hop(self._gate.is_active(hop))

    def close(self) -> Iterator[Event]:
        if self._segment:
            self._hops.append(self._unread)
            self._now += len(self._unread)
            yield from self._finish(self._segment, self._now)

    def _on_hop(self, is_active: bool) -> Iterator[Event]:
        now_s = self._now / SAMPLE_RATE
        # Words that only an undefended recogniser hears need an utterance too, to get their verdict.
        if is_active or any(word.start < now_s <= word.end for word in self._plain or ()):
            self._last_active = self._now
            if not self._segment:
                at_start = self._one_piece or self._now <= (OPENING_HOPS + 1) * HOP_SAMPLES
                self._open(max(self._earliest_start, 0 if at_start else self._now - to_samples(LEAD_S)))
        segment = self._segment
        if not segment or self._one_piece:
            return
        partition = segment.view.partition
        if self._now - self._last_active >= to_samples(self._settings.pause_s):
            yield from self._finish(segment, self._last_active + to_samples(TAIL_S))
        elif self._now - segment.start >= self._longest:
            yield from self._roll_over(segment)
        elif partition and (end := segment.start + partition.end(self.backlog_s)) <= self._now:
            # After the lead or an overlap, several chunks are due at once: one step takes them all.
            end = end if self._now - end < HOP_SAMPLES else self._now
            yield from self._step(segment, self._audio(segment.start, end), self._rule)
            yield from self._end_if_wordless(segment)

    def _open(self, start: int, carried: Sequence[Word] = (), judged_s: float = 0.0) -> Segment:
        view = View(self._model, self._settings, self._rng.spawn(1)[0])
        self._segment = Segment(view, start, carried, judged_s)
        return self._segment

    def _step(
        self, segment: Segment, samples: Samples, rule: CommitRule | None, not_after_s: float = math.inf
    ) -> Iterator[Event]:
        """`samples` are all of the segment's so far."""
        partition = segment.view.partition
        self.chunks_s.append((len(samples) - (partition.start if partition else 0)) / SAMPLE_RATE)
        if partition:
            partition.advance(len(samples))
        words = segment.read(samples, rule, self._last_word_end_s, not_after_s)
        if words:
            self._last_word_end_s = words[-1].end
        if self._settings.withhold:
            return
        drafted = segment.pending
        if self._conclusion.commits:
            words, drafted = [], segment.committed + drafted
        if words:
            yield Commit(tuple(words))
        draft = join(drafted)
        if draft != self._draft or (words and draft):
            yield Draft(tuple(drafted))
        self._draft = draft

    def _finish(self, segment: Segment, end: int) -> Iterator[Event]:
        read_to = segment.start + (segment.view.partition.start if segment.view.partition else 0)
        end = max(end, read_to)
        samples = self._audio(segment.start, end)
        if (margin := margin_samples(len(samples))) and not segment.has_final_words:
            samples = with_margin(torch.from_numpy(samples)).numpy()
            segment = self._open(segment.start - margin)
        yield from self._step(segment, samples, None, end / SAMPLE_RATE)
        self._segment = None
        self._earliest_start = max(self._earliest_start, min(end, self._now - to_samples(LEAD_S)))
        yield from self._conclude(segment, samples)

    def _end_if_wordless(self, segment: Segment) -> Iterator[Event]:
        """End an utterance whose gate is held open by noise. A word may just be starting, unheard as yet."""
        now_s, words = self._now / SAMPLE_RATE, segment.words
        heard_s = max((word.end for word in words + segment.reading), default=segment.start_s)
        patience_s = self._settings.pause_s + WORDLESS_MARGIN_S if words else MAX_WORDLESS_S
        if segment.pending or now_s - heard_s < patience_s:
            return
        self._segment, self._earliest_start = None, to_samples(max(heard_s + TAIL_S, now_s - 2 * LEAD_S))
        if self._last_active > self._earliest_start:
            self._open(self._earliest_start)
        yield from self._conclude(segment, self._audio(segment.start, self._now))

    def _roll_over(self, segment: Segment) -> Iterator[Event]:
        """Go on under a new view, from a gap between committed words; the seam is found by text as ever."""
        yield from self._step(segment, self._audio(segment.start, self._now), self._rule)
        start_s = self._now / SAMPLE_RATE - OVERLAP_S
        gaps_s = [(one.end + two.start) / 2 for one, two in pairwise(segment.committed)]
        start_s = min(
            (gap for gap in gaps_s if abs(gap - start_s) < 1),
            key=lambda gap: abs(gap - start_s),
            default=start_s,
        )
        carried = [word for word in segment.committed if word.end > start_s]
        # The next verdict takes every word that it will commit, and every stretch that this one cuts short.
        unjudged_s = min(self._now / SAMPLE_RATE - STRETCH_S, carried[-1].end if carried else start_s)
        self._open(to_samples(start_s), carried, unjudged_s - start_s)
        yield from self._conclude(segment, self._audio(segment.start, self._now))

    def _conclude(self, segment: Segment, samples: Samples) -> Iterator[Event]:
        if self._draft and self._conclusion.commits:
            self._draft = ""
            yield Draft(())
        yield from self._conclusion(segment, samples)

    def _audio(self, start: int, end: int) -> Samples:
        hops = list(islice(reversed(self._hops), (self._now - start) // HOP_SAMPLES + 2))
        audio = np.concatenate(hops[::-1])
        origin = self._now - len(audio)
        return audio[start - origin : end - origin]
