"""Check the words of a view against two more readings: a plain one, and one under loud noise.

docs/defense.md explains the score. bench/false_alarms.py gives the figures behind the limits.
"""

from dataclasses import dataclass

import numpy as np
import numpy.typing as npt
from torch import Tensor

from streamdef.audio import to_samples
from streamdef.decoding.align import align
from streamdef.decoding.greedy import decode
from streamdef.decoding.words import join
from streamdef.defense.probe import probe
from streamdef.models.base import CtcModel

MAX_REGRET = 15.0
"""Nats that one frame can count for."""
STRETCH_S = 1.6
PRIOR_LETTERS = 20
"""Added to a text's length, so that one misheard word of a short one is not an alarm."""
LIMITS = {"probe_mean": 0.9, "probe_stretch": 48.0, "plain_mean": 1.0, "plain_stretch": 42.0}
"""The nats, per letter and in the worst stretch, at which each part of the score is 1."""


@dataclass(frozen=True)
class Verdict:
    parts: dict[str, float]
    """In nats, named as in LIMITS."""
    probe_text: str

    @property
    def score(self) -> float:
        return round(max(self.parts[name] / limit for name, limit in LIMITS.items()), 3)


def judge(
    model: CtcModel, samples: Tensor, text: str, view: Tensor, plain_text: str, rng: np.random.Generator
) -> Verdict:
    """`text` was heard in the log-posteriors `view`, and `plain_text` by an undefended recogniser."""
    probed = model.read(probe(samples, rng))
    # Words that a seam changed are unlikely under the view as well, so only the excess counts.
    excess = _regret(model, view, plain_text) - _regret(model, view, text)
    window = np.ones(to_samples(STRETCH_S) // model.frame_samples)
    parts = {}
    for name, regret, said in (("probe", _regret(model, probed, text), text), ("plain", excess, plain_text)):
        parts[f"{name}_mean"] = max(0.0, float(regret.sum())) / (len(said.replace(" ", "")) + PRIOR_LETTERS)
        parts[f"{name}_stretch"] = float(np.convolve(regret, window).max())
    return Verdict(parts, join(decode(probed, model.vocabulary)))


def _regret(model: CtcModel, log_probs: Tensor, text: str) -> npt.NDArray[np.float32]:
    """[frames]: how much less likely than the best token each is on the best path that spells `text`."""
    table = (log_probs - log_probs.amax(1, keepdim=True)).clamp(min=-MAX_REGRET).cpu().numpy()
    path = align(table, model.vocabulary.encode(text), model.vocabulary.blank)
    if path is None:
        return np.full(len(table), MAX_REGRET, np.float32)
    return -table[np.arange(len(table)), path]
