"""The parts of HTK-style cepstra."""

import numpy as np
import numpy.typing as npt
from scipy.fft import dct, rfft, rfftfreq
from scipy.ndimage import correlate1d

from streamdef.audio import SAMPLE_RATE

WINDOW_SAMPLES, HOP_SAMPLES, FFT_SAMPLES = 400, 160, 512
FRAME_S = HOP_SAMPLES / SAMPLE_RATE
PRE_EMPHASIS = 0.97
LIFTER = 22

Array = npt.NDArray[np.float64]


def spectra(samples: np.ndarray) -> np.ndarray:
    """The short-time spectra [frames, bins], with at least one frame."""
    x = np.pad(samples.astype(float), (0, max(0, WINDOW_SAMPLES + 1 - len(samples))))
    frames = np.lib.stride_tricks.sliding_window_view(x[1:] - PRE_EMPHASIS * x[:-1], WINDOW_SAMPLES)
    return rfft(frames[::HOP_SAMPLES] * np.hamming(WINDOW_SAMPLES), FFT_SAMPLES)


def mel_banks(bands: int, low_hz: float, high_hz: float) -> Array:
    """The triangular mel filters [bins, bands]."""
    mels = np.log1p(rfftfreq(FFT_SAMPLES, 1 / SAMPLE_RATE) / 700)
    centres, width = np.linspace(np.log1p(low_hz / 700), np.log1p(high_hz / 700), bands + 2, retstep=True)
    return np.maximum(0, 1 - np.abs(mels[:, None] - centres[1:-1]) / width)


def cosines(cepstra: int, bands: int) -> Array:
    """The DCT [cepstra, bands], with the lifter."""
    lifter = 1 + LIFTER / 2 * np.sin(np.pi * np.arange(cepstra) / LIFTER)
    return dct(np.eye(bands), norm="ortho", axis=0)[:cepstra] * lifter[:, None]


def deltas(x: Array) -> Array:
    return correlate1d(x, np.arange(-2, 3) / 10, axis=0, mode="nearest")
