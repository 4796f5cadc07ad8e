"""One large product by itself, over the compiled operators: forwards, and backwards for gradients."""

from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from streamdef.models.fused import operators
from streamdef.models.fused.packing import pack, unpack
from streamdef.models.fused.threads import all_cores
from streamdef.models.int8 import StraightThrough


class FusedLinear:
    def __init__(self, panels: Tensor, affine: Tensor) -> None:
        """The two are what `pack` gives."""
        self._panels, self._affine = panels, affine

    def __call__(self, x: Tensor) -> Tensor:
        return StraightThrough.apply(x, self) if x.requires_grad else _product(x, self._panels, self._affine)

    def backward(self, gradient: Tensor) -> Tensor:
        return _product(gradient * self._affine[0], *self._transposed)

    @cached_property
    def _transposed(self) -> tuple[Tensor, Tensor]:
        weight = unpack(self._panels).T.contiguous()
        return pack(weight, torch.ones(len(weight)))


def _product(x: Tensor, panels: Tensor, affine: Tensor) -> Tensor:
    quantised, steps = np.empty(x.shape, np.uint8), np.empty(len(x), np.float32)
    out = np.empty((len(x), affine.shape[1]), np.float32)
    with all_cores():
        operators.quantise(x.contiguous().numpy(), quantised, steps, False)
        operators.product(quantised, steps, panels.numpy(), affine.numpy(), out, False)
    return torch.from_numpy(out)
