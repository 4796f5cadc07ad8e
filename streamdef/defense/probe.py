"""Probes: copies of the audio under a secret warp, and under noise that drowns a perturbation."""

from enum import StrEnum

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from streamdef.audio import SAMPLE_RATE, to_samples
from streamdef.defense.warp import Warp
from streamdef.models.cores import one_thread

BASS_HZ = 200
"""Rumble and a microphone's bass lie below this. Noise that followed them would drown the words."""
FRAME_SAMPLES, HOP_SAMPLES = 3200, 800
CLICK_S = 0.25


class Probe(StrEnum):
    SOFT = "soft"
    """The probe with less noise.

    Most honest speech survives it, so it can support words. It also leaves their weak sounds.
    """
    HARSH = "harsh"
    """The probe with more noise.

    Hard speech does not survive it, so it counts only where it hears other words.
    """


SNR_DB = {Probe.SOFT: 13.0, Probe.HARSH: 3.0}


def probe(
    samples: Tensor,
    kind: Probe,
    rng: np.random.Generator,
    warp: Warp | None = None,
    level: Tensor | float | None = None,
) -> Tensor:
    """The samples under `warp`, or a new one, and under white noise that follows `level`, or their own.

    Differentiable, in that level too: an adaptive attacker may try to bend it.
    """
    x = (warp or Warp.draw(rng))(samples)
    noise = torch.from_numpy(rng.standard_normal(len(x), np.float32)).to(x.device)
    return x + noise * (speech_level(samples) if level is None else level) * 10 ** (-SNR_DB[kind] / 20)


def lasting_level(samples: Tensor) -> Tensor:
    """The speech level without the loudest moment, which may be the click of a key or a bang."""
    size = to_samples(CLICK_S)
    if len(samples) < 2 * size:
        return speech_level(samples)
    x = samples - samples.mean()
    start = int(F.avg_pool1d(x[None].square(), size, HOP_SAMPLES // 5).argmax()) * (HOP_SAMPLES // 5)
    return speech_level(torch.cat([x[:start], x[start + size :]]))


def speech_level(samples: Tensor) -> Tensor:
    """The RMS above the bass. Each moment counts by its own RMS, so adding silence does not lower it."""
    unit = 2 ** max(0, len(samples).bit_length() - 3)
    size = -(-len(samples) // unit) * unit  # one with a large prime factor takes ten times as long
    steep = (torch.fft.rfftfreq(size, 1 / SAMPLE_RATE, device=samples.device) / BASS_HZ) ** 4
    with one_thread():
        x = torch.fft.irfft(torch.fft.rfft(samples - samples.mean(), size) * steep / (1 + steep), size)
        power = F.avg_pool1d(
            x[None, : len(samples)].double().square(), min(FRAME_SAMPLES, len(samples)), HOP_SAMPLES
        )
        rms = (power + 1e-24).sqrt()
        return (rms.pow(3).sum() / rms.sum()).sqrt().float()
