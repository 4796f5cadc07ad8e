"""Run a researcher's own attack."""

from itertools import count

from torch import Tensor

from streamdef.errors import StreamdefError
from streamdef.lab import usercode
from streamdef.lab.attacks.job import Aim
from streamdef.lab.attacks.perturbation import Perturbation
from streamdef.lab.attacks.readings import ReadWhole
from streamdef.lab.attacks.system import checked_samples


class Problem:
    """What a user's attack is given.

    The attack returns the changed samples, which are then held to the budget.
    """

    def __init__(self, aim: Aim, perturbation: Perturbation) -> None:
        self._aim, self._perturbation, self._turns = aim, perturbation, count()
        self.samples = aim.clean.clone()
        """The clean audio: 16 kHz, with full scale at 1."""
        self.text, self.target = aim.text, aim.target
        """The true words, and those to be heard; None for an untargeted attack."""
        self.steps, self.seed = aim.job.attack.steps, aim.job.attack.seed
        self.radius = perturbation.budget.radius
        """The budget: ε, or else the largest L2 norm that the SNR allows."""

    def loss(self, samples: Tensor) -> Tensor:
        """The loss that the attack should lower.

        For an adaptive attacker, each call takes the next reading, with fresh draws.
        """
        objective, step = self._aim.objective, next(self._turns)
        read = objective.read(checked_samples("its call of `loss`", samples).to(self.samples), step)
        rows = self._aim.model.read(read.samples) if isinstance(read, ReadWhole) else read
        return objective.loss_at(step)(rows)

    def project(self, samples: Tensor) -> Tensor:
        """The nearest audio within the budget."""
        return self._perturbation.apply(self._perturbation.nearest(samples))


def own_delta(aim: Aim, perturbation: Perturbation) -> Tensor:
    name = aim.job.attack.method
    with usercode.running(name):
        samples = checked_samples(name, usercode.named(name)(Problem(aim, perturbation)))
    if len(samples) != len(aim.clean):
        raise StreamdefError(f"{name} gave {len(samples)} samples for {len(aim.clean)}")
    return perturbation.nearest(samples.detach().to(aim.clean))
