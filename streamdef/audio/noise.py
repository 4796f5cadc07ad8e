"""Noise, reverberation, lossy compression and telephone lines, for tests of robustness."""

import io

import numpy as np
import soundfile
from scipy.signal import butter, fftconvolve, lfilter, sosfilt

from streamdef.audio import SAMPLE_RATE, Samples


def power(samples: Samples) -> float:
    return float(np.mean(np.square(samples, dtype=np.float64)))


def snr_db(signal: Samples, noise: Samples) -> float:
    return float(10 * np.log10(max(power(signal), 1e-30) / max(power(noise), 1e-30)))


def add_noise(speech: Samples, noise: Samples, snr: float, rng: np.random.Generator) -> Samples:
    """Mix in a random stretch of `noise`, looped if it is short, at `snr` dB."""
    stretch = noise.take(rng.integers(len(noise)) + np.arange(len(speech)), mode="wrap")
    return (speech + stretch * 10 ** ((snr_db(speech, stretch) - snr) / 20)).astype(np.float32)


def reverberate(speech: Samples, impulse_response: Samples) -> Samples:
    """The speech as a room gives it back, at its old power and with its old timing."""
    wet = fftconvolve(speech, impulse_response)[np.abs(impulse_response).argmax() :][: len(speech)]
    return (wet * 10 ** (snr_db(speech, wet) / 20)).astype(np.float32)


def compress(speech: Samples) -> Samples:
    """The speech after Opus coding at about 12 kbit/s, as in a poor call."""
    file = io.BytesIO()
    soundfile.write(file, speech, SAMPLE_RATE, "OPUS", format="OGG", compression_level=0.975)
    file.seek(0)
    return soundfile.read(file, dtype="float32")[0]


def telephone(speech: Samples) -> Samples:
    """The speech through a line that passes 300 to 3,400 Hz.

    It rises by about 3 dB an octave, as handsets do.
    """
    band = butter(4, (300, 3400), "bandpass", fs=SAMPLE_RATE, output="sos")
    return lfilter([1, -0.7], 1, sosfilt(band, speech)).astype(np.float32)
