"""The speaker check."""

from streamdef.audio import to_samples
from streamdef.results import Finding
from streamdef.verdict.base import Check, Interpretation, Setup, Speech


class SpeakerCheck(Check):
    """Are the final words in the enrolled voice: as a whole, and in every stretch?"""

    name = "speaker"

    @staticmethod
    def applies(setup: Setup) -> bool:
        return setup.choices.speaker is not None

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        assert setup.choices.speaker
        self._speaker = setup.choices.speaker

    def __call__(self, speech: Speech, final: Interpretation) -> Finding | None:
        from streamdef.speaker.stretches import LEAD_S, judge_voice

        if not (words := final.words or speech.words):
            return None
        # After a seam, the context would vouch for whoever speaks next.
        from_s = 0.0
        if speech.follows_seam:
            from_s = max(0.0, words[0].start - speech.start_s - LEAD_S)
        own = [word.shifted(-speech.start_s - from_s) for word in words]
        stretch = judge_voice(self._speaker, speech.samples[to_samples(from_s) :], own)
        place = speech.span_s(from_s + stretch.start_s, from_s + stretch.end_s)
        return Finding(self.name, "clear" if stretch.is_own else "other_voice", *place, stretch.score)
