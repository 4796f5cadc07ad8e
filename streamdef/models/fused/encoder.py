"""`Conformer.encode` over the compiled operators. The plain one stays, for gradients and as the reference."""

import threading
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from weakref import WeakKeyDictionary

import numba
import numpy as np
import torch
from torch import Tensor

from streamdef.models import int8
from streamdef.models.base import Vocabulary
from streamdef.models.conformer import Conformer
from streamdef.models.contexts import CONV_REACH, Cache, Context
from streamdef.models.convert import MAX_FRAMES, is_product
from streamdef.models.fused import operators
from streamdef.models.fused.simd import PANEL

ROW_PADDING = 16

_one_at_a_time = threading.Lock()  # where numba finds no OpenMP, its own thread pool takes one caller


def pack(weight: Tensor) -> tuple[Tensor, Tensor]:
    """A linear layer as the `weights` and `affine` of `operators.product`, with the bias still zero."""
    rounded, scale = int8.quantize(weight)
    panels = rounded.view(-1, PANEL, weight.shape[1] // 4, 4).transpose(1, 2).contiguous()
    return panels, torch.stack([scale, torch.zeros_like(scale), -int8.ZERO_POINT * rounded.sum(1).float()])


def unpack(panels: Tensor) -> Tensor:
    return panels.transpose(1, 2).reshape(len(panels) * PANEL, -1)


@dataclass
class _Past:
    rings: np.ndarray  # [layers, keys | values, heads, limit, size]
    conv: np.ndarray  # [layers, CONV_REACH, width]
    settled: int = 0


class FusedConformer(Conformer):
    def __init__(self, tensors: Mapping[str, Tensor], vocabulary: Vocabulary, kernel: int8.Kernel) -> None:
        """Each product's `weight` and `bias` are what `pack` gives."""
        linears = {}
        for name in (name.removesuffix(".weight") for name in tensors if is_product(name)):
            scale, bias, _ = tensors[f"{name}.bias"]
            linears[name] = int8.Int8Linear(kernel, partial(unpack, tensors[f"{name}.weight"]), scale, bias)
        super().__init__(tensors, linears, vocabulary, "int8")
        self.arrays = {name: tensor.numpy() for name, tensor in tensors.items()}
        self._pasts: WeakKeyDictionary[Cache, _Past] = WeakKeyDictionary()

    def encode(self, x: Tensor, context: Context) -> Tensor:
        if x.requires_grad or not isinstance(context, Cache):
            return super().encode(x, context)
        past = self._past(context)
        if not 0 < len(x) <= MAX_FRAMES - min(past.settled, context.limit):
            raise ValueError(f"one pass takes 1 to {MAX_FRAMES} frames, with its context")
        work = _Pass(self.arrays, x.numpy().copy(), past, context.settling)
        with _one_at_a_time:
            _share_threads()
            for n in range(self._layers):
                work.layer(n)
        past.settled += context.settling
        return self._posteriors(torch.from_numpy(work.x))

    def _past(self, cache: Cache) -> _Past:
        if cache not in self._pasts:
            heads, _, size = self.arrays["0.positions"].shape
            self._pasts[cache] = _Past(
                np.empty((self._layers, 2, heads, cache.limit, size), np.float32),
                np.zeros((self._layers, CONV_REACH, heads * size), np.float32),
            )
        return self._pasts[cache]


def _share_threads() -> None:
    count = torch.get_num_threads()
    numba.set_num_threads(min(count, vars(numba.config)["NUMBA_NUM_THREADS"]))
    if torch.get_num_threads() != count:  # numba's first call resets the OpenMP that the two have in common
        torch.set_num_threads(count)


class _Pass:
    """The rows of one pass, and the buffers that all its layers share."""

    def __init__(self, arrays: Mapping[str, np.ndarray], x: np.ndarray, past: _Past, settling: int) -> None:
        self._arrays, self.x, self._past, self._settling = arrays, x, past, settling
        (rows, width), inner = x.shape, arrays["0.ff1.up.bias"].shape[1]
        self._wide = np.empty((rows, max(inner, 3 * width) + ROW_PADDING), np.float32)
        self._narrow, self._steps = np.empty_like(x), np.empty(rows, np.float32)
        self._bytes, self._inner_bytes = np.empty(x.shape, np.uint8), np.empty((rows, inner), np.uint8)
        self._padded = np.zeros((rows + 2 * CONV_REACH, width), np.float32)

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
        ring, settled = self._past.rings[n], self._past.settled
        self._up(f"{n}.attention")
        table, bias = self._arrays[f"{n}.positions"], self._arrays[f"{n}.position_bias"]
        operators.attend(self._wide, ring, settled, table, bias, self._narrow)
        (_, heads, limit, size), width = ring.shape, self.x.shape[1]
        if kept := min(self._settling, limit):
            first, end = self._settling - kept, self._settling
            new = self._wide[first:end, width : 3 * width].reshape(kept, 2, heads, size)
            ring[:, :, np.arange(settled + first, settled + end) % limit] = new.transpose(1, 2, 0, 3)
        self._down(f"{n}.attention", self._narrow, self._bytes, after_silu=False)

    def _convolve(self, n: int) -> None:
        self._up(f"{n}.conv")
        self._padded[:CONV_REACH] = self._past.conv[n]
        operators.gate(self._wide, self._padded[CONV_REACH:-CONV_REACH])
        self._past.conv[n] = self._padded[self._settling : self._settling + CONV_REACH]
        operators.depthwise(self._padded, *self._affine(f"{n}.depthwise"), self._narrow)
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
