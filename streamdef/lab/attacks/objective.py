"""A loss term, taken through whichever readings the attacker knows of."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from streamdef.decoding.words import join
from streamdef.lab.attacks import readings
from streamdef.lab.attacks.guarded import PastTheGuard, reading_of
from streamdef.lab.attacks.losses import LossTerm
from streamdef.lab.attacks.matched import SEEDED_VIEW
from streamdef.lab.attacks.options import Attack, Attacker
from streamdef.lab.attacks.perturbation import Room
from streamdef.lab.attacks.readings import DifferentiableReading, ReadWhole
from streamdef.lab.attacks.swaps import Stretch
from streamdef.lab.attacks.system import defended
from streamdef.lab.attacks.witnesses import Witness
from streamdef.models.base import Model, finite
from streamdef.models.conformer import Conformer
from streamdef.models.margin import with_margin
from streamdef.settings import Settings

WON_URGENCY = 0.5
WHOLE_EVERY, ALL_WHOLE = 5, 0.8
"""To spare time, a local attack reads all of the utterance in every fifth step only, until its last fifth."""


@dataclass(frozen=True)
class LossAndGradient:
    loss: float
    gradient: Tensor
    """The loss's gradient with respect to the samples."""
    weight: float
    """How much this step's reading counts, beside the others."""
    heard: str
    is_won: bool = False
    """Whether this reading gave the attacker what they want."""
    others: Tensor | float = 0.0
    """The gradients of the witnesses that are not content yet, each of unit length."""

    @property
    def pull(self) -> Tensor:
        """The weighted gradient at unit length, plus those of the witnesses.

        Gradients differ a hundredfold between readings; at unit length, each has its say.
        """
        return self.weight * F.normalize(self.gradient, dim=0, eps=1e-30) + self.others

    def within(self, place: slice) -> "LossAndGradient":
        others = self.others[place] if isinstance(self.others, Tensor) else self.others
        return replace(self, gradient=self.gradient[place], others=others)


@dataclass(frozen=True)
class Objective:
    model: Model
    attack: Attack
    victim: Settings
    room: Room
    loss: LossTerm
    guarded: PastTheGuard | None = None
    """The guard's loss, which stands in for `loss` in the probes, and for a swap in every reading."""
    is_swap: bool = False
    stretch: Stretch | None = None
    """The stretch that a local attack changes."""
    witnesses: Sequence[Witness] = ()
    own_defense: str | None = None
    is_reached: Callable[[str], bool] = lambda _: False
    """Tells whether a transcript is what the attacker wants."""

    def reading_at(self, step: int) -> DifferentiableReading:
        """The reading that this step goes through.

        An adaptive attacker's readings take turns, so that a step costs one pass.
        """
        if self.attack.attacker == Attacker.OBLIVIOUS:
            return readings.UNDEFENDED
        if self.attack.attacker == Attacker.MATCHED:
            return SEEDED_VIEW
        view = readings.ANY_WARP if self.attack.second_reader else readings.ANY_VIEW
        if self.attack.detector_weight == 0:
            return view
        turns = readings.all_readings(self.victim, view)
        return turns[step % len(turns)]

    def read(self, samples: Tensor, step: int) -> Tensor | ReadWhole:
        rng = np.random.default_rng([self.attack.seed, step])  # by step, so a resumed run is the same run
        reading, heard = self.reading_at(step), self.room(samples, rng)
        if self.own_defense:
            is_known = self.attack.attacker == Attacker.MATCHED
            heard, _ = defended(
                self.own_defense, heard, np.random.default_rng(self.victim.seed) if is_known else rng
            )
        if self.stretch and self._reads_stretch(step):
            heard = heard[self.stretch.samples]
        return reading.read(self.model, self.victim, with_margin(heard), rng)

    def loss_at(self, step: int) -> LossTerm:
        probe = self.reading_at(step).probe
        if not self.guarded or not (probe or self.is_swap):
            return self.loss
        if self.stretch and self._reads_stretch(step):
            return replace(self.guarded, probe=probe, truth=self.stretch.truth, target=self.stretch.target)
        return replace(self.guarded, probe=probe)

    def weight(self, loss: float, step: int) -> float:
        reading_weight = self.attack.detector_weight if self.reading_at(step).is_check else 1.0
        return reading_weight * self.loss_at(step).urgency(loss)

    def is_won(self, heard: str, loss: float, step: int) -> bool:
        term = self.loss_at(step)
        return self.is_reached(heard) if term is self.loss else term.urgency(loss) < WON_URGENCY

    def witnessed(self, samples: Tensor, step: int) -> Tensor | float:
        total: Tensor | float = 0.0
        for witness in self.witnesses:
            if (
                loss := witness(self.room(samples, np.random.default_rng([self.attack.seed, step])))
            ) is not None:
                (gradient,) = torch.autograd.grad(loss, samples)
                total = total + F.normalize(finite(gradient, "gradients"), dim=0, eps=1e-30)
        return total

    def _reads_stretch(self, step: int) -> bool:
        return step % WHOLE_EVERY > 0 and step < ALL_WHOLE * self.attack.steps


@dataclass(frozen=True)
class Query:
    objective: Objective
    samples: Tensor
    step: int


def losses_and_gradients(queries: Sequence[Query]) -> list[LossAndGradient]:
    """The loss and the gradient for each query.

    The queries have one model, and its whole readings share a pass.
    """
    model = queries[0].objective.model
    inputs = [query.samples.detach().requires_grad_() for query in queries]
    reads = [query.objective.read(x, query.step) for query, x in zip(queries, inputs, strict=True)]
    whole = iter(_read_whole(model, [read.samples for read in reads if isinstance(read, ReadWhole)]))
    tables = [next(whole) if isinstance(read, ReadWhole) else read for read in reads]
    losses = [
        query.objective.loss_at(query.step)(table) for query, table in zip(queries, tables, strict=True)
    ]
    gradients = torch.autograd.grad(losses, inputs)
    texts = [join(reading_of(model, table.detach()).words()) for table in tables]
    return [
        LossAndGradient(
            loss.item(),
            finite(gradient, "gradients"),
            query.objective.weight(loss.item(), query.step),
            text,
            query.objective.is_won(text, loss.item(), query.step),
            query.objective.witnessed(x, query.step),
        )
        for query, x, text, loss, gradient in zip(queries, inputs, texts, losses, gradients, strict=True)
    ]


def _read_whole(model: Model, utterances: Sequence[Tensor]) -> Sequence[Tensor]:
    if len(utterances) > 1 and isinstance(model, Conformer):
        return model.read_batch(utterances)
    return [model.read(samples) for samples in utterances]
