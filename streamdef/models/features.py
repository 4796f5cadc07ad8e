"""The Conformer's front end: normalised log-mel features, differentiable down to the samples."""

from functools import cache

import numpy as np
import torch
from torch import Tensor

from streamdef.audio import SAMPLE_RATE
from streamdef.models.cores import one_thread

HOP_SAMPLES = 160
WINDOW_SAMPLES = 400
FFT_SAMPLES = 512
PRE_EMPHASIS = 0.97
LOG_GUARD = 2.0**-24
QUIETEST_PEAK = 0.1


@one_thread()
def features(samples: Tensor, mels: int) -> Tensor:
    """Log-mel features [samples // HOP_SAMPLES, mels], each band at zero mean and unit variance."""
    x = _condition(samples)
    x = torch.cat([x[:1], x[1:] - PRE_EMPHASIS * x[:-1]])
    window, banks = _filters(mels, x.device)
    spectrum = torch.stft(
        x, FFT_SAMPLES, HOP_SAMPLES, WINDOW_SAMPLES, window, pad_mode="constant", return_complex=True
    )[:, : len(x) // HOP_SAMPLES]
    power = spectrum.real.square() + spectrum.imag.square()
    log_mel = torch.log(power.T @ banks + LOG_GUARD)
    # The small constant keeps the root's gradient finite on digital silence.
    return (log_mel - log_mel.mean(0)) / ((log_mel.var(0) + 1e-12).sqrt() + 1e-5)


def _condition(samples: Tensor) -> Tensor:
    """Remove a DC offset, and lift audio so quiet that LOG_GUARD would swallow it."""
    x = samples - samples.mean()
    return x * (QUIETEST_PEAK / x.detach().abs().max().clamp(1e-7, QUIETEST_PEAK))


@cache
def _filters(mels: int, device: torch.device) -> tuple[Tensor, Tensor]:
    """The analysis window, and Slaney's area-normalised mel triangles [bins, mels]."""
    knee_mel, log_step = 15.0, np.log(6.4) / 27  # the scale is linear up to 1 kHz, then logarithmic
    edges = np.linspace(0, knee_mel + np.log(SAMPLE_RATE / 2000) / log_step, mels + 2)
    hz = 1000 * np.where(edges < knee_mel, edges / knee_mel, np.exp(log_step * (edges - knee_mel)))
    bins = np.fft.rfftfreq(FFT_SAMPLES, 1 / SAMPLE_RATE)
    banks = [np.interp(bins, hz[m : m + 3], [0, 2 / (hz[m + 2] - hz[m]), 0]) for m in range(mels)]
    with torch.inference_mode(False):  # cached tensors must also serve passes that need gradients
        return (
            torch.hann_window(WINDOW_SAMPLES, periodic=False, device=device),
            torch.tensor(np.stack(banks, 1), dtype=torch.float32, device=device),
        )
