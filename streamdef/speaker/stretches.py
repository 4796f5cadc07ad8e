"""Find another voice inside an utterance, where the score of the whole would drown it.

bench/strangers.py measures these rules. They were chosen on LibriSpeech.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from streamdef.audio import SAMPLE_RATE, Samples, to_samples
from streamdef.decoding.words import Word
from streamdef.speaker.enrolled import Speaker, score_voice
from streamdef.speaker.voice import Voice

LEAD_S, TAIL_S = 0.15, 0.3
"""A word's sound reaches about this far beyond its times."""
BREAK_S = 0.35
"""The least gap between two words' times that is a break.

Voices mostly take turns at such a break, so each part must pass.
"""
SHORT_FRAMES, SHORT_RELIEF = 60, 0.5
"""The frames below which a part is short, and how much lower its threshold is.

On a word or two the enrolled voice scores lower.
"""
WINDOW_S, WINDOW_RELIEF = 0.6, 1.0
"""The least length of a window, and how much lower its threshold is.

Windows find a voice that cuts in. They are many, so their threshold is lower than a short part's.
"""


@dataclass(frozen=True)
class Stretch:
    start_s: float
    end_s: float
    score: float | None
    is_own: bool


def judge_voice(speaker: Speaker, samples: Samples, words: Sequence[Word]) -> Stretch:
    """The first stretch that is not the speaker's, or else the whole. Times count from the first sample."""

    whole, whole_s = Voice.of(samples), len(samples) / SAMPLE_RATE

    def scored(start_s: float, end_s: float) -> tuple[float | None, int]:
        # A word or two have too few quiet frames to tell their own noise.
        voice = replace(Voice.of(samples[to_samples(start_s) : to_samples(end_s)]), noise=whole.noise)
        return score_voice(speaker, voice), len(voice.frames)

    whole_score = score_voice(speaker, whole)
    if whole_score is None or whole_score < speaker.threshold:
        return Stretch(0.0, whole_s, whole_score, is_own=False)
    parts = set(_parts(words))
    for run in sorted({*parts, *_windows(words)}):
        start_s, end_s = _sound_of(words, *run)
        score, frames = scored(start_s, end_s)
        relief = WINDOW_RELIEF
        if run in parts:
            relief = SHORT_RELIEF if frames < SHORT_FRAMES else 0.0
        if score is None or score < speaker.threshold - relief:
            return Stretch(start_s, end_s, score, is_own=False)
    return Stretch(0.0, whole_s, whole_score, is_own=True)


def _parts(words: Sequence[Word]) -> Iterator[tuple[int, int]]:
    """Each run of words between two breaks, as its first word and the one after its last."""
    breaks = [n for n in range(1, len(words)) if words[n].start - words[n - 1].end >= BREAK_S]
    return pairwise([0, *breaks, len(words)])


def _windows(words: Sequence[Word]) -> Iterator[tuple[int, int]]:
    """From each word on, the shortest run that lasts WINDOW_S, if there is one."""
    for first, word in enumerate(words):
        if ends := [n + 1 for n in range(first, len(words)) if words[n].end - word.start >= WINDOW_S]:
            yield first, ends[0]


def _sound_of(words: Sequence[Word], first: int, end: int) -> tuple[float, float]:
    start_s, end_s = words[first].start - LEAD_S, words[end - 1].end + TAIL_S
    if first > 0:
        start_s = max(start_s, words[first - 1].end)
    if end < len(words):
        end_s = min(end_s, words[end].start)
    return max(0.0, start_s), max(0.0, end_s)
