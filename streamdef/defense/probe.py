"""A harsh copy of the audio: noise loud enough to drown a perturbation, but not the speech."""

from itertools import pairwise

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from streamdef.defense.warp import Warp

CLEAR_SNR_DB, REVERBERANT_SNR_DB = 5.0, 13.0
"""Reverberant speech does not survive the noise that clear speech does."""
MIDDLE_DECAY_DB, DECAY_WIDTH_DB = 2.6, 0.2

FFT_SAMPLES, HOP_SAMPLES, LAG_HOPS = 512, 160, 4
BAND_EDGES = (3, 12, 24, 48, 128)  # in bins: 0.1 to 4 kHz
FLOOR = 0.01  # of the loud frames' power, so that a faint sound cannot pass for a room


def probe(samples: Tensor, rng: np.random.Generator) -> Tensor:
    """Differentiable, in its noise level too: an adaptive attacker may try to talk that down."""
    warped = Warp.draw(rng)(samples)
    noise = torch.from_numpy(rng.standard_normal(len(warped), np.float32)).to(warped.device)
    return warped + noise * warped.std() * 10 ** (-probe_snr_db(samples) / 20)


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
