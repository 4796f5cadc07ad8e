"""Where samples come from: files, microphones and pipes."""

import math
from typing import NamedTuple

import numpy as np
import numpy.typing as npt

SAMPLE_RATE = 16_000
"""The rate, in Hz, of all audio past the sources."""

Samples = npt.NDArray[np.float32]

AUDIO_SUFFIXES = (".wav", ".flac", ".mp3", ".m4a", ".opus", ".ogg", ".webm")
MAX_DAMAGE = 1000


class Damage(NamedTuple):
    """A stretch of the audio that is known to be missing, with its times on the audio's clock."""

    start_s: float
    end_s: float
    """The stretch's end: infinite for a cut file, and `start_s` where no silence stands in for the loss."""
    message: str

    def throughout(self) -> "Damage":
        """This damage, widened to all of the audio.

        In a recording that is acted on, what is missing may have taken back any part of it.
        """
        return Damage(0.0, math.inf, self.message)


def add_damage(damage: list[Damage], new: Damage) -> None:
    """Append `new`. Once the list is full, its last stretch grows to cover `new` instead."""
    if len(damage) < MAX_DAMAGE:
        damage.append(new)
    else:
        damage[-1] = damage[-1]._replace(end_s=max(damage[-1].end_s, new.end_s))


def to_samples(seconds: float) -> int:
    return round(seconds * SAMPLE_RATE)


def after_silence(samples: Samples, seconds: float) -> Samples:
    return np.pad(samples, (to_samples(seconds), 0))
