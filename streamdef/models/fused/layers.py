"""A Conformer's layers over the compiled operators. It needs no torch, so an emulator can run it."""

from collections.abc import Mapping, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple, Self

import numpy as np

from streamdef.models.fused import operators

Array = np.ndarray
ROW_PADDING = 16


class Packed(NamedTuple):
    """One large product's weights, as `operators.product` takes them."""

    panels: Array
    factors: Array | None
    """The factor that spaces each group's levels. Only 4-bit weights have them."""
    crowding: Array
    affine: Array

    @classmethod
    def among(cls, arrays: Mapping[str, Array], name: str) -> Self:
        factors = arrays.get(f"{name}.factors")
        return cls(arrays[f"{name}.weight"], factors, arrays[f"{name}.crowding"], arrays[f"{name}.bias"])


class Branch(NamedTuple):
    """What a layer's four parts have in common: a norm, and a product on each side of their own work."""

    norm: tuple[Array, Array]
    up: Packed
    down: Packed


class Layer:
    def __init__(self, arrays: Mapping[str, Array], n: int) -> None:
        def affine(name: str) -> tuple[Array, Array]:
            return arrays[f"{n}.{name}.weight"], arrays[f"{n}.{name}.bias"]

        def branch(name: str) -> Branch:
            up, down = (Packed.among(arrays, f"{n}.{name}.{side}") for side in ("up", "down"))
            return Branch(affine(f"{name}.norm"), up, down)

        self.n = n
        self.ff1, self.attention, self.conv, self.ff2 = map(branch, ("ff1", "attention", "conv", "ff2"))
        self.positions = arrays[f"{n}.positions"], arrays[f"{n}.position_steps"], arrays[f"{n}.position_bias"]
        self.depthwise, self.norm = affine("depthwise"), affine("out.norm")


class Part(NamedTuple):
    """A `StreamStep` and its state, as arrays."""

    rows: Array
    ring: Array
    conv: Array
    settled: int
    settling: int


class Pass:
    """The rows of all the streams in one pass, and the buffers that its layers share.

    Each row is quantised by itself, so a stream's neighbours change no bit of its frames.
    """

    def __init__(self, parts: Sequence[Part], first: Layer) -> None:
        self.x = x = np.concatenate([part.rows for part in parts])
        (rows, width), inner = x.shape, first.ff1.up.affine.shape[1]
        self._wide = np.empty((rows, max(inner, 3 * width) + ROW_PADDING), np.float32)
        self._narrow, self._steps = np.empty_like(x), np.empty(rows, np.float32)
        self._bytes, self._inner_bytes = np.empty(x.shape, np.uint8), np.empty((rows, inner), np.uint8)
        edges = pairwise(accumulate((len(part.rows) for part in parts), initial=0))
        self._parts = [
            (part, self._wide[first:end], self._narrow[first:end])
            for part, (first, end) in zip(parts, edges, strict=True)
        ]

    def through(self, layer: Layer) -> None:
        self._up(layer.ff1)
        self._down(layer.ff1, self._wide, self._inner_bytes, after_silu=True)
        self._up(layer.attention)
        for part, wide, narrow in self._parts:
            operators.attend(wide, part.ring[layer.n], part.settled, part.settling, *layer.positions, narrow)
        self._down(layer.attention, self._narrow, self._bytes, after_silu=False)
        self._up(layer.conv)
        for part, wide, narrow in self._parts:
            operators.convolve(wide, part.conv[layer.n], part.settling, *layer.depthwise, narrow)
        self._down(layer.conv, self._narrow, self._bytes, after_silu=True)
        self._up(layer.ff2)
        self._down(layer.ff2, self._wide, self._inner_bytes, after_silu=True)
        operators.normalise(self.x, *layer.norm, self.x, self._bytes, self._steps)

    def _up(self, branch: Branch) -> None:
        operators.normalise(self.x, *branch.norm, self._narrow, self._bytes, self._steps)
        operators.product(self._bytes, self._steps, *branch.up, self._wide, False)

    def _down(self, branch: Branch, source: Array, quantised: Array, after_silu: bool) -> None:
        operators.quantise(source, quantised, self._steps, after_silu)
        operators.product(quantised, self._steps, *branch.down, self.x, True)
