"""The state of one utterance: its view, its committed words and its draft."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import torch

from streamdef.audio import SAMPLE_RATE, Samples
from streamdef.decoding.biasing import biased
from streamdef.decoding.greedy import is_credible
from streamdef.decoding.reading import Passage
from streamdef.decoding.words import Word
from streamdef.defense.stretches import Stretches
from streamdef.defense.view import View
from streamdef.gate import Judged
from streamdef.interpreters.base import Pace
from streamdef.segment import Segment, Unread
from streamdef.stream.commit import CommitRule, count_with_hotwords, find_seam
from streamdef.stream.endpointer import Hush
from streamdef.stream.stages import Stages


class Held(NamedTuple):
    """An utterance up to a pause that would have ended it, had it not been likely to go on."""

    end: int
    """Where the next utterance would begin."""
    segment: Segment
    judged: Judged | None


class OpenUtterance:
    def __init__(
        self, stages: Stages, view: View, start: int, carried: Sequence[Word], follows_seam: bool
    ) -> None:
        """After a seam, the previous utterance has committed the words `carried`, which lie past `start`."""
        self.stages, self.view, self.start, self.follows_seam = stages, view, start, follows_seam
        self.committed: list[Word] = []
        self.pending: list[Word] = []
        self.reading: list[Word] = []
        self.has_begun = view.partition is None
        """Whether a word has been heard, so that the options stay.

        An utterance that is read whole may hold any.
        """
        self.early: Judged | None = None
        """The verdict on all that has been read, if it was made as a pause began. Any new sound voids it."""
        self.pace: Pace | None = None
        """What the words said of the end, as that pause began."""
        self.hush = Hush()
        self.held: Held | None = None
        self.stretches: Stretches | None = None
        self.second: Passage | Exception | None = None
        self.unread: Unread | None = None
        self.carried = tuple(carried)
        self._final = list(carried)
        self._final_unbiased = list(carried)
        """The final words as the view heard them, which is how they are found in its next reading."""

    @property
    def start_s(self) -> float:
        return self.start / SAMPLE_RATE

    @property
    def read_to(self) -> int:
        """The position up to which chunks have been read."""
        return self.start + (self.view.partition.start if self.view.partition else 0)

    @property
    def words(self) -> list[Word]:
        """Everything heard since `start`."""
        return self._final + self.pending

    @property
    def has_final_words(self) -> bool:
        return bool(self._final)

    def read(
        self,
        samples: Samples,
        rule: CommitRule | None,
        not_before_s: float,
        not_after_s: float,
    ) -> list[Word]:
        """Read the samples since `start`, and give the newly final words: with no rule, all that remain."""
        hotwords = self.stages.options.bias
        before, now_s = self.reading, self.start_s + len(samples) / SAMPLE_RATE
        with torch.inference_mode():
            self.reading = self.view.read(torch.from_numpy(samples), self.start_s)
        if not (self._final or self.view.passage or is_credible(self.reading)):
            self.pending = []
            return []
        seam = find_seam(self._final_unbiased, self.reading)
        pending = self.reading[seam:]
        count = len(pending)
        if rule:
            count = rule.count(pending, lambda n: self.view.certainty(seam + n), now_s, before)
        if hotwords and pending:
            changes = self.view.favoured(hotwords, self.reading, seam)
            if rule:
                count = count_with_hotwords(hotwords, self.reading, changes, range(seam, seam + count), now_s)
            pending = biased(self.reading, changes)[seam:]
            self._final_unbiased += self.reading[seam : seam + count]
            count += sum(len(one.words) - (one.end - one.first) for one in changes if one.end <= seam + count)
        else:
            self._final_unbiased += pending[:count]
        self._final += pending[:count]
        timed: list[Word] = []
        for word in pending:  # drift must not put a word before one that is already out
            start = max(
                round(min(word.start, not_after_s - 0.01), 3), timed[-1].end if timed else not_before_s
            )
            end = max(round(min(word.end, not_after_s), 3), round(start + 0.01, 3))
            timed.append(replace(word, start=start, end=end, confidence=round(word.confidence, 3)))
        self.pending = timed[count:]
        self.committed += timed[:count]
        self.has_begun |= bool(timed)
        return timed[:count]
