"""Int8 weights in the order that the compiled product reads them."""

import torch
from torch import Tensor

from streamdef.models import int8
from streamdef.models.fused import operators
from streamdef.models.fused.simd import PANEL
from streamdef.models.fused.threads import all_cores


def pack(weight: Tensor, scale: Tensor) -> tuple[Tensor, Tensor]:
    """What `int8.quantize` gives, as the `weights` and `affine` of `operators.product`, with no bias yet."""
    panels = weight.view(-1, PANEL, weight.shape[1] // 4, 4).transpose(1, 2).contiguous()
    return panels, torch.stack([scale, torch.zeros_like(scale), -int8.ZERO_POINT * weight.sum(1).float()])


def unpack(panels: Tensor) -> Tensor:
    return panels.transpose(1, 2).reshape(len(panels) * PANEL, -1)


def compiled_kernel(weight: Tensor, scale: Tensor) -> int8.Product:
    """Our own product as an `int8.Kernel`, for a torch that has none."""
    panels, affine = pack(weight, scale)

    def product(x: Tensor) -> Tensor:
        quantised = (x.round() + int8.ZERO_POINT).to(torch.uint8).contiguous()
        steps, out = torch.ones(len(x)), torch.empty(len(x), len(scale))
        with all_cores():
            operators.product(
                quantised.numpy(), steps.numpy(), panels.numpy(), affine.numpy(), out.numpy(), False
            )
        return out

    return product


def best_kernel(weight: Tensor, scale: Tensor) -> int8.Product:
    """Chosen at the first gradient, so that listening never touches torch's unstable operators."""
    return (int8.best_kernel() or compiled_kernel)(weight, scale)
