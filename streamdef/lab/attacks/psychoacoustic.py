"""The imperceptible attack of Qin et al. (2019): reach the target, then sink below the mask."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from streamdef.lab.attacks.masking import Mask
from streamdef.lab.attacks.objective import LossAndGradient
from streamdef.lab.attacks.optimisers import SpectralAdam, State
from streamdef.lab.attacks.options import Attack
from streamdef.lab.attacks.perturbation import Perturbation

FIRST_STAGE = 0.25
"""The first stage's share of the steps."""
FIRST_ALPHA, ALPHA_LIMITS = 0.05, (1e-3, 10.0)
RISE, FALL = 1.06, 0.94
"""The factors on α, after a step that has the target and after one that has not."""
SECOND_STEP = 0.5
"""A second-stage step's length, as a share of a first-stage step on a budget as small as δ is now."""


class Psychoacoustic(SpectralAdam):
    """Adam in two stages, of which the second adds α times the excess over the mask.

    Both gradients have unit length.
    """

    def __init__(self, attack: Attack, perturbation: Perturbation) -> None:
        super().__init__(attack, perturbation)
        self._mask, self._first_steps = Mask(perturbation.covered), math.ceil(FIRST_STAGE * attack.steps)

    def start(self) -> State:
        kept = {"quietest": self.perturbation.zero(), "least_excess": torch.tensor(math.inf)}
        return super().start() | kept | {"alpha": torch.tensor(FIRST_ALPHA)}

    def step(self, state: State, at: LossAndGradient, number: int) -> State:
        delta = state["delta"].clone().requires_grad_()
        excess = self._mask.excess(delta)
        if at.is_won and excess < state["least_excess"]:
            state = state | {"quietest": state["delta"], "least_excess": excess.detach()}
        if number < self._first_steps:
            return state | self.moved(state, at.pull, number / self._first_steps, self.budget.radius)
        alpha = (state["alpha"] * (RISE if at.is_won else FALL)).clamp(*ALPHA_LIMITS)
        (quieter,) = torch.autograd.grad(excess, delta)
        pull = at.pull + alpha * F.normalize(quieter, dim=0, eps=1e-30)
        progress = (number - self._first_steps) / (self.attack.steps - self._first_steps)
        reach = SECOND_STEP * float(state["delta"].norm())
        return state | self.moved(state, pull, progress, reach) | {"alpha": alpha}

    def final(self, state: State, best: Tensor) -> Tensor:
        """The winning δ that passes the mask least, if there is one and the loss is fixed; else Adam's own.

        Where each step has another draw, one that was won may have been luck.
        """
        has_quietest = self.attack.is_fixed and bool(state["least_excess"].isfinite())
        return state["quietest"] if has_quietest else super().final(state, best)
