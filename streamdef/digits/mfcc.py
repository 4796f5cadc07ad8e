"""HTK-style cepstra with c0, deltas and accelerations, on the telephone band. No mean is removed."""

import numpy as np
from scipy.fft import dct, rfft, rfftfreq
from scipy.ndimage import correlate1d, uniform_filter1d

from streamdef.audio import SAMPLE_RATE, Samples
from streamdef.kernels import Floats

WINDOW_SAMPLES, HOP_SAMPLES, FFT_SAMPLES = 400, 160, 512
FRAME_S = HOP_SAMPLES / SAMPLE_RATE
BANDS, CEPSTRA, LIFTER = 23, 13, 22
LOW_HZ, HIGH_HZ = 100, 3700
"""What a recording at 8 kHz holds too, so that one model serves every rate."""
PRE_EMPHASIS = 0.97
FLOOR_DB = -45.0
"""Noise this far below the speech is added, so that digital silence looks like a quiet room."""
STEADY_RATIO = 1.6

DCT = dct(np.eye(BANDS), norm="ortho", axis=0)[:CEPSTRA]
DCT *= (1 + LIFTER / 2 * np.sin(np.pi * np.arange(CEPSTRA) / LIFTER))[:, None]
"""[CEPSTRA, BANDS], with the lifter."""

_MELS = np.log1p(rfftfreq(FFT_SAMPLES, 1 / SAMPLE_RATE) / 700)
_CENTRES, _WIDTH = np.linspace(np.log1p(LOW_HZ / 700), np.log1p(HIGH_HZ / 700), BANDS + 2, retstep=True)
_BANKS = np.maximum(0, 1 - np.abs(_MELS[:, None] - _CENTRES[1:-1]) / _WIDTH)
_SLOPE = np.arange(-2, 3) / 10


def mfcc(samples: Samples) -> Floats:
    """[frames, 3 * CEPSTRA], the same at any gain."""
    spectra = _spectra(samples)
    level = np.sqrt(np.quantile(_power(spectra), 0.95)) + 1e-12
    hiss = np.random.default_rng(0).standard_normal(len(samples))
    floor = _spectra(hiss)
    floor *= 10 ** (FLOOR_DB / 20) / np.sqrt(_power(floor).mean() + 1e-12)
    statics = np.log(np.abs(spectra / level + floor) @ _BANKS + 1e-9) @ DCT.T
    deltas = correlate1d(statics, _SLOPE, axis=0, mode="nearest")
    return np.hstack([statics, deltas, correlate1d(deltas, _SLOPE, axis=0, mode="nearest")])


def is_steady(samples: Samples) -> bool:
    """Whether no tenth of a second is much louder than another, as in silence or a hum."""
    power = uniform_filter1d(_power(_spectra(samples)), 10)
    return bool(power.max() <= STEADY_RATIO * power.min())


def clarity_db(samples: Samples) -> float:
    """How far the loud frames stand above the quiet ones: about 10 dB more than the SNR."""
    quiet, loud = np.quantile(_power(_spectra(samples)), [0.1, 0.9]) + 1e-20
    return float(10 * np.log10(loud / quiet))


def _spectra(samples: Floats) -> np.ndarray:
    x = np.pad(samples.astype(float), (0, max(0, WINDOW_SAMPLES + 1 - len(samples))))
    frames = np.lib.stride_tricks.sliding_window_view(x[1:] - PRE_EMPHASIS * x[:-1], WINDOW_SAMPLES)
    return rfft(frames[::HOP_SAMPLES] * np.hamming(WINDOW_SAMPLES), FFT_SAMPLES)


def _power(spectra: np.ndarray) -> Floats:
    return np.abs(spectra) ** 2 @ _BANKS.sum(1)
