"""The guard's statistics on one utterance, for either model. docs/defense.md explains them.

Two of them say whether the words are contradicted, and the other three whether they are supported.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import torch
from torch import Tensor

from streamdef.decoding.differences import Change
from streamdef.decoding.reading import Reading
from streamdef.defense.comparison import Comparison, Rivals, Text, length_of
from streamdef.defense.probe import Probe
from streamdef.defense.readings import Readings
from streamdef.errors import StreamdefError

SETTLED = 0.5
"""Below this share of its limit, a probe's figure stands. Otherwise a second draw is averaged in."""
LONE_WORD_NATS = 6.0
"""A command of one word is allowed at least so much. By its letters, "on" would be allowed 1.5."""


class Evidence(NamedTuple):
    nats: float
    change: Change | None = None
    """Where the evidence lies, and what was heard there."""


@dataclass(frozen=True)
class Guard:
    view: Reading
    readings: Readings
    text: Text
    """All that the samples are taken to say."""
    own: range
    """The words to judge. With none, all of the audio is."""
    rivals: Rivals
    times_s: Sequence[float]
    """The time of each word of the text, from the first sample."""

    def plain_conflict(self) -> Evidence:
        """Does an undefended recogniser hear other words, which fall away under noise?"""
        plain = Comparison(self.readings.plain, self.text)
        rivals = self._own(run for run in plain.runs if run.words)
        # A sentence may be pieced together from garbled readings, and the plain one is just another.
        deniers = [self._soft, self._view] if self.readings.is_of_sentence else [self._soft]
        return _strongest(rivals, plain.presence(rivals), *(-one.leads(rivals) for one in deniers))

    def probe_conflict(self) -> Evidence:
        """Do both probes hear other words, where the view is sure that there are none such?"""
        probes = [Comparison(self.readings.probe(kind), self.text) for kind in Probe]
        rivals = self._own(run for probe in probes for run in probe.runs if run.words)
        return _strongest(rivals, -self._view.leads(rivals), *(probe.presence(rivals) for probe in probes))

    def in_a_new_warp(self, rival: Change) -> float:
        """The rival's presence in a reading under a new warp.

        Speech that the view has merely missed is heard again, and an attack is not.
        """
        return _finite(Comparison(self.readings.warped, self.text).presence([rival])).item()

    def misfit(self, limit: float) -> float:
        """How unlikely the text is in the soft probe, for its length."""

        def in_draw(draw: int) -> float:
            cost = Comparison(self.readings.probe(Probe.SOFT, draw), self.text, self.rivals).cost()
            return _finite(cost).item() / length_of(self.text)

        if self.readings.is_lone_word:  # the two draws are read in two ways, of which either often fails
            scale = min(1.0, limit * length_of(self.text) / LONE_WORD_NATS)
            first = scale * in_draw(0)
            return first if first <= limit else min(first, scale * in_draw(1))
        return _settled(in_draw, limit)

    def stretch(self, limit: float) -> float:
        """The most by which the soft probe prefers something else to one run of the words."""

        def in_draw(draw: int) -> float:
            probe = Comparison(self.readings.probe(Probe.SOFT, draw), self.text)
            rivals = self._own(probe.runs)
            return _strongest(rivals, probe.leads(rivals) - self._view.leads(rivals).relu()).nats

        return _settled(in_draw, limit)

    def doubts(self, limit: float) -> list[Evidence]:
        """The evidence for each rival of a word that some probe proposes, with the strongest last."""
        found: list[Evidence] = []
        for kind in Probe:
            first = Comparison(self.readings.probe(kind), self.text, self.rivals)
            rivals = self._own(self.rivals.proposed(first))
            nats = _finite(first.doubts(rivals, kind))
            if is_open := [n for n, value in enumerate(nats) if value > SETTLED * limit]:
                second = replace(
                    first, reading=self.readings.second_draw(kind, [self._span_s(rivals[n]) for n in is_open])
                )
                nats[is_open] = (
                    nats[is_open] + _finite(second.doubts([rivals[n] for n in is_open], kind))
                ) / 2
            found += map(Evidence, nats.tolist(), rivals)
        return sorted(found, key=lambda evidence: evidence.nats)

    @cached_property
    def _view(self) -> Comparison:
        return Comparison(self.view, self.text)

    @cached_property
    def _soft(self) -> Comparison:
        return Comparison(self.readings.probe(Probe.SOFT), self.text)

    def _span_s(self, rival: Change) -> tuple[float, float]:
        """The time from the word before a rival to the word after it."""
        times_s = [0.0, *self.times_s, math.inf]
        return times_s[rival.first], times_s[rival.end + 1]

    def _own(self, rivals: Iterable[Change]) -> list[Change]:
        """The distinct rivals that concern the words to judge.

        At a seam, one that touches those words counts whole, so that a command cannot hide there.
        """
        own = self.own
        return [
            one
            for one in dict.fromkeys(rivals)
            if not own or (one.first <= own.stop and one.end >= own.start)
        ]


def _strongest(rivals: Sequence[Change], *figures: Tensor) -> Evidence:
    """The evidence of the strongest rival, where each counts for the least of its figures."""
    if not rivals:
        return Evidence(0.0)
    nats, n = _finite(torch.stack(figures)).amin(0).max(0)
    return Evidence(max(0.0, float(nats)), rivals[int(n)])


def _settled(in_draw: Callable[[int], float], limit: float) -> float:
    first = in_draw(0)
    return first if first <= SETTLED * limit else (first + in_draw(1)) / 2


def _finite(nats: Tensor) -> Tensor:
    if nats.isnan().any():
        raise StreamdefError("a reading is not finite")
    return nats
