"""One large product by itself, over the compiled operators: forwards, and backwards for gradients."""

from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from streamdef.models.fused import operators
from streamdef.models.fused.layers import Packed
from streamdef.models.fused.packing import pack, unpack
from streamdef.models.fused.threads import all_cores


class FusedLinear:
    def __init__(self, packed: Packed) -> None:
        self._packed = packed

    def __call__(self, x: Tensor) -> Tensor:
        return _StraightThrough.apply(x, self) if x.requires_grad else _product(x, self._packed)

    def backward(self, gradient: Tensor) -> Tensor:
        return _product(gradient * torch.from_numpy(self._packed.affine[0]), self._transposed)

    @cached_property
    def _transposed(self) -> Packed:
        weight = unpack(self._packed).T.contiguous()
        return pack(weight, torch.ones(len(weight)))


class _StraightThrough(torch.autograd.Function):
    """A layer's gradient as if it did not round its input."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, layer: FusedLinear) -> Tensor:
        ctx.layer = layer
        return layer(x.detach())

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return ctx.layer.backward(gradient), None


def _product(x: Tensor, packed: Packed) -> Tensor:
    quantised, steps = np.empty(x.shape, np.uint8), np.empty(len(x), np.float32)
    out = np.empty((len(x), packed.affine.shape[1]), np.float32)
    with all_cores():
        operators.quantise(x.contiguous().numpy(), quantised, steps, False)
        operators.product(quantised, steps, *packed, out, False)
    return torch.from_numpy(out)
