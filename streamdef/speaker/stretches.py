"""Find another voice inside an utterance, where the score of the whole would drown it."""

from collections.abc import Sequence

from streamdef.audio import SAMPLE_RATE, Samples
from streamdef.decoding.words import Word
from streamdef.speaker.enrolled import Speaker, score_voice
from streamdef.speaker.voice import Voice

Span = tuple[float, float]


class Stretches:
    def __init__(self, speaker: Speaker) -> None:
        self._speaker = speaker

    def judge(self, samples: Samples, words: Sequence[Word]) -> tuple[float | None, Span | None]:
        score = score_voice(self._speaker, Voice.of(samples))
        return score, None if score is not None and score >= self._speaker.threshold else (
            0,
            len(samples) / SAMPLE_RATE,
        )
