"""The Conformer's encoder (Gulati et al. 2020) with 8x subsampling (Rekesh et al. 2023), in plain torch.

It is the reference for the other back ends, which override `load` and `step`, and the path for gradients.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Self

import torch
import torch.nn.functional as F
from torch import Tensor

from streamdef.models.base import finite
from streamdef.models.contexts import Context, Continued
from streamdef.models.convert import is_product
from streamdef.models.features import HOP_SAMPLES, features
from streamdef.models.spec import ModelSpec
from streamdef.models.state import StreamState, StreamStep
from streamdef.models.turns import give_way

SUBSAMPLING = 8
FRAME_SAMPLES = SUBSAMPLING * HOP_SAMPLES
SUBSAMPLE_BLOCK_FRAMES = 31
"""The frames that are subsampled at once.

With its margin, a block is one pass of the widest compiled tile.
"""

Linear = Callable[[Tensor], Tensor]


def count_frames(samples: int) -> int:
    return -(-(samples // HOP_SAMPLES) // SUBSAMPLING)


class Encoder:
    def __init__(
        self, spec: ModelSpec, tensors: Mapping[str, Tensor], linears: Mapping[str, Linear], precision: str
    ) -> None:
        """`tensors` are laid out by `convert.fold`, and `linears` run the large products among them."""
        self.dimensions, self.tensors, self._linears = spec.dimensions, tensors, linears
        self.device, self.precision = tensors["embed.weight"].device, precision

    @classmethod
    def load(
        cls, spec: ModelSpec, folded: Iterable[tuple[str, Tensor]], device: torch.device, precision: str
    ) -> Self:
        """Build an encoder from folded tensors.

        Only the large products run in `precision`. The residual stream, which passes 10⁵, is float32.
        """
        dtype = getattr(torch, precision)
        tensors = {name: x.to(device, dtype if is_product(name) else torch.float32) for name, x in folded}
        linears = {
            name: partial(_linear, tensors[f"{name}.weight"], tensors[f"{name}.bias"].to(dtype))
            for name in product_names(tensors)
        }
        return cls(spec, tensors, linears, precision)

    def new_state(self, context_frames: int = 0) -> StreamState:
        return StreamState.empty(self.dimensions, context_frames, self.device)

    def embed(self, samples: Tensor, first_frame: int = 0) -> Tensor:
        """Embed [samples] as [frames, width], from `first_frame` on.

        All the samples count in the normalisation.
        """
        mels = features(samples.to(self.device), self.dimensions.mels)
        blocks = []
        # Block by block, the 256-channel images stay in the CPU's cache. A frame sees 7 mel frames back.
        for start in range(first_frame, count_frames(len(samples)), SUBSAMPLE_BLOCK_FRAMES):
            margin = min(start, 1)
            block = mels[(start - margin) * SUBSAMPLING : (start + SUBSAMPLE_BLOCK_FRAMES) * SUBSAMPLING]
            blocks.append(self._embed_block(block, margin))
        return finite(torch.cat(blocks), "embeddings")

    def whole(self, samples: Tensor) -> Tensor:
        """Encode an utterance in one piece: [samples] -> [frames, width]."""
        give_way()
        samples = F.pad(samples, (0, max(0, 2 * HOP_SAMPLES - len(samples))))  # a variance needs two frames
        (frames,) = self.step([StreamStep(self.embed(samples), self.new_state())])
        return frames

    def step(self, streams: Sequence[StreamStep]) -> Sequence[Tensor]:
        """Encode one step of each stream, and advance its state.

        Each gets the frames [rows, width] that it would get alone.
        """
        frames = self.encode([(stream.rows, Continued(stream)) for stream in streams])
        for stream in streams:
            stream.state.settled += stream.settling
        return frames

    def encode(self, parts: Sequence[tuple[Tensor, Context]]) -> Sequence[Tensor]:
        """Run embedded rows [rows, width] through all the layers, differentiably.

        The parts share the products, and nothing else.
        """
        sizes, contexts = [len(rows) for rows, _ in parts], [context for _, context in parts]
        x = torch.cat([rows for rows, _ in parts])

        def mixed(name: str, mix: Callable[[int, Tensor, Context], Tensor], layer: int, x: Tensor) -> Tensor:
            wide = self._linears[f"{name}.up"](self._norm(name, x))
            if len(parts) == 1:  # spares two copies, forwards and backwards
                return self._linears[f"{name}.down"](mix(layer, wide, contexts[0]))
            apart = [mix(layer, *part) for part in zip(wide.split(sizes), contexts, strict=True)]
            return self._linears[f"{name}.down"](torch.cat(apart))

        for n in range(self.dimensions.layers):
            give_way()
            x = x + self._feed_forward(f"{n}.ff1", x)
            x = x + mixed(f"{n}.attention", self._attend, n, x)
            x = x + mixed(f"{n}.conv", self._convolve, n, x)
            x = self._norm(f"{n}.out", x + self._feed_forward(f"{n}.ff2", x))
        return x.split(sizes)

    def linear(self, name: str, x: Tensor) -> Tensor:
        """Run one of the large linear layers by itself, for a head: [rows, inputs] -> [rows, outputs]."""
        return self._linears[name](x)

    def _embed_block(self, mels: Tensor, skipped: int) -> Tensor:
        """Subsample and embed a block of mel frames, and drop the first `skipped` frames of the result."""
        weight, bias = self._affine("sub0")
        weight = weight.to(memory_format=torch.channels_last)  # the rest follow it, three times as fast
        x = F.conv2d(mels[None, None], weight, bias, stride=2, padding=1).relu_()
        for depthwise, pointwise in (("sub2", "sub3"), ("sub5", "sub6")):
            x = F.conv2d(x, *self._affine(depthwise), stride=2, padding=1, groups=x.shape[1])
            x = F.conv2d(x, *self._affine(pointwise)).relu_()
        return F.linear(x[0].transpose(0, 1).flatten(1)[skipped:], *self._affine("embed"))

    def _positions(self, n: int) -> Tensor:
        return self.tensors[f"{n}.positions"]

    def _feed_forward(self, name: str, x: Tensor) -> Tensor:
        return self._linears[f"{name}.down"](F.silu(self._linears[f"{name}.up"](self._norm(name, x))))

    def _attend(self, n: int, projected: Tensor, context: Context) -> Tensor:
        table = self._positions(n).mT
        projected = projected.unflatten(1, (3, len(table), -1)).permute(1, 2, 0, 3)  # [3, heads, rows, width]
        queries = projected[0]
        keys, values = context.keys(n, projected[1:])
        scores = context.position_scores(queries + self.tensors[f"{n}.position_bias"], table)
        weights = torch.baddbmm(scores, queries, keys.transpose(1, 2)).softmax(2)
        return (weights @ values).transpose(0, 1).flatten(1)

    def _convolve(self, n: int, x: Tensor, context: Context) -> Tensor:
        taps, bias = self._affine(f"{n}.depthwise")
        return F.silu((context.neighbours(n, F.glu(x)) * taps).sum(1) + bias)

    def _norm(self, name: str, x: Tensor) -> Tensor:
        return F.layer_norm(x, x.shape[1:], *self._affine(f"{name}.norm"))

    def _affine(self, name: str) -> tuple[Tensor, Tensor]:
        return self.tensors[f"{name}.weight"], self.tensors[f"{name}.bias"]


def product_names(tensors: Iterable[str]) -> list[str]:
    return [name.removesuffix(".weight") for name in tensors if is_product(name)]


def _linear(weight: Tensor, bias: Tensor, x: Tensor) -> Tensor:
    return F.linear(x.to(weight.dtype), weight, bias).float()
