"""A researcher's own CTC model."""

import math
from functools import cache, partial

import torch
from torch import Tensor

from streamdef.errors import StreamdefError
from streamdef.lab import usercode
from streamdef.models.base import Vocabulary, finite
from streamdef.models.loading import ENGINE

EDGE_FRAMES = 10
"""The frames that a model's padding, or its lack, may add or take."""


class OwnModel:
    """Wraps a user's model, and checks what it gives.

    `name` makes an object with `read`, `vocabulary` and `frame_samples`. It places its own weights.
    """

    precision = "float32"
    device = torch.device("cpu")

    def __init__(self, name: str) -> None:
        self._name = name
        with usercode.running(name):
            self._model = model = usercode.named(name)()
            self.vocabulary, self.frame_samples = model.vocabulary, int(model.frame_samples)
        if not isinstance(self.vocabulary, Vocabulary) or self.frame_samples < 1:
            raise StreamdefError(f"{name} needs a streamdef.research.Vocabulary, and frame_samples above 0")

    def read(self, samples: Tensor) -> Tensor:
        with usercode.running(self._name):
            table = self._model.read(samples)
        tokens = len(self.vocabulary.pieces)
        if not isinstance(table, Tensor) or table.shape[1:] != (tokens,):
            raise StreamdefError(f"{self._name}: `read` must give a tensor [frames, {tokens}]")
        if len(table) and table.min() >= 0 and (table.sum(1) - 1).abs().max() < 1e-3:
            raise StreamdefError(f"{self._name}: `read` gives probabilities, and must give their logarithms")
        if not math.isclose(len(table), len(samples) / self.frame_samples, rel_tol=0.1, abs_tol=EDGE_FRAMES):
            raise StreamdefError(
                f"{self._name}: {len(samples)} samples gave {len(table)} frames, "
                f"so frame_samples is not {self.frame_samples}"
            )
        if samples.requires_grad and not table.requires_grad:
            raise StreamdefError(f"{self._name} has no gradients, so it cannot be attacked")
        return finite(table.float().cpu().log_softmax(1), "posteriors")


def register(name: str) -> None:
    """Let the engine load the model that `name` makes. It is made once, when it is first used."""
    ENGINE.providers[name] = partial(_made, name, usercode.named(name))


@cache
def _made(name: str, maker: object) -> OwnModel:
    """Make the model once for each name and maker.

    The maker is in the key, since a name may be admitted anew.
    """
    return OwnModel(name)
