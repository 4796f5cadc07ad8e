"""A silent margin for a short clip: the Conformer mishears a word that fills all that it is given."""

import torch.nn.functional as F
from torch import Tensor

from streamdef.audio import to_samples

SHORTEST_S, SHORT_S = 0.08, 0.9
"""Only clips between these lengths get a margin.

One frame holds no word. Clips of a second have their own margin, and lost a little by ours.
"""
MARGIN_S = 0.5


def margin_samples(length: int) -> int:
    """The samples that `with_margin` adds on each side of a clip of `length` samples."""
    return to_samples(MARGIN_S) if to_samples(SHORTEST_S) < length < to_samples(SHORT_S) else 0


def with_margin(samples: Tensor) -> Tensor:
    """Pad a short clip with digital silence.

    On tightly cut digits, a faint hiss in its place was of little help.
    """
    margin = margin_samples(len(samples))
    return F.pad(samples - samples.mean(), (margin, margin)) if margin else samples
