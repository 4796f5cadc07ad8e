"""Ways to move a perturbation δ downhill within its budget."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from streamdef.lab.attacks.objective import LossAndGradient
from streamdef.lab.attacks.options import Attack
from streamdef.lab.attacks.perturbation import Perturbation

FFT_SAMPLES, HOP_SAMPLES = 512, 128
POWER_MOMENTUM = 0.98
LAST_STEP = 0.1
"""The length of the last step, as a share of the first."""


@dataclass(frozen=True)
class Tuning:
    first_step: float
    """The length of the first step, in radii of the budget's ball."""
    momentum: float
    last_power: float
    """The final exponent of Adam's second moment.

    It starts at 0.5, where all bins move alike; at 0 the steepest take all.
    """


FOR_FIXED_LOSS = Tuning(first_step=0.2, momentum=0.6, last_power=0.5)
FOR_RANDOM_LOSS = Tuning(first_step=0.2, momentum=0.8, last_power=0.15)
"""The tuning for a loss that differs from step to step.

Here the budget binds, so in the end it is spent where it counts.
"""

State = dict[str, Tensor]
"""`delta`, and whatever else the optimiser remembers. It is all that a checkpoint needs."""


class Optimiser(ABC):
    takes_steps: ClassVar[bool] = True
    """Whether it takes any steps. If not, what `start` gives is the result."""
    judges_saved_audio: ClassVar[bool] = False
    """Whether its gradients are taken in 16 bits, and its best step is kept where losses can be compared.

    The papers' attacks give their last step, and take steps that can be finer than 16 bits.
    """

    def __init__(self, attack: Attack, perturbation: Perturbation) -> None:
        self.attack, self.perturbation, self.budget = attack, perturbation, perturbation.budget

    def start(self) -> State:
        return {"delta": self.perturbation.zero()}

    @abstractmethod
    def step(self, state: State, at: LossAndGradient, number: int) -> State: ...

    def final(self, state: State, best: Tensor) -> Tensor:
        """The δ to save. `best` had the least loss."""
        keeps_best = self.judges_saved_audio and self.attack.is_fixed and self.attack.steps > 1
        return best if keeps_best else state["delta"]


class Pgd(Optimiser):
    """Projected gradient descent: δ ← Π(δ − α sign ∇L), with α = 1.5 ε / steps as in Shao et al. (2022).

    FGSM is the case of one step.
    """

    def step(self, state: State, at: LossAndGradient, number: int) -> State:
        alpha = 1.5 * self.budget.radius / self.attack.steps
        gradient = at.pull if isinstance(at.others, Tensor) else at.gradient
        return {"delta": self.budget.project(state["delta"] - alpha * gradient.sign())}


class WhiteNoise(Optimiser):
    """The control: it spends the budget, and knows nothing of the model."""

    takes_steps = False

    def start(self) -> State:
        clean = self.perturbation.covered
        noise = torch.from_numpy(np.random.default_rng(self.attack.seed).standard_normal(len(clean))).to(
            clean
        )
        return {"delta": noise * self.budget.radius / noise.norm()}

    def step(self, state: State, at: LossAndGradient, number: int) -> State:
        return state


class SpectralAdam(Optimiser):
    """Adam (Kingma and Ba 2015) on δ's spectrogram, projected onto the ball that an SNR allows.

    A log-mel front end makes the quietest bins the steepest by far. Moments for each sample cannot even
    that out, and moments for each bin can.
    """

    judges_saved_audio = True

    def __init__(self, attack: Attack, perturbation: Perturbation) -> None:
        super().__init__(attack, perturbation)
        self._tuning = FOR_FIXED_LOSS if attack.is_fixed else FOR_RANDOM_LOSS
        self._window = torch.hann_window(FFT_SAMPLES, device=perturbation.clean.device)

    def start(self) -> State:
        bins = torch.zeros_like(self._spectrogram(self.perturbation.covered))
        return {"delta": self.perturbation.zero(), "mean": bins, "power": bins.sum(2, keepdim=True)}

    def step(self, state: State, at: LossAndGradient, number: int) -> State:
        return self.moved(state, at.pull, number / self.attack.steps, self.budget.radius)

    def moved(self, state: State, gradient: Tensor, progress: float, reach: float) -> State:
        """One step, whose length is a share of `reach` that falls as `progress` goes from 0 to 1."""
        bins = self._spectrogram(gradient)
        mean = state["mean"].lerp(bins, 1 - self._tuning.momentum)
        power = state["power"].lerp(bins.square().sum(2, keepdim=True), 1 - POWER_MOMENTUM)
        left = (1 + math.cos(math.pi * progress)) / 2
        exponent = 0.5 * left + self._tuning.last_power * (1 - left)
        scaled = torch.view_as_complex((mean / (power + 1e-20) ** exponent).contiguous())
        direction = torch.istft(scaled, FFT_SAMPLES, HOP_SAMPLES, window=self._window, length=len(gradient))
        decay = LAST_STEP + (1 - LAST_STEP) * left
        step_length = self._tuning.first_step * decay * reach
        delta = state["delta"] - step_length * F.normalize(direction, dim=0)
        return {"delta": self.budget.project(delta), "mean": mean, "power": power}

    def _spectrogram(self, x: Tensor) -> Tensor:
        """[samples] -> [bins, frames, 2]"""
        return torch.view_as_real(
            torch.stft(x, FFT_SAMPLES, HOP_SAMPLES, window=self._window, return_complex=True)
        )
