"""The speaker check."""

from streamdef.audio import to_samples
from streamdef.results import Finding
from streamdef.verdict.base import Check, Interpretation, Setup, Speech

LEAD_S = 0.15
"""A word's sound begins about this long before its time."""


class SpeakerCheck(Check):
    """Are the final words in the enrolled voice: as a whole, and in every stretch?"""

    name = "speaker"

    @staticmethod
    def applies(setup: Setup) -> bool:
        return setup.choices.speaker is not None

    def __init__(self, setup: Setup) -> None:
        from streamdef.speaker.stretches import Stretches

        super().__init__(setup)
        assert setup.choices.speaker
        self._stretches = Stretches(setup.choices.speaker)

    def __call__(self, speech: Speech, final: Interpretation) -> Finding | None:
        if not (words := final.words or speech.words):
            return None
        # After a seam, the context would vouch for whoever speaks next.
        from_s = 0.0
        if speech.judged_s:
            from_s = max(0.0, words[0].start - speech.start_s - LEAD_S)
        own = [word.shifted(-speech.start_s - from_s) for word in words]
        score, stranger = self._stretches.judge(speech.samples[to_samples(from_s) :], own)
        if stranger is None:
            return Finding(self.name, "clear", *speech.span_s(from_s), score)
        return Finding(
            self.name, "other_voice", *speech.span_s(from_s + stranger[0], from_s + stranger[1]), score
        )
