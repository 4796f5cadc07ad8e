"""The CTC Conformer (Gulati et al. 2020) with 8x subsampling (Rekesh et al. 2023), for inference."""

from collections.abc import Callable, Mapping, Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from streamdef.models.base import Vocabulary
from streamdef.models.contexts import Batch, Cache, Context
from streamdef.models.features import HOP_SAMPLES, features

SUBSAMPLING = 8
FRAME_SAMPLES = SUBSAMPLING * HOP_SAMPLES
SUBSAMPLE_BLOCK_FRAMES = 32

Linear = Callable[[Tensor], Tensor]


def count_frames(samples: int) -> int:
    return -(-(samples // HOP_SAMPLES) // SUBSAMPLING)


class Conformer:
    """Runs the weights that `convert.fold` lays out: `linears` are the big products, `tensors` the rest."""

    frame_samples = FRAME_SAMPLES

    def __init__(
        self,
        tensors: Mapping[str, Tensor],
        linears: Mapping[str, Linear],
        vocabulary: Vocabulary,
        precision: str,
    ) -> None:
        self._tensors, self._linears = tensors, linears
        self._layers = sum(name.endswith(".positions") for name in tensors)
        self.vocabulary, self.precision = vocabulary, precision
        self.device, self._dtype = tensors["head.weight"].device, tensors["head.weight"].dtype

    def read(self, samples: Tensor) -> Tensor:
        samples = F.pad(samples, (0, max(0, 2 * HOP_SAMPLES - len(samples))))  # a variance needs two frames
        return self.encode(self.embed(samples), Cache())

    def read_batch(self, utterances: Sequence[Tensor]) -> Sequence[Tensor]:
        """What `read` gives for each, in one pass through the layers."""
        rows = [self.embed(samples) for samples in utterances]
        frames = [len(x) for x in rows]
        return self.encode(torch.cat(rows), Batch(frames, self.device)).split(frames)

    def embed(self, samples: Tensor, first_frame: int = 0) -> Tensor:
        """[samples] -> [frames, width] from `first_frame` on. All the samples count in the normalisation."""
        mels = features(samples.to(self.device)).to(self._dtype)
        blocks = []
        # Block by block, the 256-channel images stay in the CPU's cache. A frame sees 7 mel frames back.
        for start in range(first_frame, count_frames(len(samples)), SUBSAMPLE_BLOCK_FRAMES):
            margin = min(start, 1)
            block = mels[(start - margin) * SUBSAMPLING : (start + SUBSAMPLE_BLOCK_FRAMES) * SUBSAMPLING]
            blocks.append(self._subsample(block)[margin:])
        return F.linear(torch.cat(blocks), *self._affine("embed"))

    def encode(self, x: Tensor, context: Context) -> Tensor:
        """[rows, width] -> log-posteriors [rows, tokens]."""
        for n in range(self._layers):
            x = x + self._feed_forward(f"{n}.ff1", x)
            x = x + self._attend(n, x, context)
            x = x + self._convolve(n, x, context)
            x = self._norm(f"{n}.out", x + self._feed_forward(f"{n}.ff2", x))
        return self._posteriors(x)

    def _posteriors(self, x: Tensor) -> Tensor:
        return F.linear(x, *self._affine("head")).float().log_softmax(1)

    def _subsample(self, mels: Tensor) -> Tensor:
        weight, bias = self._affine("sub0")
        weight = weight.to(memory_format=torch.channels_last)  # the rest follow it, three times as fast
        x = F.conv2d(mels[None, None], weight, bias, stride=2, padding=1).relu_()
        for depthwise, pointwise in (("sub2", "sub3"), ("sub5", "sub6")):
            x = F.conv2d(x, *self._affine(depthwise), stride=2, padding=1, groups=x.shape[1])
            x = F.conv2d(x, *self._affine(pointwise)).relu_()
        return x[0].transpose(0, 1).flatten(1)

    def _feed_forward(self, name: str, x: Tensor) -> Tensor:
        return self._linears[f"{name}.down"](F.silu(self._linears[f"{name}.up"](self._norm(name, x))))

    def _attend(self, n: int, x: Tensor, context: Context) -> Tensor:
        table = self._tensors[f"{n}.positions"].mT
        projected = self._linears[f"{n}.attention.up"](self._norm(f"{n}.attention", x))
        projected = projected.unflatten(1, (3, len(table), -1)).permute(1, 2, 0, 3)  # [3, heads, rows, width]
        queries = projected[0]
        keys, values = context.keys(n, projected[1:])
        scores = context.position_scores(queries + self._tensors[f"{n}.position_bias"], table)
        weights = torch.baddbmm(scores, queries, keys.transpose(1, 2)).softmax(2)
        return self._linears[f"{n}.attention.down"]((weights @ values).transpose(0, 1).flatten(1))

    def _convolve(self, n: int, x: Tensor, context: Context) -> Tensor:
        x = F.glu(self._linears[f"{n}.conv.up"](self._norm(f"{n}.conv", x)))
        taps, bias = self._affine(f"{n}.depthwise")
        return self._linears[f"{n}.conv.down"](F.silu((context.neighbours(n, x) * taps).sum(1) + bias))

    def _norm(self, name: str, x: Tensor) -> Tensor:
        return F.layer_norm(x, x.shape[1:], *self._affine(f"{name}.norm"))

    def _affine(self, name: str) -> tuple[Tensor, Tensor]:
        return self._tensors[f"{name}.weight"], self._tensors[f"{name}.bias"]
