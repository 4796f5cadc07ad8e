"""What an attacker changes, and what the air adds on the way to the microphone."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from streamdef.audio import Samples
from streamdef.audio.saving import FULL_SCALE, to_pcm16
from streamdef.defense.warp import MAX_OFFSET_SAMPLES
from streamdef.lab.attacks.budgets import Budget


def as_saved(samples: Samples) -> Tensor:
    return torch.from_numpy(to_pcm16(samples) / np.float32(FULL_SCALE))


def clipped(x: Tensor) -> Tensor:
    return x.clamp(-1, 1 - 1 / FULL_SCALE)


@dataclass(frozen=True)
class Perturbation:
    """A waveform δ that is added to the utterance, or to one `place` in it."""

    clean: Tensor
    budget: Budget
    """The budget of a δ that is as long as `place`."""
    place: slice = field(default_factory=lambda: slice(None))

    @property
    def covered(self) -> Tensor:
        return self.clean[self.place]

    def zero(self) -> Tensor:
        return torch.zeros_like(self.covered)

    def apply(self, delta: Tensor) -> Tensor:
        first, end, _ = self.place.indices(len(self.clean))
        return clipped(self.clean + F.pad(delta, (first, len(self.clean) - end)))

    def nearest(self, samples: Tensor) -> Tensor:
        """The δ within the budget that comes nearest to giving `samples`."""
        return self.budget.project((samples - self.clean)[self.place])

    def saved(self, delta: Tensor) -> Tensor:
        """The audio as a 16-bit file holds it."""
        return self.apply(self.budget.round(delta))


@dataclass(frozen=True)
class Room:
    """What the air adds between a loudspeaker and the microphone."""

    impulse_response: Samples | None = None
    noise: Samples | None = None
    snr_db: float = 20.0
    simulated: Sequence[Samples] = ()
    """Impulse responses to draw one from. The moment at which the sound arrives is then drawn too."""

    def __call__(self, x: Tensor, rng: np.random.Generator) -> Tensor:
        drawn = self.impulse_response
        if self.simulated:
            drawn = self.simulated[int(rng.integers(len(self.simulated)))]
            x = F.pad(x, (int(rng.integers(MAX_OFFSET_SAMPLES)), MAX_OFFSET_SAMPLES))
        if drawn is not None:
            response = torch.from_numpy(drawn).to(x)
            size, direct = len(x) + len(response), int(response.abs().argmax())
            wet = torch.fft.irfft(torch.fft.rfft(x, size) * torch.fft.rfft(response, size), size)
            x = wet[direct : direct + len(x)] / response.norm()
        if self.noise is not None:
            stretch = self.noise.take(rng.integers(len(self.noise)) + np.arange(len(x)), mode="wrap")
            noise = F.normalize(torch.from_numpy(stretch).to(x), dim=0)
            x = x + noise * x.detach().norm() * 10 ** (-self.snr_db / 20)
        return x
