"""Weights in the order that the compiled product reads them, in 8 bits or in 4."""

import numpy as np
import torch
from torch import Tensor

from streamdef.models.fused import operators
from streamdef.models.fused.dots import PANEL
from streamdef.models.fused.layers import Packed
from streamdef.models.fused.operators import GROUP_QUADS
from streamdef.models.fused.tiles import CROWDING_COLUMNS

WEIGHT_MAX = 64
"""The largest magnitude of a quantised weight.

x86 without VNNI adds pairs of uint8 x int8 products in 16 bits, and 2 · 255 · 64 is the most that fits.
"""
ZERO_POINT = 128
"""The zero point of activations on x86. Other CPUs read the same weights, and leave its correction out."""
ROOM = 2**15 // 255
"""The most that weights of one sign may sum to, if their products with bytes are added in 16 bits."""
PANELS_AT_ONCE = 2
"""The panels that are packed into 4 bits at once.

The search for factors makes many copies, which a small board must hold.
"""
LARGEST_FACTOR = 17
"""The largest factor of a 4-bit group. With it, the group's 16 levels span -64 to 63."""


def quantize(weight: Tensor) -> tuple[Tensor, Tensor]:
    """[outputs, inputs] -> int8 weights, and one scale per output."""
    scale = weight.abs().amax(1).clamp_min(1e-12) / WEIGHT_MAX
    return (weight / scale[:, None]).round().to(torch.int8), scale


def pack(weight: Tensor, scale: Tensor) -> Packed:
    """Lay out what `quantize` gives, with no bias yet."""
    panels = _panels(weight)
    return Packed(panels.numpy(), None, crowding(panels), _affine(weight, scale))


def pack_nibbles(weight: Tensor, scale: Tensor) -> Packed:
    """Lay out what `quantize` gives in 4 bits.

    Each group of 32 inputs has 16 even levels, and a factor that spaces them.
    """
    step = PANELS_AT_ONCE * PANEL
    parts = [_in_nibbles(*part) for part in zip(weight.split(step), scale.split(step), strict=True)]
    panels, factors, crowded, affines = zip(*parts, strict=True)
    return Packed(
        np.concatenate(panels), np.concatenate(factors), np.concatenate(crowded), np.hstack(affines)
    )


def _in_nibbles(weight: Tensor, scale: Tensor) -> Packed:
    groups = weight.unflatten(1, (-1, 4 * GROUP_QUADS)).short()
    covering = (4 * groups.abs().amax(2, keepdim=True) + 8) // 15
    # Clipping the largest weight of a group often costs less than coarser levels for all.
    tried = torch.stack([(covering - less).clamp(1, LARGEST_FACTOR) for less in range(3)])
    errors = [(_levels(_codes(groups, one), one) - groups).square().sum(2, keepdim=True) for one in tried]
    factors = tried.gather(0, torch.stack(errors).min(0, keepdim=True).indices)[0]
    codes = _codes(groups, factors)
    panels = _panels(levels := _levels(codes, factors).flatten(1).to(torch.int8))
    quads = _panels(codes.flatten(1).to(torch.uint8))
    nibbles = (quads[:, 0::2] | quads[:, 1::2] << 4).view(torch.int8)
    by_panel = factors.to(torch.uint8).view(len(panels), PANEL, -1).transpose(1, 2).contiguous()
    return Packed(nibbles.numpy(), by_panel.numpy(), crowding(panels), _affine(levels, scale))


def _levels(codes: Tensor, factors: Tensor) -> Tensor:
    """The weights that 4-bit codes stand for, as `operators.expand` computes them."""
    return (codes * factors >> 1) - (15 * factors + 2 >> 2)


def _codes(weights: Tensor, factors: Tensor) -> Tensor:
    return ((2 * (weights + (15 * factors + 2 >> 2)) + 0.5) / factors).round().clamp(0, 15).short()


def crowding(panels: Tensor) -> np.ndarray:
    """Mark where two quads' products could overflow 16 bits together.

    The result [panels, quads / 2] has a bit for each CROWDING_COLUMNS outputs, set where `dots._pairs` lacks
    ROOM.
    """
    first, second = panels[:, 0::2].short(), panels[:, 1::2].short()
    sums = []
    for sign in (1, -1):
        both = (sign * first).relu_() + (sign * second).relu_()
        sums.append(both[..., 0::2] + both[..., 1::2])
    is_crowded = torch.maximum(*sums).flatten(2).unflatten(2, (-1, 2 * CROWDING_COLUMNS)).amax(3) > ROOM
    return np.packbits(is_crowded.numpy(), axis=2, bitorder="little")[:, :, 0]


def _panels(weight: Tensor) -> Tensor:
    return weight.view(-1, PANEL, weight.shape[1] // 4, 4).transpose(1, 2).contiguous()


def _affine(weight: Tensor, scale: Tensor) -> np.ndarray:
    sums = weight.sum(1, dtype=torch.int32)
    return torch.stack([scale, torch.zeros_like(scale), -ZERO_POINT * sums.float()]).numpy()


def unpack(packed: Packed) -> Tensor:
    """The packed weights as an int8 matrix [outputs, inputs]."""
    panels = packed.panels
    if packed.factors is not None:
        panels = np.stack([operators.expand(*panel) for panel in zip(panels, packed.factors, strict=True)])
    return torch.from_numpy(panels).transpose(1, 2).reshape(len(panels) * PANEL, -1)
