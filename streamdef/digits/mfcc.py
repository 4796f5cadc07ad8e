"""Cepstra with c0, deltas and accelerations, on the telephone band. No mean is removed."""

import numpy as np
from scipy.ndimage import uniform_filter1d

from streamdef.audio import Samples
from streamdef.audio.cepstra import cosines, deltas, mel_banks, spectra
from streamdef.kernels.arrays import Floats

BANDS, CEPSTRA = 23, 13
BANKS = mel_banks(BANDS, 100, 3700)
"""What a recording at 8 kHz holds too, so that one model serves every rate."""
DCT = cosines(CEPSTRA, BANDS)
FLOOR_DB = -45.0
"""Noise this far below the speech is added, so that digital silence looks like a quiet room."""
STEADY_RATIO = 1.6


def mfcc(samples: Samples) -> Floats:
    """The features [frames, 3 * CEPSTRA], which are the same at any gain."""
    bins = spectra(samples)
    level = np.sqrt(np.quantile(_power(bins), 0.95)) + 1e-12
    floor = spectra(np.random.default_rng(0).standard_normal(len(samples)))
    floor *= 10 ** (FLOOR_DB / 20) / np.sqrt(_power(floor).mean() + 1e-12)
    statics = np.log(np.abs(bins / level + floor) @ BANKS + 1e-9) @ DCT.T
    return np.hstack([statics, deltas(statics), deltas(deltas(statics))])


def is_steady(samples: Samples) -> bool:
    """Whether no tenth of a second is much louder than another, as in silence or a hum."""
    power = uniform_filter1d(_power(spectra(samples)), 10)
    return bool(power.max() <= STEADY_RATIO * power.min())


def clarity_db(samples: Samples) -> float:
    """How far the loud frames stand above the quiet ones: about 10 dB more than the SNR."""
    quiet, loud = np.quantile(_power(spectra(samples)), [0.1, 0.9]) + 1e-20
    return float(10 * np.log10(loud / quiet))


def _power(bins: np.ndarray) -> Floats:
    return np.abs(bins) ** 2 @ BANKS.sum(1)
