"""Guard's checks where the second reader leads: in any language but English."""

from abc import abstractmethod
from dataclasses import replace

from streamdef.decoding.words import join
from streamdef.defense.detector import Evidence
from streamdef.defense.doubt import marked
from streamdef.results import Finding
from streamdef.settings import Defense
from streamdef.verdict.base import Check, Interpretation, Marked, Setup, Speech


class SecondReaderCheck(Check):
    @staticmethod
    def applies(setup: Setup) -> bool:
        return setup.settings.defense == Defense.GUARD and setup.second_reader_leads


class TranscriptCheck(SecondReaderCheck):
    def __call__(self, speech: Speech, final: Interpretation) -> Finding | None:
        if not final.words:
            return None
        evidence = self.weigh(speech, min(speech.start_s + speech.judged_s, final.words[0].start))
        if evidence.score <= self.setup.settings.threshold:
            return Finding(
                self.name, "clear", *speech.span_s(speech.judged_s), evidence.score, evidence.heard
            )
        place = round(max(0.0, evidence.start_s), 3), round(evidence.end_s, 3)
        return Finding(self.name, "suspect", *place, evidence.score, evidence.heard)

    @abstractmethod
    def weigh(self, speech: Speech, judged_s: float) -> Evidence: ...


class PlainTranscript(TranscriptCheck):
    """Does the reader hear something else with no warp?"""

    name = "plain"

    def __call__(self, speech: Speech, final: Interpretation) -> Finding | None:
        if not speech.heard and (text := speech.hearings.plain_text()):
            return Finding(self.name, "suspect", *speech.span_s(), heard=text)
        return super().__call__(speech, final)

    def weigh(self, speech: Speech, judged_s: float) -> Evidence:
        return speech.hearings.against_plain(judged_s)


class ProbeTranscripts(TranscriptCheck):
    """Do the words survive loud noise?"""

    name = "probes"

    def weigh(self, speech: Speech, judged_s: float) -> Evidence:
        return speech.hearings.against_probes(judged_s)


class WordVotes(SecondReaderCheck):
    """Do two probes hear the same rival?"""

    name = "words"

    def __call__(self, speech: Speech, final: Interpretation) -> Marked | None:
        if not final.words:
            return None
        won, words = speech.hearings.rivals(), [*final.before, *final.words, *final.after]
        judged = tuple(marked(words, won)[len(final.before) :][: len(final.words)])
        finding = Finding(self.name, "clear", judged[0].start, judged[-1].end)
        if doubted := [word for word in judged if word.doubted]:
            finding = replace(finding, heard=" ".join(won[-1].applied(join(words).split())))
            if self.setup.choices.strict:
                finding = replace(finding, outcome="doubted", start=doubted[0].start, end=doubted[-1].end)
        return Marked(finding, judged)
