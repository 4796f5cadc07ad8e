"""Harsh copies of the audio: noise loud enough to drown a perturbation, but not the speech."""

from enum import StrEnum
from itertools import pairwise

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from streamdef.audio import SAMPLE_RATE
from streamdef.defense.warp import Warp

CLEAR_SNR_DB, REVERBERANT_SNR_DB = 5.0, 13.0
"""Reverberant speech does not survive the noise that clear speech does."""
MIDDLE_DECAY_DB, DECAY_WIDTH_DB = 2.6, 0.2
MUFFLED_HZ, MUFFLED_RELIEF_DB = 2000, 8.0
SHAPE_SAMPLES = 256
STRETCH_HOPS, MOMENT_HOPS, QUIET = 300, 41, 0.5
"""The noise falls in a stretch of 3 s that has less than this share of the utterance's power."""
VOICE_HOPS, MOST_GAIN = 100, 10.0

FFT_SAMPLES, HOP_SAMPLES, LAG_HOPS = 512, 160, 4
BAND_EDGES = (3, 12, 24, 48, 128)  # in bins: 0.1 to 4 kHz
FLOOR = 0.01  # of the loud frames' power, so that a faint sound cannot pass for a room


class Probe(StrEnum):
    """Each leaves another part of the speech, so they seldom lose the same honest word."""

    WHITE = "white"
    SHAPED = "shaped"
    """Noise with the audio's own spectrum, which covers the strong bands that white noise leaves."""
    MUFFLED = "muffled"
    """No upper bands, where a perturbation is cheapest, and softer noise."""


def probe(samples: Tensor, kind: Probe, rng: np.random.Generator, warp: Warp | None = None) -> Tensor:
    """The samples under `warp`, or a new one, and under noise.

    Differentiable, in the noise's level and shape too: an adaptive attacker may try to bend those.
    """
    x, snr_db = (warp or Warp.draw(rng))(samples), probe_snr_db(samples)
    noise, gains = torch.from_numpy(rng.standard_normal(len(x), np.float32)).to(x.device), noise_gains(x)
    if kind == Probe.SHAPED:
        noise = _filter(noise, _spectrum(x))
    elif kind == Probe.MUFFLED:
        hz = torch.linspace(0, SAMPLE_RATE / 2, SHAPE_SAMPLES, device=x.device)
        x, snr_db = _filter(x, 1 / (1 + (hz / MUFFLED_HZ) ** 8)), snr_db + MUFFLED_RELIEF_DB
    return x + gains * F.normalize(noise, dim=0) * (x - x.mean()).norm() * 10 ** (-snr_db / 20)


def noise_gains(x: Tensor, stretch_hops: int = STRETCH_HOPS) -> Tensor:
    """[samples], at most 1: noise that suits a loud voice would drown a quiet one in the same utterance.

    It never falls below what suits the moment itself, so a quiet lead does not shelter the word after it.
    """
    if len(x) <= stretch_hops * HOP_SAMPLES:
        return torch.ones_like(x)
    power = F.avg_pool1d(len(x) * F.normalize(x - x.mean(), dim=0).square()[None], HOP_SAMPLES)  # [1, hops]
    stretches = F.pad(F.avg_pool1d(power, stretch_hops, 1), (stretch_hops - 1,) * 2, value=torch.inf)
    quietest = -F.max_pool1d(-stretches, stretch_hops, 1)  # of the stretches that hold each hop
    moment = F.avg_pool1d(power, MOMENT_HOPS, 1, MOMENT_HOPS // 2, count_include_pad=False)
    gains = torch.maximum(quietest / QUIET, moment).clamp(1e-12, 1).sqrt()
    return F.interpolate(gains[None], len(x), mode="linear")[0, 0]


def levelled(x: Tensor) -> Tensor:
    """With each quiet voice that lasts a second turned up, since one within a loud one's noise is drowned."""
    return (x - x.mean()) / noise_gains(x, VOICE_HOPS).clamp_min(1 / MOST_GAIN)


def _spectrum(x: Tensor) -> Tensor:
    """The mean magnitude of each band, at any gain."""
    window = torch.hann_window(SHAPE_SAMPLES, device=x.device)
    unit = F.normalize(x - x.mean(), dim=0)
    bins = torch.stft(
        unit, SHAPE_SAMPLES, SHAPE_SAMPLES // 2, window=window, pad_mode="constant", return_complex=True
    )
    return (torch.view_as_real(bins).square().sum((1, 2)) + 1e-12).sqrt()


def _filter(x: Tensor, gains: Tensor) -> Tensor:
    """`gains` are evenly spaced, from 0 Hz to half the sample rate."""
    unit = 2 ** max(0, len(x).bit_length() - 3)
    size = -(-len(x) // unit) * unit  # one with a large prime factor takes ten times as long
    bins = torch.fft.rfft(x, size)
    fine = F.interpolate(gains[None, None], len(bins), mode="linear", align_corners=True)[0, 0]
    filtered: Tensor = torch.fft.irfft(bins * fine, size)
    return filtered[: len(x)]


def probe_snr_db(samples: Tensor) -> Tensor:
    reverberant = torch.sigmoid((MIDDLE_DECAY_DB - _decay_db(samples)) / DECAY_WIDTH_DB)
    return CLEAR_SNR_DB + (REVERBERANT_SNR_DB - CLEAR_SNR_DB) * reverberant


def _decay_db(samples: Tensor) -> Tensor:
    """How far the level of a band falls in 40 ms, on average over the loud ones. A room slows the fall."""
    x = F.pad(F.normalize(samples - samples.mean(), dim=0), (0, LAG_HOPS * HOP_SAMPLES))
    window = torch.hann_window(FFT_SAMPLES, device=x.device)
    spectrum = torch.stft(x, FFT_SAMPLES, HOP_SAMPLES, window=window, return_complex=True)
    power = torch.view_as_real(spectrum).square().sum(2)
    bands = torch.stack([power[low:high].sum(0) for low, high in pairwise(BAND_EDGES)]) + 1e-12
    level_db = 10 * torch.log10(bands + FLOOR * bands.mean(0).quantile(0.9))  # [bands, hops]
    weights = bands[:, :-LAG_HOPS].sqrt()
    return ((level_db[:, :-LAG_HOPS] - level_db[:, LAG_HOPS:]).relu() * weights).sum() / weights.sum()
