"""Noisy copies of training speech, which stand in for other speakers, microphones and noises."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import soxr

from streamdef.audio import SAMPLE_RATE, Samples
from streamdef.audio.noise import add_noise

EQUALISER_BANDS = 6


@dataclass(frozen=True)
class Variation:
    """How far a copy may stray from the recordings."""

    speech_speed: float
    """The largest factor by which speech is played faster or slower."""
    noise_speed: float
    colour_db: float
    """The standard deviation of each band's gain, in the speech and in the noise."""
    snrs_db: tuple[float, float]

    def copy(self, speech: Samples, noises: Sequence[Samples], rng: np.random.Generator) -> Samples:
        """The speech in a random stretch of one of the noises, if there are any."""
        speech = self._varied(speech, self.speech_speed, rng)
        if not noises:
            return speech
        noise, length = noises[int(rng.integers(len(noises)))], int(len(speech) * self.noise_speed)
        stretch = noise.take(rng.integers(len(noise)) + np.arange(length), mode="wrap")
        return add_noise(
            speech, self._varied(stretch, self.noise_speed, rng), rng.uniform(*self.snrs_db), rng
        )

    def _varied(self, samples: Samples, speed: float, rng: np.random.Generator) -> Samples:
        samples = soxr.resample(samples, SAMPLE_RATE * speed ** rng.uniform(-1, 1), SAMPLE_RATE)
        spectrum = np.fft.rfft(samples)
        bands = np.sqrt(np.linspace(0, 2, len(spectrum))) * (EQUALISER_BANDS - 1)  # the last is at 4 kHz
        gains_db = np.interp(bands, range(EQUALISER_BANDS), rng.normal(0, self.colour_db, EQUALISER_BANDS))
        return np.fft.irfft(spectrum * 10 ** (gains_db / 20), len(samples)).astype(np.float32)


VARIATIONS = (Variation(1.08, 1.0, 0.0, (-2.0, 25.0)), Variation(1.16, 1.33, 4.5, (-3.0, 18.0)))
"""Copies take turns at a mild one and a wide one. On held-out speakers, the two did better than either."""
