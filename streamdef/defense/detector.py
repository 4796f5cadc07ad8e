"""Check the words of a view against a plain reading, and against probes under loud noise.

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
from streamdef.defense.probe import Probe, probe
from streamdef.models.base import CtcModel

MAX_REGRET = 15.0
"""Nats that one frame can count for."""
STRETCH_S = 1.6
PRIOR_LETTERS = 20
"""Added to a text's length, so that one misheard word of a short one is not an alarm."""
LIMITS = {"probe_mean": 0.85, "probe_stretch": 48.0, "plain_mean": 1.0, "plain_stretch": 42.0}
"""The nats, per letter and in the worst stretch, at which each part of the score is 1."""
SETTLED = 0.6
"""The score below which the first probe is enough. That spares most honest speech the others."""


@dataclass(frozen=True)
class Verdict:
    score: float
    probe_text: str
    """Under the first probe."""


def judge(
    model: CtcModel,
    samples: Tensor,
    text: str,
    view: Tensor,
    plain_text: str,
    rng: np.random.Generator,
    judged_s: float = 0.0,
) -> Verdict:
    """`text` was heard in the log-posteriors `view`, and `plain_text` by an undefended recogniser.

    The first `judged_s` seconds have had their verdict, and are context only.
    """
    window = np.ones(to_samples(STRETCH_S) // model.frame_samples)
    judged = to_samples(judged_s) / max(1, len(samples))  # as a share, since each reading has its own tempo

    def parts(name: str, regret: npt.NDArray[np.float32], said: str) -> list[float]:
        regret, letters = regret[int(judged * len(regret)) :], (1 - judged) * len(said.replace(" ", ""))
        mean = max(0.0, float(regret.sum())) / (letters + PRIOR_LETTERS)
        return [mean / LIMITS[f"{name}_mean"], np.convolve(regret, window).max() / LIMITS[f"{name}_stretch"]]

    readings = (model.read(probe(samples, kind, rng)) for kind in Probe)
    first = next(readings)
    probed = [parts("probe", _regret(model, first, text), text)]
    if max(probed[0]) >= SETTLED:
        probed += [parts("probe", _regret(model, reading, text), text) for reading in readings]
    # Words that a seam changed are unlikely under the view as well, so only the excess counts.
    excess = _regret(model, view, plain_text) - _regret(model, view, text)
    score = max(*np.mean(probed, 0), *parts("plain", excess, plain_text))
    return Verdict(round(float(score), 3), join(decode(first, model.vocabulary)))


def _regret(model: CtcModel, log_probs: Tensor, text: str) -> npt.NDArray[np.float32]:
    """[frames]: how much less likely than the best token each is on the best path that spells `text`."""
    table = (log_probs - log_probs.amax(1, keepdim=True)).clamp(min=-MAX_REGRET).cpu().numpy()
    path = align(table, model.vocabulary.encode(text), model.vocabulary.blank)
    if path is None:
        return np.full(len(table), MAX_REGRET, np.float32)
    return -table[np.arange(len(table)), path]
