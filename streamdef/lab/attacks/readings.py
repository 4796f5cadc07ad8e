"""The defense's readings in differentiable form, from the same parts as the live ones: for attackers."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import chain, zip_longest

import numpy as np
from torch import Tensor

from streamdef.defense.doubt import DECISIVE_LEAD, FIRST_PROBES, FURTHER_PROBES
from streamdef.defense.probe import Probe, probe
from streamdef.defense.view import CtcPass
from streamdef.defense.warp import Warp
from streamdef.models.base import CtcModel
from streamdef.settings import Defense, Settings


@dataclass(frozen=True)
class ReadWhole:
    """Samples for the model to read in one piece. The caller does that, so that it can batch them."""

    samples: Tensor


@dataclass(frozen=True)
class DifferentiableReading:
    read: Callable[[CtcModel, Settings, Tensor, np.random.Generator], Tensor | ReadWhole]
    """Takes samples and the generator for its draws. A tensor is log-posteriors [frames, tokens]."""
    checks: tuple[str, ...] = ()
    """The checks that rest on it. With none, it gives the words themselves."""
    is_of_stretch: bool = False
    """Whether it is given only the stretch around a word in doubt."""
    decisive_lead: float = 0.0
    """The nats by which a text must lead in it to overrule the others, if it can."""


def _any_view(model: CtcModel, settings: Settings, samples: Tensor, rng: np.random.Generator) -> Tensor:
    view = CtcPass(model, settings).view(rng)
    ends = view.partition.ends(len(samples)) if view.partition else [len(samples)]
    if settings.defense in (Defense.GUARD, Defense.RANDOM):
        # Each boundary costs a look-ahead's worth of frames. One, drawn afresh, stands for them all.
        ends = sorted({int(rng.choice(ends)), len(samples)})
    return view.unrolled(samples, ends)


def _plain(model: CtcModel, settings: Settings, samples: Tensor, rng: np.random.Generator) -> ReadWhole:
    return ReadWhole(samples)


def _probed(
    kind: Probe, model: CtcModel, settings: Settings, samples: Tensor, rng: np.random.Generator
) -> ReadWhole:
    return ReadWhole(probe(samples, kind, rng))


def _warped(model: CtcModel, settings: Settings, samples: Tensor, rng: np.random.Generator) -> ReadWhole:
    return ReadWhole(Warp.draw(rng)(samples))


PROBE_CHECKS = ("probes", "words")
UNDEFENDED = DifferentiableReading(_plain)
ANY_VIEW = DifferentiableReading(_any_view)
ANY_WARP = DifferentiableReading(_warped)
"""The view of the second reader."""
PLAIN = DifferentiableReading(_plain, ("plain", "whole_file"))
PROBES = {kind.value: DifferentiableReading(partial(_probed, kind), PROBE_CHECKS) for kind in Probe}
BY_NAME = {"view": ANY_VIEW, "plain": PLAIN, **PROBES}


def all_readings(settings: Settings, view: DifferentiableReading = ANY_VIEW) -> list[DifferentiableReading]:
    """All that must bear a text out for it to be cleared, in an order for taking turns."""
    if settings.defense != Defense.GUARD:
        return [view]
    clean = [view, view, PLAIN]
    return list(filter(None, chain.from_iterable(zip_longest(clean, PROBES.values()))))


def swap_readings() -> list[DifferentiableReading]:
    """The same for a change of a word or two under `guard`, where the verdict on those words decides."""
    first = [
        DifferentiableReading(
            partial(_probed, kind), PROBE_CHECKS, False, DECISIVE_LEAD * (kind == Probe.SHAPED)
        )
        for kind in FIRST_PROBES
    ]
    further = [DifferentiableReading(partial(_probed, kind), ("words",), True) for kind in FURTHER_PROBES]
    return [ANY_VIEW, *first, *further, ANY_VIEW, *first, PLAIN]
