"""Score a text against other readings of its audio: a plain one, and probes under loud noise.

docs/defense.md explains the score. bench/false_alarms.py gives the figures behind the limits.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import numpy.typing as npt

from streamdef.audio import Samples, to_samples
from streamdef.decoding.align import align
from streamdef.decoding.ctc import CtcReading, of_ctc
from streamdef.decoding.differences import changes
from streamdef.decoding.words import Word, join
from streamdef.defense.probe import Probe
from streamdef.defense.readings import Readings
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
LONG_S = 8.0
"""In longer audio with several voices, the model sometimes passes over all that one of them says."""
SKIPPED_WORDS = 3
PIECE_S = (2.5, 5.0)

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

    def against_plain(self, text: str, view: CtcReading, plain_text: str) -> Evidence:
        """How badly what an undefended recogniser hears fits the `view` that gave `text`."""
        # Words that a seam changed are unlikely under the view as well, so only the excess counts.
        whole = _with_skipped(plain_text, text) if len(self.samples) > to_samples(LONG_S) else plain_text
        excess = regrets(view, whole) - regrets(view, text)
        misfit = self._misfit(view.time_of, excess, whole, PLAIN_LIMITS)
        return Evidence(round(max(misfit.parts), 3), *misfit.place_s, plain_text)

    def against_probes(self, text: str, probing: Readings) -> Evidence:
        """How badly `text` fits the audio under noise."""
        readings = map(of_ctc, map(probing.whole, Probe))
        first = next(readings)
        misfits = [self._misfit(first.time_of, regrets(first, text), text, PROBE_LIMITS)]
        if max(misfits[0].parts) >= SETTLED:
            misfits += [self._misfit(one.time_of, regrets(one, text), text, PROBE_LIMITS) for one in readings]
        return _averaged(misfits, " ".join(first.free_words))

    def against_pieces(self, words: Sequence[Word], probing: Readings) -> Evidence:
        """The same, with a few seconds read at a time, so that each voice meets noise that suits it alone.

        The times of `words` count from the first sample. A stretch may span two pieces.
        """
        pieces, misfits, heard = list(_pieces(words, probing.length_s)), [], []
        for kind in Probe:
            readings = [of_ctc(probing.stretch(kind, *piece[1:], is_levelled=True)) for piece in pieces]
            regret = np.concatenate(
                [regrets(one, piece[0]) for one, piece in zip(readings, pieces, strict=True)]
            )
            times_s = [one.time_of(frame) for one in readings for frame in range(len(one.log_probs))]
            misfits.append(
                self._misfit([*times_s, probing.length_s].__getitem__, regret, join(words), PROBE_LIMITS)
            )
            heard.append(" ".join(word for one in readings for word in one.free_words))
        return _averaged(misfits, heard[0])

    def _misfit(
        self, time_of: Callable[[int], float], regret: Regrets, text: str, limits: tuple[float, float]
    ) -> _Misfit:
        judged = to_samples(self.judged_s) / max(1, len(self.samples))  # a share: each reading has its tempo
        first, width = int(judged * len(regret)), to_samples(STRETCH_S) // self.model.frame_samples
        letters = (1 - judged) * len(text.replace(" ", ""))
        per_letter = max(0.0, float(regret[first:].sum())) / (letters + PRIOR_LETTERS)
        stretches = np.convolve(regret[first:], np.ones(width))
        end = first + int(stretches.argmax()) + 1
        start = max(first, end - width)
        start += int((regret[start:end] > 0).argmax())  # the stretch begins where its regret does
        place_s = (time_of(start), time_of(min(end, len(regret))))
        return _Misfit((per_letter / limits[0], float(stretches.max()) / limits[1]), place_s)


def _averaged(misfits: Sequence[_Misfit], heard: str) -> Evidence:
    score = float(np.mean([misfit.parts for misfit in misfits], 0).max())
    return Evidence(round(score, 3), *max(misfits, key=lambda misfit: misfit.parts[1]).place_s, heard)


def _with_skipped(plain_text: str, text: str) -> str:
    """Hearing nothing for several words is not hearing something else. The probes still judge those words."""
    words = text.split()
    for change in reversed(list(changes(words, plain_text.split()))):
        if change.words or change.end - change.first < SKIPPED_WORDS:
            words = change.applied(words)
    return " ".join(words)


def _pieces(words: Sequence[Word], length_s: float) -> Iterator[tuple[str, float, float]]:
    """Each with its text, start and end. They are cut in the widest gaps, and cover all the audio."""
    first, start_s = 0, 0.0
    cuts_s = {n: (words[n - 1].end + words[n].start) / 2 for n in range(1, len(words))}
    while length_s - start_s > PIECE_S[1]:
        later = [
            n for n, cut_s in cuts_s.items() if start_s + PIECE_S[0] <= cut_s <= length_s - PIECE_S[0] / 2
        ]
        if not later:
            break
        near = [n for n in later if cuts_s[n] <= start_s + PIECE_S[1]] or later[:1]
        cut = max(near, key=lambda n: words[n].start - words[n - 1].end)
        yield join(words[first:cut]), start_s, cuts_s[cut]
        first, start_s = cut, cuts_s[cut]
    yield join(words[first:]), start_s, length_s


def regrets(reading: CtcReading, text: str) -> Regrets:
    """[frames]: how much less likely than the best token each is on the best path that spells `text`."""
    log_probs, vocabulary = reading.log_probs, reading.vocabulary
    table = np.maximum(log_probs - log_probs.max(1, keepdims=True), -MAX_REGRET)
    if np.isnan(table).any():
        raise StreamdefError("a reading is not finite")
    path = align(table, vocabulary.encode(text), vocabulary.blank)
    if path is None:
        return np.full(len(table), MAX_REGRET, np.float32)
    return -table[np.arange(len(table)), path]
