"""How large a perturbation δ may be."""

import math
from dataclasses import dataclass
from typing import Protocol

from torch import Tensor

from streamdef.audio.saving import FULL_SCALE
from streamdef.lab.attacks.options import Attack


class Budget(Protocol):
    @property
    def radius(self) -> float:
        """The radius of the ball that δ must stay in, in the budget's own norm."""

    def project(self, delta: Tensor) -> Tensor:
        """The point within the budget that is nearest to δ."""

    def round(self, delta: Tensor) -> Tensor:
        """Round δ to 16 bits, without carrying it past the budget."""


@dataclass(frozen=True)
class LinfBudget:
    """The budget ‖δ‖∞ ≤ ε."""

    radius: float

    def project(self, delta: Tensor) -> Tensor:
        return delta.clamp(-self.radius, self.radius)

    def round(self, delta: Tensor) -> Tensor:
        limit = math.floor(self.radius * FULL_SCALE)
        return (delta * FULL_SCALE).round().clamp(-limit, limit) / FULL_SCALE


@dataclass(frozen=True)
class L2Budget:
    """The budget ‖δ‖₂ ≤ radius, which is what an SNR allows."""

    radius: float

    def project(self, delta: Tensor) -> Tensor:
        return delta[None].renorm(2, 0, self.radius)[0]

    def round(self, delta: Tensor) -> Tensor:
        # Rounding adds noise, so shrink δ until the sum is no louder than δ was.
        levels, shrink = (delta * FULL_SCALE).round(), 1e-4
        while levels.norm() > delta.norm() * FULL_SCALE * (1 - 1e-5):
            levels, shrink = (delta * FULL_SCALE * max(0.0, 1 - shrink)).round(), 2 * shrink
        return levels / FULL_SCALE


def budget_of(attack: Attack, clean: Tensor) -> Budget:
    if attack.epsilon is not None:
        return LinfBudget(attack.epsilon)
    assert attack.snr_db is not None
    return L2Budget(float(clean.norm()) * 10 ** (-attack.snr_db / 20))
