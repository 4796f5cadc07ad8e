"""The reading of a matched attacker: the view of a known seed, cut where the live pipeline cuts it."""

import numpy as np
from torch import Tensor

from streamdef.audio import Samples
from streamdef.defense.view import CtcPass
from streamdef.lab.attacks.readings import DifferentiableReading
from streamdef.models.base import CtcModel
from streamdef.settings import Settings
from streamdef.stream.endpointer import Endpointer
from streamdef.stream.energy import HOP_SAMPLES


def _seeded_view(model: CtcModel, settings: Settings, samples: Tensor, _: np.random.Generator) -> Tensor:
    """The log-posteriors of the first utterance's view.

    That utterance is taken to last until the audio ends.
    """
    view = CtcPass(model, settings).view(np.random.default_rng(settings.seed).spawn(1)[0])
    if not (partition := view.partition):
        return view.unrolled(samples, [len(samples)])
    start, opened = _opening(samples.detach().cpu().numpy(), settings)
    length, ends = len(samples) - start, []
    if partition.end() <= opened - start - HOP_SAMPLES:  # one step takes all the chunks that are due by then
        ends.append(opened - start)
        partition.advance(ends[0])
    return view.unrolled(samples[start:], ends + (partition.ends(length) if length not in ends else []))


def _opening(samples: Samples, settings: Settings) -> tuple[int, int]:
    """Where the utterance starts, and when the endpointer notices it."""
    endpointer = Endpointer(settings.pause_s)
    for now in range(HOP_SAMPLES, len(samples) + 1, HOP_SAMPLES):
        hops = samples[None, now - HOP_SAMPLES : now]
        endpointer.skip_digital_silence(hops, now)
        if any(endpointer.sounds(hops, now - HOP_SAMPLES)):
            return endpointer.start(now), now
    return 0, 0


SEEDED_VIEW = DifferentiableReading(_seeded_view)
