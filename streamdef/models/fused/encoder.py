"""`Encoder.step` in int8, over the compiled operators. Gradients take the plain path, on the same weights."""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from itertools import accumulate, pairwise
from typing import Self

import numpy as np
import torch
from torch import Tensor

from streamdef.models import int8
from streamdef.models.convert import MAX_FRAMES
from streamdef.models.encoder import Encoder, Linear, product_names
from streamdef.models.fused import operators
from streamdef.models.fused.cache import cache_path, packed_weights
from streamdef.models.fused.linear import FusedLinear
from streamdef.models.fused.packing import best_kernel, unpack
from streamdef.models.fused.simd import HAS_VNNI
from streamdef.models.fused.threads import all_cores
from streamdef.models.spec import ModelSpec
from streamdef.models.state import CONV_REACH, StreamStep
from streamdef.models.turns import give_way

ROW_PADDING = 16


class FusedEncoder(Encoder):
    def __init__(
        self, spec: ModelSpec, tensors: Mapping[str, Tensor], kernel: int8.Kernel | None = None
    ) -> None:
        """Each product's `weight` and `bias` are what `pack` gives. A `kernel` runs them for gradients."""
        if kernel is None and not HAS_VNNI:  # there, PyTorch's products are the faster
            kernel = best_kernel
        self._fused: dict[str, Linear] = {}
        linears: dict[str, Linear] = {}
        for name in product_names(tensors):
            panels, affine = tensors[f"{name}.weight"], tensors[f"{name}.bias"]
            linears[name] = self._fused[name] = FusedLinear(panels, affine)
            if kernel:
                linears[name] = int8.Int8Linear(kernel, partial(unpack, panels), affine[0], affine[1])
        super().__init__(spec, tensors, linears, "int8")
        self.arrays = {name: tensor.numpy() for name, tensor in tensors.items()}

    @classmethod
    def load(
        cls, spec: ModelSpec, folded: Iterable[tuple[str, Tensor]], device: torch.device, precision: str
    ) -> Self:
        return cls(spec, packed_weights(cache_path(spec), folded))

    def step(self, streams: Sequence[StreamStep]) -> Sequence[Tensor]:
        if any(stream.rows.requires_grad for stream in streams):
            return super().step(streams)
        if not all(0 < len(rows) <= MAX_FRAMES - state.held for rows, state, _ in streams):
            raise ValueError(f"one pass takes 1 to {MAX_FRAMES} frames, with its context")
        one_pass = _Pass(self.arrays, streams)
        for n in range(self.dimensions.layers):
            give_way()
            with all_cores():
                one_pass.layer(n)
        for stream in streams:
            stream.state.settled += stream.settling
        return torch.from_numpy(one_pass.x).split([len(stream.rows) for stream in streams])

    def linear(self, name: str, x: Tensor) -> Tensor:
        return super().linear(name, x) if x.requires_grad else self._fused[name](x)


class _Pass:
    """The rows of all the streams in one pass, and the buffers that its layers share.

    Each row is quantised by itself, so a stream's neighbours change no bit of its frames.
    """

    def __init__(self, arrays: Mapping[str, np.ndarray], streams: Sequence[StreamStep]) -> None:
        self._arrays = arrays
        self.x = x = np.concatenate([stream.rows.numpy() for stream in streams])
        edges = pairwise(accumulate((len(stream.rows) for stream in streams), initial=0))
        self._streams = [(slice(*edge), stream) for edge, stream in zip(edges, streams, strict=True)]
        (rows, width), inner = x.shape, arrays["0.ff1.up.bias"].shape[1]
        self._wide = np.empty((rows, max(inner, 3 * width) + ROW_PADDING), np.float32)
        self._narrow, self._steps = np.empty_like(x), np.empty(rows, np.float32)
        self._bytes, self._inner_bytes = np.empty(x.shape, np.uint8), np.empty((rows, inner), np.uint8)
        self._padded = np.empty((rows + 2 * CONV_REACH, width), np.float32)

    def layer(self, n: int) -> None:
        self._feed_forward(f"{n}.ff1")
        self._attend(n)
        self._convolve(n)
        self._feed_forward(f"{n}.ff2")
        self._normalise(f"{n}.out")
        self.x, self._narrow = self._narrow, self.x

    def _feed_forward(self, name: str) -> None:
        self._up(name)
        self._down(name, self._wide, self._inner_bytes, after_silu=True)

    def _attend(self, n: int) -> None:
        self._up(f"{n}.attention")
        table, bias = self._arrays[f"{n}.positions"], self._arrays[f"{n}.position_bias"]
        for rows, (_, state, settling) in self._streams:
            ring, projected = state.ring.numpy()[n], self._wide[rows]
            operators.attend(projected, ring, state.settled, table, bias, self._narrow[rows])
            (_, heads, limit, size), width = ring.shape, self.x.shape[1]
            if kept := min(settling, limit):
                new = projected[settling - kept : settling, width : 3 * width].reshape(kept, 2, heads, size)
                end = state.settled + settling
                ring[:, :, np.arange(end - kept, end) % limit] = new.transpose(1, 2, 0, 3)
        self._down(f"{n}.attention", self._narrow, self._bytes, after_silu=False)

    def _convolve(self, n: int) -> None:
        self._up(f"{n}.conv")
        for rows, (_, state, settling) in self._streams:
            past, padded = state.conv.numpy()[n], self._padded[: rows.stop - rows.start + 2 * CONV_REACH]
            padded[:CONV_REACH], padded[-CONV_REACH:] = past, 0
            operators.gate(self._wide[rows], padded[CONV_REACH:-CONV_REACH])
            past[:] = padded[settling : settling + CONV_REACH]
            operators.depthwise(padded, *self._affine(f"{n}.depthwise"), self._narrow[rows])
        self._down(f"{n}.conv", self._narrow, self._bytes, after_silu=True)

    def _up(self, name: str) -> None:
        self._normalise(name)
        operators.product(self._bytes, self._steps, *self._affine(f"{name}.up"), self._wide, False)

    def _down(self, name: str, source: np.ndarray, quantised: np.ndarray, after_silu: bool) -> None:
        operators.quantise(source, quantised, self._steps, after_silu)
        operators.product(quantised, self._steps, *self._affine(f"{name}.down"), self.x, True)

    def _normalise(self, name: str) -> None:
        operators.normalise(self.x, *self._affine(f"{name}.norm"), self._narrow, self._bytes, self._steps)

    def _affine(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        return self._arrays[f"{name}.weight"], self._arrays[f"{name}.bias"]
