"""The cepstral front ends and Gaussian mixtures in torch, for gradients. Tests hold each to its twin."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from streamdef.audio.cepstra import FFT_SAMPLES, HOP_SAMPLES, PRE_EMPHASIS, WINDOW_SAMPLES
from streamdef.digits import mfcc
from streamdef.kernels.gmm import Mixtures
from streamdef.speaker import voice


def digit_frames(samples: Tensor) -> Tensor:
    """The digit models' MFCC frames, as `digits.mfcc.mfcc` gives them."""
    bins, banks = _spectra(samples), torch.from_numpy(mfcc.BANKS)
    level = (_power(bins) @ banks.sum(1)).quantile(0.95).sqrt() + 1e-12
    floor = _spectra(torch.from_numpy(np.random.default_rng(0).standard_normal(len(samples))))
    floor = floor * 10 ** (mfcc.FLOOR_DB / 20) / (_power(floor) @ banks.sum(1)).mean().sqrt()
    statics = ((bins / level + floor).abs() @ banks + 1e-9).log() @ torch.from_numpy(mfcc.DCT).T
    return torch.cat([statics, _deltas(statics), _deltas(_deltas(statics))], 1)


def voice_frames(samples: Tensor, heard: voice.Voice) -> Tensor:
    """The speaker check's cepstral frames, as in `heard.frames`.

    Which frames are speech, and the floor under their bands, are taken as given.
    """
    bands = _power(_spectra(samples - samples.mean())) @ torch.from_numpy(voice.BANKS)
    floored = torch.from_numpy(heard.bands) + (bands - bands.detach())
    statics = floored.log() @ torch.from_numpy(voice.DCT).T / 2
    return torch.cat([statics[:, 1:], _deltas(statics)], 1)[torch.from_numpy(heard.is_speech)]


def log_likelihoods(mixtures: Mixtures, frames: Tensor) -> Tensor:
    """The log-likelihoods [frames, states], as `Mixtures.score` gives them."""
    terms = torch.cat([frames**2, frames, torch.ones_like(frames[:, :1])], 1)
    return (terms @ torch.from_numpy(mixtures.quadratic)).unflatten(1, mixtures.weights.T.shape).logsumexp(1)


def _spectra(samples: Tensor) -> Tensor:
    x = samples.cpu().double()
    frames = (x[1:] - PRE_EMPHASIS * x[:-1]).unfold(0, WINDOW_SAMPLES, HOP_SAMPLES)
    return torch.fft.rfft(frames * torch.from_numpy(np.hamming(WINDOW_SAMPLES)), FFT_SAMPLES)


def _power(bins: Tensor) -> Tensor:
    return torch.view_as_real(bins).square().sum(2)


def _deltas(x: Tensor) -> Tensor:
    return F.pad(x.T, (2, 2), "replicate").T.unfold(0, 5, 1) @ (torch.arange(-2, 3).to(x) / 10)
