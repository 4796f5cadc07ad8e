"""The defense's readings in differentiable form, from the same parts as the live ones: for attackers."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from torch import Tensor

from streamdef.defense.clarify import dereverberated
from streamdef.defense.probe import Probe, probe, speech_level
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
    is_check: bool = False
    """Whether a check rests on this reading. Otherwise it gives the words themselves."""
    probe: Probe | None = None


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
    heard = dereverberated(samples) if settings.finds_sentences else samples
    return ReadWhole(probe(heard, kind, rng, level=speech_level(samples)))


def _warped(model: CtcModel, settings: Settings, samples: Tensor, rng: np.random.Generator) -> ReadWhole:
    return ReadWhole(Warp.draw(rng)(samples))


UNDEFENDED = DifferentiableReading(_plain)
ANY_VIEW = DifferentiableReading(_any_view)
ANY_WARP = DifferentiableReading(_warped)
"""The view of the second reader."""
PLAIN = DifferentiableReading(_plain, is_check=True)
SOFT, HARSH = (
    DifferentiableReading(partial(_probed, kind), True, kind) for kind in (Probe.SOFT, Probe.HARSH)
)
BY_NAME = {"view": ANY_VIEW, "plain": PLAIN, "soft": SOFT, "harsh": HARSH}


def all_readings(settings: Settings, view: DifferentiableReading = ANY_VIEW) -> list[DifferentiableReading]:
    """All the readings that must bear a text out for it to be cleared, in an order for taking turns."""
    if settings.defense != Defense.GUARD:
        return [view]
    return [view, SOFT, HARSH, view, SOFT, PLAIN, SOFT, HARSH]
