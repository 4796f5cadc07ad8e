"""Where samples come from: files, microphones and pipes."""

import numpy as np
import numpy.typing as npt

SAMPLE_RATE = 16_000
"""The rate, in Hz, of all audio past the sources."""

Samples = npt.NDArray[np.float32]


def to_samples(seconds: float) -> int:
    return round(seconds * SAMPLE_RATE)


def after_silence(samples: Samples, seconds: float) -> Samples:
    return np.pad(samples, (to_samples(seconds), 0))
