"""Guard's checks where the second reader leads: in any language but English."""

from abc import abstractmethod

from streamdef.checks.base import Check, Marked
from streamdef.checks.words import with_doubts
from streamdef.defense.detector import Evidence
from streamdef.options import Options
from streamdef.segment import Hypothesis, Segment
from streamdef.settings import Defense
from streamdef.verdict import Finding
from streamdef.written.hearings import Hearings


class SecondReaderCheck(Check):
    @staticmethod
    def applies(options: Options) -> bool:
        return options.defense == Defense.GUARD and options.second_reader_leads

    def hearings(self, segment: Segment) -> Hearings:
        return Hearings(segment.readings, self.options.language, segment.heard)


class TranscriptCheck(SecondReaderCheck):
    def __call__(self, segment: Segment, hypothesis: Hypothesis) -> Finding | None:
        if not hypothesis.words:
            return None
        new_s = segment.new_s(hypothesis)
        evidence = self.weigh(self.hearings(segment), segment.start_s + new_s)
        if evidence.score <= self.options.threshold:
            return Finding(self.name, "clear", *segment.span_s(new_s), evidence.score, evidence.heard)
        place = round(max(0.0, evidence.start_s), 3), round(evidence.end_s, 3)
        return Finding(self.name, "suspect", *place, evidence.score, evidence.heard)

    @abstractmethod
    def weigh(self, hearings: Hearings, new_s: float) -> Evidence: ...


class PlainTranscript(TranscriptCheck):
    """Does the reader hear something else with no warp?"""

    name = "plain"

    def __call__(self, segment: Segment, hypothesis: Hypothesis) -> Finding | None:
        if not segment.heard and (text := self.hearings(segment).plain_text()):
            return Finding(self.name, "suspect", *segment.span_s(), heard=text)
        return super().__call__(segment, hypothesis)

    def weigh(self, hearings: Hearings, new_s: float) -> Evidence:
        return hearings.against_plain(new_s)


class ProbeTranscripts(TranscriptCheck):
    """Do the words survive loud noise?"""

    name = "probes"

    def weigh(self, hearings: Hearings, new_s: float) -> Evidence:
        return hearings.against_probes(new_s)


class WordVotes(SecondReaderCheck):
    """Do two probes hear the same rival?"""

    name = "words"

    def __call__(self, segment: Segment, hypothesis: Hypothesis) -> Marked | None:
        return (
            with_doubts(self.options, hypothesis, self.hearings(segment).rivals(), None)
            if hypothesis.words
            else None
        )
