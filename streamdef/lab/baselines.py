"""The published defenses that guard is compared with. pyproject.toml registers them for `--defense`."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from streamdef.decoding.words import Word
from streamdef.defense.view import ChunkedView, CtcView
from streamdef.defense.warp import Warp
from streamdef.lab.vote import vote
from streamdef.models.base import CtcModel
from streamdef.settings import Settings


def fixed(model: CtcModel, settings: Settings, rng: np.random.Generator) -> CtcView:
    """Chunks of one size, with left context and look-ahead (Shao et al. 2022)."""
    return ChunkedView(model, settings, Warp(), None)


def random(model: CtcModel, settings: Settings, rng: np.random.Generator) -> CtcView:
    """Chunks of random sizes, with left context and look-ahead."""
    return ChunkedView(model, settings, Warp(), rng)


def isolated(model: CtcModel, settings: Settings, rng: np.random.Generator) -> CtcView:
    """Chunks of one size that see nothing outside themselves."""
    return fixed(model, settings.replace(lookahead_s=0, context_s=0), rng)


class Smoothing(CtcView):
    """Many whole readings under Gaussian noise, and a vote (Olivier and Raj 2021)."""

    def __init__(self, model: CtcModel, settings: Settings, rng: np.random.Generator) -> None:
        super().__init__(model, settings)
        self._rng = rng

    def read(self, samples: Tensor, start_s: float) -> list[Word]:
        return vote([CtcView.read(self, samples, start_s) for _ in range(self._settings.smoothing_passes)])

    def unrolled(self, samples: Tensor, ends: Sequence[int]) -> Tensor:
        noise = torch.from_numpy(self._rng.standard_normal(len(samples), np.float32))
        return self._model.read(samples + self._settings.smoothing_sigma * noise.to(samples.device))
