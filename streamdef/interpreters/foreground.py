"""Which of an utterance's sound is that of its loudest voice. Times count from the first sample."""

from collections.abc import Sequence

import numpy as np
import numpy.typing as npt

from streamdef.audio import SAMPLE_RATE, Samples
from streamdef.decoding.words import Word, middle_s
from streamdef.defense.probe import BASS_HZ
from streamdef.defense.readings import FAINT_DB

FRAME_S = 0.04
REACH_S = 0.16
"""How near to a word's vowel its weak sounds lie, and the time that the model gives it."""
LONE_WORD_S = 0.8
MASKING_DB, MASKING_S = 5.0, 0.24
"""Sound that is within so much of the loudest word, for so long, may hide a word."""


class Foreground:
    def __init__(self, samples: Samples, words: Sequence[Word]) -> None:
        """The level is set by the `words`, so that a bang does not turn them into background."""
        size = round(FRAME_S * SAMPLE_RATE)
        frames = np.pad(samples, (0, size - len(samples) % size)).reshape(-1, size)
        spectra = np.fft.rfft(frames * np.hanning(size))[:, round(BASS_HZ * FRAME_S) :]
        power = np.square(np.abs(spectra)).sum(1)
        self._power = (power + np.append(power[1:], 0)) / 2
        self._times = (np.arange(len(power)) + 1) * FRAME_S
        near = np.zeros(len(power), bool)
        for word in words:
            near |= self._during(word.start - REACH_S, word.end + REACH_S)
        self._peak = int(np.argmax(self._power * near if near.any() else self._power))
        self._loud_s = self._times[self._within(FAINT_DB)]  # the rest is a television, or another voice

    @property
    def span_s(self) -> tuple[float, float]:
        return float(self._loud_s[0]), float(self._loud_s[-1])

    def is_near(self, at_s: float, reach_s: float = REACH_S) -> bool:
        return bool(np.abs(self._loud_s - at_s).min() <= reach_s)

    def own(self, words: Sequence[Word], reach_s: float = REACH_S) -> list[Word]:
        return [word for word in words if self.is_near(middle_s(word), reach_s + (word.end - word.start) / 2)]

    def lone_word_s(self) -> tuple[float, float] | None:
        """The span of the loudest sound with its weak edges, if that is as short as one word."""
        breaks = np.flatnonzero(np.diff(self._loud_s) > 2 * REACH_S) + 1
        run = next(run for run in np.split(self._loud_s, breaks) if self._times[self._peak] <= run[-1])
        return (max(0.0, run[0] - 0.24), run[-1] + 0.28) if run[-1] - run[0] <= LONE_WORD_S else None

    def may_mask(self, start_s: float, end_s: float) -> bool:
        return bool((self._within(MASKING_DB) & self._during(start_s, end_s)).sum() * FRAME_S >= MASKING_S)

    def _within(self, db: float) -> npt.NDArray[np.bool_]:
        return self._power >= self._power[self._peak] * 10 ** (-db / 10)

    def _during(self, start_s: float, end_s: float) -> npt.NDArray[np.bool_]:
        return (start_s <= self._times) & (self._times <= end_s)
