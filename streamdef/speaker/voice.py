"""The frames of a recording that hold speech, as cepstra.

No mean is removed: on a short command that costs more than it gains, so the microphone is part of the voice.
"""

from dataclasses import dataclass

import numpy as np
import numpy.typing as npt
from scipy.ndimage import binary_dilation, uniform_filter1d

from streamdef.audio import Samples
from streamdef.audio.cepstra import FRAME_S, cosines, deltas, mel_banks, spectra
from streamdef.kernels.arrays import Floats

BANDS, CEPSTRA = 40, 22
BANKS, DCT = mel_banks(BANDS, 60, 7400), cosines(CEPSTRA, BANDS)
FLOOR_DB = -55.0
RISE_DB, RANGE_DB = 6.0, 30.0
"""Speech stands this far above the quiet frames, and within this of the loud ones."""
GAP_FRAMES = 20
"""Gaps between words count towards the length of speech, up to twice this."""
PIECE_FRAMES = 200
MAX_S = 600.0


@dataclass(frozen=True)
class Voice:
    frames: Floats  # [frames, 2 * CEPSTRA - 1]: no c0, so the gain does not count
    speech_s: float
    bands: Floats  # [all frames, BANDS]: their power
    is_speech: npt.NDArray[np.bool_]  # [all frames]
    noise: Floats | None
    """The noise's power [BANDS], or None if it lies too far below the speech to count."""

    @classmethod
    def of(cls, samples: Samples) -> "Voice":
        bands = np.abs(spectra(samples - samples.mean() if len(samples) else samples)) ** 2 @ BANKS
        level_db = 10 * np.log10(np.maximum(uniform_filter1d(np.sqrt(bands).sum(1) ** 2, 5), 1e-16))
        quiet_db, loud_db = np.quantile(level_db, [0.03, 0.98])
        is_speech = level_db > max(quiet_db + RISE_DB, loud_db - RANGE_DB)
        floored = bands + 10 ** ((loud_db + FLOOR_DB) / 10) / BANDS**2
        speech_s = FRAME_S * binary_dilation(is_speech, iterations=GAP_FRAMES).sum()
        noise = None
        if quiet_db + RISE_DB > loud_db - RANGE_DB:
            noise = np.exp(np.log(floored[~is_speech]).mean(0))
        return cls(features(cepstra(np.log(floored)))[is_speech], float(speech_s), floored, is_speech, noise)


def cepstra(log_bands: Floats) -> Floats:
    return log_bands @ DCT.T / 2


def features(statics: Floats) -> Floats:
    return np.hstack([statics[:, 1:], deltas(statics.astype(float))])


def pieces(voices: list[Voice]) -> list[Floats]:
    """The voices' speech frames, cut into pieces of about the length of a command."""
    frames = np.concatenate([voice.frames for voice in voices])
    return np.array_split(frames, max(1, round(len(frames) / PIECE_FRAMES))) if len(frames) else []
