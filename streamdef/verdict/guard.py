"""The checks of the guard defense."""

from abc import abstractmethod

from streamdef.decoding.words import join
from streamdef.defense.detector import LONG_S, Detector, Evidence
from streamdef.results import Finding
from streamdef.settings import Defense
from streamdef.verdict.base import Check, Interpretation, Setup, Speech


class GuardCheck(Check):
    @staticmethod
    def applies(setup: Setup) -> bool:
        return setup.settings.defense == Defense.GUARD and not setup.second_reader_leads

    def __call__(self, speech: Speech, final: Interpretation) -> Finding | None:
        if not speech.words and not speech.plain_text:
            return None
        judged_s = speech.judged_s
        if final.words and final.words != speech.words:  # an interpreter may find words in the context
            judged_s = min(judged_s, max(0.0, final.words[0].start - speech.start_s))
        evidence = self.weigh(Detector(self.setup.model, speech.samples, judged_s), speech, final)
        if evidence.score <= self.setup.settings.threshold:
            return Finding(self.name, "clear", *speech.span_s(judged_s), evidence.score, evidence.heard)
        place = speech.span_s(evidence.start_s, evidence.end_s)
        return Finding(self.name, "suspect", *place, evidence.score, evidence.heard)

    @abstractmethod
    def weigh(self, detector: Detector, speech: Speech, final: Interpretation) -> Evidence: ...


class PlainReading(GuardCheck):
    """Does an undefended recogniser hear something else in the utterance?"""

    name = "plain"

    @staticmethod
    def applies(setup: Setup) -> bool:
        return GuardCheck.applies(setup) and setup.whole_file is None

    def weigh(self, detector: Detector, speech: Speech, final: Interpretation) -> Evidence:
        return detector.against_plain(final.transcript, speech.view, speech.plain_text)


class WholeFileReading(PlainReading):
    """The same for a short file, read from its first sample: attack files are fitted to that reading."""

    name = "whole_file"

    @staticmethod
    def applies(setup: Setup) -> bool:
        return GuardCheck.applies(setup) and setup.whole_file is not None


class Probes(GuardCheck):
    """Do the final words survive loud noise?"""

    name = "probes"

    def weigh(self, detector: Detector, speech: Speech, final: Interpretation) -> Evidence:
        evidence = detector.against_probes(final.transcript, speech.probing)
        words = final.in_context(speech)
        is_long = speech.probing.length_s > LONG_S and join(words) == final.transcript
        if is_long and evidence.score > self.setup.settings.threshold:
            return detector.against_pieces(words, speech.probing)
        return evidence
