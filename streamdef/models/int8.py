"""Linear layers whose products run in int8 through PyTorch, forwards and backwards."""

import platform
import warnings
from collections.abc import Callable
from functools import cache, cached_property
from typing import Any, Protocol

import torch
from torch import Tensor

from streamdef.models.fused.operators import ACTIVATION_MAX

# AVX2 without VNNI adds pairs of uint8 x int8 products in 16 bits. 2 * 255 * 64 is the most that fits,
# so weights give up a bit, and one set of them is exact on every x86 CPU.
WEIGHT_MAX = 64
ZERO_POINT = 128


class Product(Protocol):
    """x -> round(x) @ (scale * weight).T, for x within ±ACTIVATION_MAX."""

    def __call__(self, x: Tensor) -> Tensor: ...


Kernel = Callable[[Tensor, Tensor], Product]


def fbgemm(weight: Tensor, scale: Tensor) -> Product:
    zeros = torch.zeros(len(scale), dtype=torch.long)
    packed = torch.ops.quantized.linear_prepack(
        torch._make_per_channel_quantized_tensor(weight, scale.double(), zeros, 0), None
    )
    multiply = torch.ops.quantized.linear_with_input_q_dq_qweight_dq_output_fp32.default
    return lambda x: multiply(x, 1.0, ZERO_POINT, packed)


def onednn(weight: Tensor, scale: Tensor) -> Product:
    """As a 1x1 convolution: oneDNN's linear operator is several times slower on AVX2."""
    zeros, scale = torch.zeros(len(scale), dtype=torch.long), scale.clone()
    geometry = ([1, 1], [0, 0], [1, 1], 1)
    packed = torch.ops.onednn.qconv_prepack(weight[:, :, None, None], scale, 1.0, ZERO_POINT, *geometry, None)

    def product(x: Tensor) -> Tensor:
        image = (x.round() + ZERO_POINT).to(torch.uint8)[None, None].permute(0, 3, 1, 2)
        y = torch.ops.onednn.qconv_pointwise(
            image,
            1.0,
            ZERO_POINT,
            packed,
            scale,
            zeros,
            None,
            *geometry,
            1.0,
            0,
            torch.float32,
            "none",
            [],
            "",
        )
        return y[0, :, 0].T

    return product


# fbgemm is a tenth faster, but its weights go through quantised tensors, which torch means to remove.
KERNELS: tuple[Kernel, ...] = (fbgemm, onednn)
warnings.filterwarnings("ignore", message="torch.quantize_per_tensor, torch.quantize_per_channel")


def is_exact(kernel: Kernel) -> bool:
    """Whether the kernel runs here, and gets the products right that would saturate first."""
    signs = torch.tensor([1, -1]).repeat(16)[:, None].expand(32, 64)
    weight, x = (signs * WEIGHT_MAX).to(torch.int8), signs * float(ACTIVATION_MAX)
    try:
        return torch.equal(kernel(weight, torch.ones(32))(x), x @ weight.float().T)
    except Exception:  # these operators are no stable API: a release may drop them, or take other arguments
        return False


@cache
def best_kernel() -> Kernel | None:
    """The fastest of PyTorch's int8 kernels that is exact on this CPU, if there is one."""
    is_x86 = platform.machine().lower() in ("x86_64", "amd64")
    if not is_x86 or torch.backends.cpu.get_cpu_capability() not in ("AVX2", "AVX512"):
        return None
    return next(filter(is_exact, KERNELS), None)


def quantize(weight: Tensor) -> tuple[Tensor, Tensor]:
    """[outputs, inputs] -> int8 weights, and one scale per output."""
    scale = weight.abs().amax(1).clamp_min(1e-12) / WEIGHT_MAX
    return (weight / scale[:, None]).round().to(torch.int8), scale


class Int8Linear:
    def __init__(
        self, kernel: Kernel, load_weight: Callable[[], Tensor], scale: Tensor, bias: Tensor
    ) -> None:
        """Weights are loaded at their first use, so that listening does not hold them twice."""
        self._kernel, self._load_weight, self.scale, self.bias = kernel, load_weight, scale, bias

    @cached_property
    def product(self) -> Product:
        return self._kernel(self._load_weight(), self.scale)

    @cached_property
    def transposed(self) -> Product:
        weight = self._load_weight().T.contiguous()
        return self._kernel(weight, torch.ones(len(weight)))

    def __call__(self, x: Tensor) -> Tensor:
        if x.requires_grad:
            return StraightThrough.apply(x, self)
        return _by_rows(self.product, x).add_(self.bias)

    def backward(self, gradient: Tensor) -> Tensor:
        return _by_rows(self.transposed, gradient * self.scale)


def _by_rows(product: Product, x: Tensor) -> Tensor:
    """Give each row of x [rows, inputs] the whole int8 range."""
    step = x.abs().amax(1, keepdim=True).clamp_min_(1e-30).div_(ACTIVATION_MAX)
    return product(x / step).mul_(step)


class Rounded(Protocol):
    def __call__(self, x: Tensor) -> Tensor: ...

    def backward(self, gradient: Tensor) -> Tensor: ...


class StraightThrough(torch.autograd.Function):
    """A layer's gradient as if it did not round its input."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, layer: Rounded) -> Tensor:
        ctx.layer = layer
        return layer(x.detach())

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return ctx.layer.backward(gradient), None
