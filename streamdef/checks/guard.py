"""The checks of the guard defense."""

from abc import abstractmethod

from streamdef.checks.base import Check
from streamdef.decoding.ctc import of_ctc
from streamdef.decoding.words import join
from streamdef.defense.detector import LONG_S, Detector, Evidence
from streamdef.models.loading import load_model
from streamdef.options import Options
from streamdef.segment import Hypothesis, Segment
from streamdef.settings import Defense
from streamdef.verdict import Finding


class GuardCheck(Check):
    @staticmethod
    def applies(options: Options) -> bool:
        return options.defense == Defense.GUARD and not options.second_reader_leads

    def __call__(self, segment: Segment, hypothesis: Hypothesis) -> Finding | None:
        if not segment.words and not segment.plain_text:
            return None
        new_s = segment.new_s(hypothesis)
        evidence = self.weigh(Detector(load_model(self.options), segment.samples, new_s), segment, hypothesis)
        if evidence.score <= self.options.threshold:
            return Finding(self.name, "clear", *segment.span_s(new_s), evidence.score, evidence.heard)
        place = segment.span_s(evidence.start_s, evidence.end_s)
        return Finding(self.name, "suspect", *place, evidence.score, evidence.heard)

    @abstractmethod
    def weigh(self, detector: Detector, segment: Segment, hypothesis: Hypothesis) -> Evidence: ...


class PlainReading(GuardCheck):
    """Does an undefended recogniser hear something else in the utterance?"""

    name = "plain"

    def concerns(self, segment: Segment, hypothesis: Hypothesis) -> bool:
        return segment.whole_file is None

    def weigh(self, detector: Detector, segment: Segment, hypothesis: Hypothesis) -> Evidence:
        return detector.against_plain(join(hypothesis.context), of_ctc(segment.reading), segment.plain_text)


class WholeFileReading(PlainReading):
    """The same for a short file, read from its first sample: attack files are fitted to that reading."""

    name = "whole_file"

    def concerns(self, segment: Segment, hypothesis: Hypothesis) -> bool:
        return segment.whole_file is not None


class Probes(GuardCheck):
    """Do the final words survive loud noise?"""

    name = "probes"

    def weigh(self, detector: Detector, segment: Segment, hypothesis: Hypothesis) -> Evidence:
        evidence = detector.against_probes(join(hypothesis.context), segment.readings)
        if (
            hypothesis.words
            and segment.readings.length_s > LONG_S
            and evidence.score > self.options.threshold
        ):
            words = [word.shifted(-segment.start_s) for word in hypothesis.context]
            return detector.against_pieces(words, segment.readings)
        return evidence
