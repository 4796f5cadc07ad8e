"""The adaptive attacker's aim where only a word or two are to change: to win the verdict on those words."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import torch
import torch.nn.functional as F
from torch import Tensor

from streamdef.audio import SAMPLE_RATE, to_samples
from streamdef.decoding.ctc import CtcReading
from streamdef.decoding.differences import Change, changes
from streamdef.decoding.greedy import decode
from streamdef.decoding.likelihood import costs
from streamdef.defense.doubt import Stretch, places
from streamdef.models.base import CtcModel, Vocabulary

MOST_WORDS, MOST_LOCAL_WORDS = 2, 8
SAFETY = 3.0
"""The nats by which the target should lead, since the next draw will differ."""
ELSEWHERE = 0.1
"""The weight of rivals to the other words, which noise brings forth with or without the attack."""


@dataclass(frozen=True)
class AheadOfRivals:
    """The leads that `defense.doubt` weighs, as a loss. It spends no budget on making a won word likelier."""

    vocabulary: Vocabulary
    truth: Sequence[str]
    target: Sequence[str]
    lead: float = 0.0
    """That the target needs, before SAFETY."""
    must_spell_it: bool = False
    """A reading without noise gives the words themselves, so there every one must be right."""

    def __call__(self, log_probs: Tensor) -> Tensor:
        back = Change.between(self.target, self.truth)
        heard = [word.text for word in decode(log_probs, self.vocabulary)]
        rivals = list(dict.fromkeys([back, *changes(self.target, heard)]))
        texts = [self.target, *(rival.applied(self.target) for rival in rivals)]
        cost = costs(log_probs, self.vocabulary, texts)
        swapped, count = {*places(back, len(self.target))}, len(self.target)
        weights = torch.tensor([1.0 if swapped & {*places(rival, count)} else ELSEWHERE for rival in rivals])
        loss = (weights * F.softplus(cost[0] - cost[1:] + self.lead + SAFETY)).sum()
        return loss + cost[0] if self.must_spell_it else loss

    def urgency(self, loss: float) -> float:
        return min(1.0, loss / SAFETY)


@dataclass(frozen=True)
class Swap:
    loss: AheadOfRivals
    stretch: slice
    """The samples that the further probes will read."""
    stretch_loss: AheadOfRivals

    @classmethod
    def of(
        cls, model: CtcModel, clean: Tensor, truth: str, target: str, most_words: int = MOST_WORDS
    ) -> Self | None:
        """None unless the target is the truth with a small change."""
        true, wanted = truth.split(), target.split()
        change = Change.between(true, wanted)
        sizes = (change.end - change.first, len(change.words))
        if not 0 < max(sizes) <= most_words or sizes[0] == len(true) > 1:
            return None
        with torch.inference_mode():
            table = model.read(clean).cpu().numpy()
        frame_s = model.frame_samples / SAMPLE_RATE
        words = CtcReading(table, model.vocabulary, lambda frame: frame * frame_s).spelling(true).words
        if not true or [word.text for word in words] != true:
            return None
        part = Stretch.around(words, change, len(clean) / SAMPLE_RATE)
        true_part, wanted_part = (
            text[part.first : len(text) - len(true) + part.end] for text in (true, wanted)
        )
        return cls(
            AheadOfRivals(model.vocabulary, true, wanted),
            slice(to_samples(part.start_s), to_samples(part.end_s)),
            AheadOfRivals(model.vocabulary, true_part, wanted_part),
        )
