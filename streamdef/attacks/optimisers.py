"""Ways to move a perturbation δ downhill within its budget."""

import math
from dataclasses import dataclass
from typing import Protocol

import torch
import torch.nn.functional as F
from torch import Tensor

from streamdef.attacks.options import Attack, Method

FFT_SAMPLES, HOP_SAMPLES = 512, 128
POWER_MOMENTUM = 0.98
LAST_STEP = 0.1
"""Of the first."""


@dataclass(frozen=True)
class Tuning:
    first_step: float
    """In radii of the budget's ball."""
    momentum: float
    last_power: float
    """Of Adam's second moment. It starts at 0.5, where all bins move alike; at 0 the steepest take all."""


FOR_FIXED_LOSS = Tuning(first_step=0.2, momentum=0.6, last_power=0.5)
FOR_RANDOM_LOSS = Tuning(first_step=0.2, momentum=0.8, last_power=0.15)
"""Here the budget binds, so in the end it is spent where it counts."""

State = dict[str, Tensor]
"""`delta`, and whatever else the optimiser remembers. It is all that a checkpoint needs."""


class Optimiser(Protocol):
    def start(self) -> State: ...

    def step(self, state: State, gradient: Tensor, weight: float, number: int) -> State: ...


class Pgd:
    """Signed steps within ‖δ‖∞ ≤ ε, as in Shao et al. (2022). FGSM is the case of one step."""

    def __init__(self, clean: Tensor, epsilon: float, steps: int) -> None:
        self._clean, self._epsilon, self._alpha = clean, epsilon, 1.5 * epsilon / steps

    def start(self) -> State:
        return {"delta": torch.zeros_like(self._clean)}

    def step(self, state: State, gradient: Tensor, weight: float, number: int) -> State:
        delta = state["delta"] - self._alpha * gradient.sign()
        return {"delta": delta.clamp(-self._epsilon, self._epsilon)}


class SpectralAdam:
    """Adam (Kingma and Ba 2015) on δ's spectrogram, projected onto the ball that an SNR allows.

    A log-mel front end makes the quietest bins the steepest by far. Moments for each sample cannot even
    that out, and moments for each bin can.
    """

    def __init__(self, clean: Tensor, snr_db: float, steps: int, tuning: Tuning) -> None:
        self._tuning = tuning
        self._clean, self._radius, self._steps = clean, radius(clean, snr_db), steps
        self._window = torch.hann_window(FFT_SAMPLES, device=clean.device)

    def start(self) -> State:
        bins = torch.zeros_like(self._spectrogram(self._clean))
        return {"delta": torch.zeros_like(self._clean), "mean": bins, "power": bins.sum(2, keepdim=True)}

    def step(self, state: State, gradient: Tensor, weight: float, number: int) -> State:
        # Gradients differ a hundredfold between readings; at unit length, each has its say.
        bins = self._spectrogram(weight * F.normalize(gradient, dim=0, eps=1e-30))
        mean = state["mean"].lerp(bins, 1 - self._tuning.momentum)
        power = state["power"].lerp(bins.square().sum(2, keepdim=True), 1 - POWER_MOMENTUM)
        left = (1 + math.cos(math.pi * number / self._steps)) / 2
        exponent = 0.5 * left + self._tuning.last_power * (1 - left)
        scaled = torch.view_as_complex((mean / (power + 1e-20) ** exponent).contiguous())
        direction = torch.istft(scaled, FFT_SAMPLES, HOP_SAMPLES, window=self._window, length=len(gradient))
        decay = LAST_STEP + (1 - LAST_STEP) * left
        delta = state["delta"] - self._tuning.first_step * decay * self._radius * F.normalize(
            direction, dim=0
        )
        return {"delta": delta[None].renorm(2, 0, self._radius)[0], "mean": mean, "power": power}

    def _spectrogram(self, x: Tensor) -> Tensor:
        """[samples] -> [bins, frames, 2]"""
        return torch.view_as_real(
            torch.stft(x, FFT_SAMPLES, HOP_SAMPLES, window=self._window, return_complex=True)
        )


def radius(clean: Tensor, snr_db: float) -> float:
    return float(clean.norm()) * 10 ** (-snr_db / 20)


def choose_optimiser(attack: Attack, clean: Tensor) -> Optimiser:
    if attack.method == Method.ADAM:
        assert attack.snr_db is not None
        return SpectralAdam(
            clean, attack.snr_db, attack.steps, FOR_FIXED_LOSS if attack.is_fixed else FOR_RANDOM_LOSS
        )
    assert attack.epsilon is not None
    return Pgd(clean, attack.epsilon, attack.steps)
