"""`Encoder.step` in int8, over the compiled operators. Gradients take the plain path, on the same weights."""

import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Self

import numpy as np
import torch
from torch import Tensor

from streamdef.models.convert import MAX_FRAMES
from streamdef.models.encoder import Encoder, product_names
from streamdef.models.fused.cache import cache_path, packed_weights
from streamdef.models.fused.front import Front
from streamdef.models.fused.layers import Layer, Packed, Part, Pass
from streamdef.models.fused.linear import FusedLinear
from streamdef.models.fused.threads import all_cores
from streamdef.models.spec import ModelSpec
from streamdef.models.state import StreamStep
from streamdef.models.turns import give_way

log = logging.getLogger(__name__)


class FusedEncoder(Encoder):
    def __init__(self, spec: ModelSpec, arrays: Mapping[str, np.ndarray]) -> None:
        """`arrays` are what `packed_weights` gives."""
        self.products = {name: Packed.among(arrays, name) for name in product_names(arrays)}
        linears = {name: FusedLinear(packed) for name, packed in self.products.items()}
        tensors = {name: torch.from_numpy(array) for name, array in arrays.items()}
        super().__init__(spec, tensors, linears, "int4" if "0.ff1.up.factors" in arrays else "int8")
        self._front, self._tables = Front(arrays), dict[int, Tensor]()
        self._layers = [Layer(arrays, n) for n in range(spec.dimensions.layers)]

    @classmethod
    def load(
        cls, spec: ModelSpec, folded: Iterable[tuple[str, Tensor]], device: torch.device, precision: str
    ) -> Self:
        if not (path := cache_path(spec, precision)).exists():
            folded = _announced(
                folded, f"Converting {spec.name} to {precision}. This happens once, and can take minutes."
            )
        return cls(spec, packed_weights(path, folded, precision))

    def step(self, streams: Sequence[StreamStep]) -> Sequence[Tensor]:
        if any(stream.rows.requires_grad for stream in streams):
            return super().step(streams)
        if not all(0 < len(rows) <= MAX_FRAMES - state.held for rows, state, _ in streams):
            raise ValueError(f"one pass takes 1 to {MAX_FRAMES} frames, with its context")
        parts = [
            Part(rows.numpy(), state.ring.numpy(), state.conv.numpy(), state.settled, settling)
            for rows, state, settling in streams
        ]
        one_pass = Pass(parts, self._layers[0])
        for layer in self._layers:
            give_way()
            with all_cores():
                one_pass.through(layer)
        for stream in streams:
            stream.state.settled += stream.settling
        return torch.from_numpy(one_pass.x).split([len(stream.rows) for stream in streams])

    def _embed_block(self, mels: Tensor, skipped: int) -> Tensor:
        if mels.requires_grad:
            return super()._embed_block(mels, skipped)
        with all_cores():
            return torch.from_numpy(self._front(mels.numpy(), skipped))

    def _positions(self, n: int) -> Tensor:
        if n not in self._tables:
            with torch.inference_mode(False):
                self._tables[n] = self.tensors[f"{n}.positions"] * self.tensors[f"{n}.position_steps"]
        return self._tables[n]


def _announced(folded: Iterable[tuple[str, Tensor]], message: str) -> Iterator[tuple[str, Tensor]]:
    """Pass the tensors on, and log `message` once the first has come.

    So a download, or its failure, is told first.
    """
    for n, named in enumerate(folded):
        if n == 0:
            log.warning(message)
        yield named
