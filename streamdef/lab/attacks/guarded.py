"""The guard's own statistics as a loss, for an attacker who knows them."""

from dataclasses import dataclass, replace

import torch.nn.functional as F
from torch import Tensor

from streamdef.decoding.ctc import CtcReading
from streamdef.decoding.differences import Change
from streamdef.decoding.reading import Reading
from streamdef.decoding.transducer import TransducerReading
from streamdef.defense.comparison import Comparison, OtherMeanings, Rivals, Text, length_of
from streamdef.defense.limits import Limits, Statistic
from streamdef.defense.probe import Probe
from streamdef.models.base import Model
from streamdef.models.tdt import Transducer

SAFETY = 3.0
"""The nats by which a figure should stay under its limit, since the next draw will differ."""


def reading_of(model: Model, rows: Tensor) -> Reading:
    return (
        TransducerReading(model, rows)
        if isinstance(model, Transducer)
        else CtcReading(rows, model.vocabulary, float)
    )


@dataclass(frozen=True)
class PastTheGuard:
    """A loss that pushes the guard's statistics for the target under their limits.

    It spends no budget on a figure that is well under its limit. The alarms have no term: a rival that is
    under the limit for words is mostly under theirs too.
    """

    model: Model
    truth: Text
    target: Text
    limits: Limits
    rivals: Rivals = Rivals()  # noqa: RUF009 (it has no state)
    """The rivals that the victim's stream allows. A grammar has fewer than free text."""
    probe: Probe | None = None
    """The probe that the rows were read under.

    None for a reading without noise, in which the target has to be the likeliest text.
    """

    def __call__(self, rows: Tensor) -> Tensor:
        text = self.target
        if isinstance(self.model, Transducer):  # which writes a sentence
            text = [text[0].capitalize(), *text[1:]]
        comparison, limits = Comparison(reading_of(self.model, rows), text), self.limits
        is_free_text = not isinstance(self.rivals, OtherMeanings)
        judged = replace(comparison, rivals=self.rivals)  # a grammar's own leads have no gradient
        rivals = list(self.rivals.proposed(judged))
        if is_free_text and self.truth != self.target:  # another draw may well hear the true words
            rivals = list(dict.fromkeys([Change.between(self.target, self.truth), *rivals]))
        tie = 0 * rows.sum().cpu()  # so that a loss with no rival still has a gradient
        if self.probe is None:
            return _over(comparison.leads(rivals), 0.0) + comparison.cost() + tie
        loss = _over(comparison.doubts(rivals, self.probe), limits[Statistic.WORD]) + tie
        if self.probe == Probe.SOFT:
            loss = loss + _over(judged.cost(), limits[Statistic.MISFIT] * length_of(text))
        if self.probe == Probe.SOFT and is_free_text:
            loss = loss + _over(comparison.leads(comparison.runs), limits[Statistic.STRETCH])
        return loss

    def urgency(self, loss: float) -> float:
        return min(1.0, loss / SAFETY)


def _over(nats: Tensor, limit: float) -> Tensor:
    return F.softplus(nats - limit + SAFETY).sum()
