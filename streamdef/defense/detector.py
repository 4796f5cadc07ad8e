"""Score a text against other readings of its audio: a plain one, and probes under loud noise.

docs/defense.md explains the score. bench/false_alarms.py gives the figures behind the limits.
"""

from dataclasses import dataclass

import numpy as np
import numpy.typing as npt

from streamdef.audio import Samples, to_samples
from streamdef.decoding.align import align
from streamdef.decoding.reading import Reading
from streamdef.defense.probe import Probe
from streamdef.defense.probing import Probing
from streamdef.errors import StreamdefError
from streamdef.models.base import CtcModel

MAX_REGRET = 15.0
"""Nats that one frame can count for."""
STRETCH_S = 1.6
PRIOR_LETTERS = 20
"""Added to a text's length, so that one misheard word of a short one is not an alarm."""
PROBE_LIMITS, PLAIN_LIMITS = (0.85, 48.0), (1.0, 42.0)
"""The nats, per letter and in the worst stretch, at which a score is 1."""
SETTLED = 0.6
"""The score below which the first probe is enough. That spares most honest speech the others."""

Regrets = npt.NDArray[np.float32]


@dataclass(frozen=True)
class Evidence:
    score: float
    """Above 1 for audio that looks crafted."""
    start_s: float
    """Where the readings differ most, from the start of the samples."""
    end_s: float
    heard: str
    """By the other reading."""


@dataclass(frozen=True)
class _Misfit:
    parts: tuple[float, float]
    """The regret per letter, and that of the worst stretch, each as a share of its limit."""
    place_s: tuple[float, float]


@dataclass(frozen=True)
class Detector:
    model: CtcModel
    samples: Samples
    judged_s: float = 0.0
    """So much of the samples has had its verdict, and is context only."""

    def against_plain(self, text: str, view: Reading, plain_text: str) -> Evidence:
        """How badly what an undefended recogniser hears fits the `view` that gave `text`."""
        # Words that a seam changed are unlikely under the view as well, so only the excess counts.
        excess = regrets(view, plain_text) - regrets(view, text)
        misfit = self._misfit(view, excess, plain_text, PLAIN_LIMITS)
        return Evidence(round(max(misfit.parts), 3), *misfit.place_s, plain_text)

    def against_probes(self, text: str, probing: Probing) -> Evidence:
        """How badly `text` fits the audio under noise."""
        readings = map(probing.whole, Probe)
        first = next(readings)
        misfits = [self._misfit(first, regrets(first, text), text, PROBE_LIMITS)]
        if max(misfits[0].parts) >= SETTLED:
            misfits += [self._misfit(other, regrets(other, text), text, PROBE_LIMITS) for other in readings]
        score = float(np.mean([misfit.parts for misfit in misfits], 0).max())
        worst = max(misfits, key=lambda misfit: misfit.parts[1])
        return Evidence(round(score, 3), *worst.place_s, " ".join(first.free_words))

    def _misfit(self, reading: Reading, regret: Regrets, text: str, limits: tuple[float, float]) -> _Misfit:
        judged = to_samples(self.judged_s) / max(1, len(self.samples))  # a share: each reading has its tempo
        first, width = int(judged * len(regret)), to_samples(STRETCH_S) // self.model.frame_samples
        letters = (1 - judged) * len(text.replace(" ", ""))
        per_letter = max(0.0, float(regret[first:].sum())) / (letters + PRIOR_LETTERS)
        stretches = np.convolve(regret[first:], np.ones(width))
        end = first + int(stretches.argmax()) + 1
        start = max(first, end - width)
        start += int((regret[start:end] > 0).argmax())  # the stretch begins where its regret does
        place_s = (reading.time_of(start), reading.time_of(min(end, len(regret))))
        return _Misfit((per_letter / limits[0], float(stretches.max()) / limits[1]), place_s)


def regrets(reading: Reading, text: str) -> Regrets:
    """[frames]: how much less likely than the best token each is on the best path that spells `text`."""
    log_probs, vocabulary = reading.log_probs, reading.vocabulary
    table = np.maximum(log_probs - log_probs.max(1, keepdims=True), -MAX_REGRET)
    if np.isnan(table).any():
        raise StreamdefError("a reading is not finite")
    path = align(table, vocabulary.encode(text), vocabulary.blank)
    if path is None:
        return np.full(len(table), MAX_REGRET, np.float32)
    return -table[np.arange(len(table)), path]
