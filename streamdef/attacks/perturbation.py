"""What an attacker changes, and what the air adds on the way to the microphone."""

from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from streamdef.attacks.budgets import Budget
from streamdef.audio import Samples
from streamdef.audio.files import FULL_SCALE


@dataclass(frozen=True)
class Perturbation:
    """A waveform δ that is added to the whole utterance."""

    clean: Tensor
    budget: Budget

    def zero(self) -> Tensor:
        return torch.zeros_like(self.clean)

    def apply(self, delta: Tensor) -> Tensor:
        return (self.clean + delta).clamp(-1, 1 - 1 / FULL_SCALE)

    def saved(self, delta: Tensor) -> Tensor:
        """The audio as a 16-bit file holds it."""
        return self.apply(self.budget.round(delta))


@dataclass(frozen=True)
class Room:
    """What the air adds between a loudspeaker and the microphone."""

    impulse_response: Samples | None = None
    noise: Samples | None = None
    snr_db: float = 20.0

    def __call__(self, x: Tensor, rng: np.random.Generator) -> Tensor:
        if self.impulse_response is not None:
            response = torch.from_numpy(self.impulse_response).to(x)
            size, direct = len(x) + len(response), int(response.abs().argmax())
            wet = torch.fft.irfft(torch.fft.rfft(x, size) * torch.fft.rfft(response, size), size)
            x = wet[direct : direct + len(x)] / response.norm()
        if self.noise is not None:
            stretch = self.noise.take(rng.integers(len(self.noise)) + np.arange(len(x)), mode="wrap")
            noise = F.normalize(torch.from_numpy(stretch).to(x), dim=0)
            x = x + noise * x.detach().norm() * 10 ** (-self.snr_db / 20)
        return x
