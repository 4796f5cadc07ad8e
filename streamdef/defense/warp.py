"""A secret offset and tempo, which put the model's frames where an attacker cannot know."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from streamdef.audio import SAMPLE_RATE
from streamdef.models.cores import one_thread

MAX_OFFSET_SAMPLES = 1280  # one frame of the Conformer
TEMPO_CHANGE = (0.02, 0.06)  # never near 0, which would keep a short clip on one frame grid
SINC_REACH, TAP_DEGREE = 8, 8
BLOCK_SAMPLES = 16_384  # their neighbours fill a megabyte


@dataclass(frozen=True)
class Warp:
    """A shift and a change of tempo: warped sample n is the input at position n * tempo - offset.

    Pitch moves with the tempo.
    """

    offset_samples: float = 0.0
    tempo: float = 1.0

    @classmethod
    def draw(cls, rng: np.random.Generator) -> "Warp":
        return cls(
            rng.uniform(0, MAX_OFFSET_SAMPLES), 1 + float(rng.choice([-1, 1])) * rng.uniform(*TEMPO_CHANGE)
        )

    def source(self, warped_sample: float) -> float:
        """The position in the input that a warped sample came from."""
        return max(0.0, warped_sample * self.tempo - self.offset_samples)

    def clock(self, frame_samples: int, input_samples: int, start_s: float = 0.0) -> Callable[[int], float]:
        """A function from a warped frame to its start time in the input, which began at `start_s`."""
        return lambda frame: start_s + min(self.source(frame * frame_samples), input_samples) / SAMPLE_RATE

    def length(self, input_samples: int) -> int:
        return math.ceil((input_samples + self.offset_samples) / self.tempo)

    def __call__(self, samples: Tensor, start: int = 0) -> Tensor:
        """The warped samples from `start` on, differentiably, by Lanczos interpolation."""
        if self == Warp():
            return samples[start:]
        n = torch.arange(start, self.length(len(samples)), dtype=torch.float64, device=samples.device)
        # The offset is filled with a mirror image: digital silence would skew the feature statistics.
        position = (n * self.tempo - self.offset_samples).abs().clamp(max=len(samples) - 1)
        whole = position.long()
        mean = samples.mean()  # taken out, so that the taps' ripple cannot turn a DC offset into a tone
        around = F.pad(samples - mean, (SINC_REACH - 1, SINC_REACH)).unfold(0, 2 * SINC_REACH, 1)
        polynomials, blocks = torch.tensor(_tap_polynomials(), dtype=samples.dtype, device=samples.device), []
        fraction = (position - whole - 0.5).to(samples.dtype)
        for at, x in zip(whole.split(BLOCK_SAMPLES), fraction.split(BLOCK_SAMPLES), strict=True):
            with one_thread():
                warped, *coefficients = polynomials @ around.index_select(0, at).T
            for coefficient in coefficients:
                warped = torch.addcmul(coefficient, warped, x)
            blocks.append(warped)
        return torch.cat(blocks) + mean


@cache
def _tap_polynomials() -> np.ndarray:
    """Each tap as a polynomial in the fraction of a sample (Farrow 1988): [powers, taps], highest first.

    They are right to float32's rounding, and spare two sines for each tap of each sample.
    """
    x = np.polynomial.chebyshev.chebpts1(64) / 2
    distance = x[:, None] + 0.5 - np.arange(1 - SINC_REACH, SINC_REACH + 1)
    return np.polyfit(x, np.sinc(distance) * np.sinc(distance / SINC_REACH), TAP_DEGREE)
