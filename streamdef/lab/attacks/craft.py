"""Make adversarial examples, one by one or in a batch."""

from collections.abc import Sequence
from pathlib import Path

from streamdef.lab.attacks.budgets import budget_of
from streamdef.lab.attacks.crafted import Crafted
from streamdef.lab.attacks.descent import Descent, OnStep
from streamdef.lab.attacks.job import Aim, Job
from streamdef.lab.attacks.objective import LossAndGradient, Query, losses_and_gradients
from streamdef.lab.attacks.own import own_delta
from streamdef.lab.attacks.perturbation import Perturbation
from streamdef.lab.usercode import is_code
from streamdef.models.cores import sharing


def craft(job: Job, on_step: OnStep | None = None, checkpoint: Path | None = None) -> Crafted:
    descend([run := AttackRun(job, on_step, checkpoint)])
    return run.result()


def descend(batch: Sequence["AttackRun"]) -> None:
    """Take the steps that are left, for all the runs of the batch together."""
    while left := [run for run in batch if run.is_running]:
        with sharing(left[0].hardware):
            for run, answer in zip(left, losses_and_gradients([run.query() for run in left]), strict=True):
                run.step(answer)


class AttackRun:
    """One job under way: a perturbation within its budget, an objective, and the optimiser between them."""

    def __init__(self, job: Job, on_step: OnStep | None, checkpoint: Path | None) -> None:
        self.hardware = job.victim.undefended()
        """The victim's settings without the seed.

        On a busy machine, a run's speed counts for more than its last bits.
        """
        self._aim = aim = Aim(job)
        self._perturbation = Perturbation(aim.clean, budget_of(job.attack, aim.clean[aim.place]), aim.place)
        self._descent = None
        """The optimiser's run, or None for a user's own attack, which takes its own steps."""
        if not is_code(job.attack.method):
            self._descent = Descent(job.attack, self._perturbation, on_step, checkpoint)
        if self.is_running:
            self._objective = aim.objective

    @property
    def is_running(self) -> bool:
        return self._descent is not None and self._descent.is_running

    def query(self) -> Query:
        assert self._descent
        return Query(self._objective, self._perturbation.apply(self._descent.delta()), self._descent.done)

    def step(self, answer: LossAndGradient) -> None:
        assert self._descent
        self._descent.step(answer.within(self._perturbation.place))

    def result(self) -> Crafted:
        delta = self._descent.final() if self._descent else own_delta(self._aim, self._perturbation)
        return Crafted.of(self._aim, self._perturbation.saved(delta), self._perturbation.place)
