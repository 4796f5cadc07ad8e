"""The speaker check."""

from streamdef.audio import to_samples
from streamdef.checks.base import Check
from streamdef.options import Options
from streamdef.segment import Hypothesis, Segment
from streamdef.verdict import Finding


class SpeakerCheck(Check):
    """Are the final words in the enrolled voice: as a whole, and in every stretch?"""

    name = "speaker"

    @staticmethod
    def applies(options: Options) -> bool:
        return options.speaker is not None

    def __call__(self, segment: Segment, hypothesis: Hypothesis) -> Finding | None:
        from streamdef.speaker.stretches import LEAD_S, judge_voice

        assert self.options.speaker
        if not (words := hypothesis.words or segment.words):
            return None
        # Without a pause, the speech before would vouch for whoever speaks next.
        from_s = 0.0 if segment.follows_pause else max(0.0, words[0].start - segment.start_s - LEAD_S)
        own = [word.shifted(-segment.start_s - from_s) for word in words]
        stretch = judge_voice(self.options.speaker, segment.samples[to_samples(from_s) :], own)
        place = segment.span_s(from_s + stretch.start_s, from_s + stretch.end_s)
        return Finding(self.name, "clear" if stretch.is_own else "other_voice", *place, stretch.score)
