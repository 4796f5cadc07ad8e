"""The guard's two questions. Are the words contradicted? That alone is an alarm. Are they supported?"""

from abc import abstractmethod
from dataclasses import replace

from streamdef.checks.base import Check
from streamdef.decoding.marks import bare, split_mark
from streamdef.defense.guard import Evidence, Guard
from streamdef.defense.limits import Limits, Statistic, limits_for
from streamdef.defense.probe import Probe
from streamdef.options import Options
from streamdef.segment import Hypothesis, Segment
from streamdef.settings import Defense
from streamdef.verdict import Finding

HEARD_AGAIN = 0.5
"""The share of the limit above which a rival in a new warp raises no alarm. It still keeps the words back."""


def guard_of(segment: Segment, hypothesis: Hypothesis) -> Guard:
    """The `Guard` for an utterance's final words.

    A model that writes capitals finds a word likely only with them, so the text gets those back.
    """
    written = segment.passage.words if segment.passage else ()
    spellings = {bare(word.text): split_mark(word.text)[0] for word in written}
    text = [spellings.get(word.text, word.text) for word in hypothesis.context]
    times_s = [word.start - segment.start_s for word in hypothesis.context]
    return Guard(segment.reading, segment.readings, text, hypothesis.own, hypothesis.rivals, times_s)


class GuardCheck(Check):
    @staticmethod
    def applies(options: Options) -> bool:
        return options.defense == Defense.GUARD

    @property
    def limits(self) -> Limits:
        return limits_for(self.options.reader, self.options.false_alarm_rate)


class Contradiction(GuardCheck):
    """A check of whether another reading contradicts the words.

    Its score is a share of its limit, so that above 1 is suspect.
    """

    def __call__(self, segment: Segment, hypothesis: Hypothesis) -> Finding | None:
        if not (hypothesis.words or segment.words or segment.plain_text):
            return None
        guard = guard_of(segment, hypothesis)
        evidence, limit, heard = self.weigh(segment, guard)
        if (score := round(evidence.nats / limit, 3)) <= 1:
            # Speech that the view has lost altogether still leaves a gap, which may have been a "do not".
            is_heard = segment.heard or hypothesis.words
            return Finding(self.name, "clear" if is_heard else "unsupported", *segment.span_s(), score, heard)
        place = segment.span_s()
        # Where the view had to be pieced together, each other reading passes over other sentences.
        is_pieced = segment.passage and segment.passage.is_pieced
        if (
            is_pieced
            or self._is_of_a_cut(segment, guard)
            or (evidence.change and guard.in_a_new_warp(evidence.change) > HEARD_AGAIN * limit)
        ):
            return Finding(self.name, "unsupported", *place, 1.0, heard)
        if evidence.change and (words := hypothesis.context[evidence.change.first : evidence.change.end]):
            place = round(words[0].start, 3), round(words[-1].end, 3)
        return Finding(self.name, "suspect", *place, score, heard)

    def _is_of_a_cut(self, segment: Segment, guard: Guard) -> bool:
        """Whether the conflict goes away when the utterance is read all at once.

        A stretch by itself may be misheard, so it takes all of the utterance to accuse it.
        """
        if not (readings := segment.readings.at_once):
            return False
        evidence, limit, _ = self.weigh(segment, replace(guard, readings=readings))
        return evidence.nats <= limit

    @abstractmethod
    def weigh(self, segment: Segment, guard: Guard) -> tuple[Evidence, float, str]:
        """The evidence, its limit, and what the other reading says."""


class PlainReading(Contradiction):
    """Does an undefended recogniser hear something else in the utterance?"""

    name = "plain"

    def concerns(self, segment: Segment, hypothesis: Hypothesis) -> bool:
        return segment.readings.whole_file is None

    def weigh(self, segment: Segment, guard: Guard) -> tuple[Evidence, float, str]:
        return guard.plain_conflict(), self.limits[Statistic.PLAIN], segment.plain_text


class WholeFileReading(PlainReading):
    """The plain check of a short file, read from its first sample.

    Attack files are fitted to that reading.
    """

    name = "whole_file"

    def concerns(self, segment: Segment, hypothesis: Hypothesis) -> bool:
        return segment.readings.whole_file is not None


class Probes(Contradiction):
    """Are other words there, under noise?"""

    name = "probes"

    def weigh(self, segment: Segment, guard: Guard) -> tuple[Evidence, float, str]:
        heard = " ".join(bare(word.text) for word in segment.readings.probe(Probe.SOFT).words())
        return guard.probe_conflict(), self.limits[Statistic.PROBES], heard


class Support(GuardCheck):
    """Are the final words still there, under noise? If not, they may only be too hard to check."""

    name = "support"

    def __call__(self, segment: Segment, hypothesis: Hypothesis) -> Finding | None:
        if not (words := hypothesis.words):
            return None
        if segment.readings.is_faint:
            return Finding(self.name, "unsupported", words[0].start, words[-1].end)
        guard, limits = guard_of(segment, hypothesis), self.limits
        score = guard.misfit(limits[Statistic.MISFIT]) / limits[Statistic.MISFIT]
        # Otherwise the rivals are whole meanings.
        if self.options.is_free_text or (hypothesis.meaning and hypothesis.meaning.free_words):
            score = max(score, guard.stretch(limits[Statistic.STRETCH]) / limits[Statistic.STRETCH])
        score = round(max(0.0, score), 3)
        return Finding(
            self.name, "clear" if score <= 1 else "unsupported", words[0].start, words[-1].end, score
        )
