"""Probe an utterance while it is spoken, from one short pause to the next, so that little is left."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch

from streamdef.audio import SAMPLE_RATE, Samples, to_samples
from streamdef.decoding.ctc import of_ctc
from streamdef.decoding.reading import Reading
from streamdef.defense.probe import Probe, speech_level
from streamdef.defense.readings import BELOW_VOICES_DB, Readings, WholeFile
from streamdef.defense.view import FirstPass

SHORTEST_S = 3.0
"""The shortest stretch whose probes are kept.

A shorter one is probed again with what follows it, and meanwhile is read with some of what came before.
"""
UNPROBED_S = 0.6
"""How much unprobed audio may follow the last stretch, in text that is only shown.

It must be quiet and have no word.
"""
QUIET_S = 0.16
"""The pause that ends a stretch. The energy gate is slow to close, so the sound has been gone for longer."""


class Stretch(NamedTuple):
    """A part of an utterance, with its own readings. Positions are in samples from the utterance's start."""

    read_from: int
    first: int
    end: int
    readings: Readings
    wait: Callable[[], None] = lambda: None
    """Waits until the readings that were begun ahead are made."""


class Stretches:
    """Probes one utterance stretch by stretch, and gives the readings of all of it at its end."""

    def __init__(self, first_pass: FirstPass, stream_rng: np.random.Generator) -> None:
        self._first_pass, self._stream_rng = first_pass, stream_rng
        self._all: list[Stretch] = []
        self._is_covered = False
        """Whether there has been no sound since the last stretch."""

    @property
    def open_from(self) -> int:
        """Where the next stretch begins."""
        return next((one.end for one in reversed(self._all) if _is_long(one)), 0)

    @property
    def end(self) -> int:
        """The end of what has been probed."""
        return self._all[-1].end if self._all else 0

    def probe(self, samples: Samples, least_level: float, *, reads_plainly: bool) -> None:
        """Begin to probe the open stretch. `samples` are the utterance's so far, up to a pause."""
        level = max(least_level, float(speech_level(torch.from_numpy(samples))))
        stretch = self._new(samples, self.open_from, len(samples), level)
        stretch = stretch._replace(wait=stretch.readings.read_ahead(reads_plainly=reads_plainly))
        self._all, self._is_covered = [*filter(_is_long, self._all), stretch], True

    def hear_sound(self) -> None:
        self._is_covered = False

    def readings(self, samples: Samples, least_level: float, whole_file: WholeFile | None) -> Readings:
        """The readings of the finished utterance. If it has had no pause, they are of all of it at once."""
        given = self._first_pass, samples, self._stream_rng, least_level, whole_file
        return Joined(*given, self._covering) if self._all else Readings(*given)

    def _covering(self, samples: Samples, level: float) -> list[Stretch]:
        """Stretches that cover all of the utterance.

        An early one is probed again if louder speech has followed it.
        """
        least = level * 10 ** (-BELOW_VOICES_DB / 20)
        kept = [
            one if one.readings.noise_level >= least else self._new(samples, one.first, one.end, level)
            for one in self._all
            if self._is_covered or _is_long(one)
        ]
        for one in kept:
            one.wait()
        return kept if self._is_covered else [*kept, self._new(samples, self.open_from, len(samples), level)]

    def _new(self, samples: Samples, first: int, end: int, level: float) -> Stretch:
        read_from = max(0, min(first, end - to_samples(SHORTEST_S)))
        readings = Readings(self._first_pass, samples[read_from:end].copy(), self._stream_rng, level)
        return Stretch(read_from, first, end, readings)


class Joined(Readings):
    """An utterance's readings, each made by joining those of its stretches end to end."""

    def __init__(
        self,
        first_pass: FirstPass,
        samples: Samples,
        stream_rng: np.random.Generator,
        least_level: float,
        whole_file: WholeFile | None,
        covering: Callable[[Samples, float], Sequence[Stretch]],
    ) -> None:
        super().__init__(first_pass, samples, stream_rng, least_level, whole_file)
        self._covering = covering

    @cached_property
    def at_once(self) -> Readings:
        return Readings(
            self._first_pass, self._samples.numpy(), self._stream_rng, self._least_level, self.whole_file
        )

    @cached_property
    def plain(self) -> Reading:
        if self.whole_file:
            return self._own_part(self.whole_file.reading)
        return self._joined([one.readings.plain for one in self._stretches])

    def probe(self, kind: Probe, draw: int = 0) -> Reading:
        if (kind, draw) not in self._probes:
            self._probes[kind, draw] = self._joined(
                [one.readings.probe(kind, draw) for one in self._stretches]
            )
        return self._probes[kind, draw]

    def second_draw(self, kind: Probe, spans_s: Collection[tuple[float, float]]) -> Reading:
        again = {
            n
            for n, one in enumerate(self._stretches)
            if any(
                from_s < one.end / SAMPLE_RATE and one.first / SAMPLE_RATE <= to_s for from_s, to_s in spans_s
            )
        }
        return self._joined(
            [one.readings.probe(kind, int(n in again)) for n, one in enumerate(self._stretches)]
        )

    @cached_property
    def _stretches(self) -> Sequence[Stretch]:
        return self._covering(self._samples.numpy(), self.noise_level)

    def _joined(self, readings: Sequence[Reading]) -> Reading:
        tables, times_s = [], []
        for one, reading in zip(self._stretches, readings, strict=True):
            own = of_ctc(reading).between((one.first - one.read_from) / SAMPLE_RATE, np.inf)
            tables.append(own.log_probs)
            times_s += [one.first / SAMPLE_RATE + own.time_of(frame) for frame in range(len(own.log_probs))]
        times_s.append(self._stretches[-1].end / SAMPLE_RATE)
        return replace(own, log_probs=np.concatenate(tables), time_of=times_s.__getitem__)


def _is_long(stretch: Stretch) -> bool:
    return stretch.end - stretch.first >= to_samples(SHORTEST_S)
