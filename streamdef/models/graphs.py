"""Streaming steps of a few fixed shapes, so that CUDA can replay each as one graph."""

import logging
import threading
from collections.abc import Callable, Mapping
from weakref import WeakKeyDictionary

import torch
import torch.nn.functional as F
from torch import Tensor

from streamdef.errors import first_line
from streamdef.models.base import Vocabulary
from streamdef.models.conformer import Conformer, Linear
from streamdef.models.contexts import CONV_REACH, Cache, Context

ROW_BUCKET = 16
WARM_UPS = 2

Tensors = tuple[Tensor, ...]
Function = Callable[..., Tensors]

log = logging.getLogger(__name__)


class Padded:
    """A Cache whose counts are tensors. Its empty places, and the rows past the last, are masked."""

    def __init__(self, rows: int, counts: Tensor, keys: Tensor, conv: Tensor) -> None:
        """`keys` [layers, 2, heads, limit, size] and `conv` [layers, CONV_REACH, width] precede the rows."""
        (used, cached, settling), limit = counts, keys.shape[3]
        frames = torch.arange(-limit, rows, device=keys.device)
        self._keys, self._conv = keys, conv
        self._hidden = (frames < -cached) | (frames >= used)
        self._padding, self._distance = self._hidden[limit:, None], frames[limit:, None] - frames
        self._kept_keys = settling + torch.arange(limit, device=keys.device)
        self._kept_conv = settling + torch.arange(CONV_REACH, device=keys.device)
        self.next_keys: list[Tensor] = []
        self.next_conv: list[Tensor] = []

    def keys(self, layer: int, keys_values: Tensor) -> Tensor:
        joined = torch.cat([self._keys[layer], keys_values], 2)
        self.next_keys.append(joined.index_select(2, self._kept_keys))
        return joined

    def position_scores(self, queries: Tensor, table: Tensor) -> Tensor:
        columns = (table.shape[2] // 2 - self._distance).clamp(0, table.shape[2] - 1)
        scores = (queries @ table).gather(2, columns.expand(len(queries), -1, -1))
        return scores.masked_fill(self._hidden, -torch.inf)

    def neighbours(self, layer: int, x: Tensor) -> Tensor:
        padded = F.pad(torch.cat([self._conv[layer], x.masked_fill(self._padding, 0)]), (0, 0, 0, CONV_REACH))
        self.next_conv.append(padded.index_select(0, self._kept_conv))
        return padded.unfold(0, 2 * CONV_REACH + 1, 1).transpose(1, 2)


class GraphedConformer(Conformer):
    """Streams share the graphs: each one's past is copied in and out at every step."""

    def __init__(
        self,
        tensors: Mapping[str, Tensor],
        linears: Mapping[str, Linear],
        vocabulary: Vocabulary,
        precision: str,
    ) -> None:
        super().__init__(tensors, linears, vocabulary, precision)
        self._graphs: dict[tuple[int, int], Function] = {}
        self._pasts: WeakKeyDictionary[Cache, tuple[int, Tensor, Tensor]] = WeakKeyDictionary()
        self._one_at_a_time = threading.Lock()

    def encode(self, x: Tensor, context: Context) -> Tensor:
        if x.requires_grad or not isinstance(context, Cache) or not context.limit:
            return super().encode(x, context)
        with self._one_at_a_time, torch.inference_mode():
            settled, keys, conv = self._pasts.get(context) or self._no_past(x, context.limit)
            counts = torch.tensor([len(x), settled, context.settling], device=x.device)
            inputs = (F.pad(x, (0, 0, 0, -len(x) % ROW_BUCKET)), counts, keys, conv)
            if (shape := (len(inputs[0]), context.limit)) not in self._graphs:
                self._graphs[shape] = capture(self.step, inputs) if x.is_cuda else self.step
            log_probs, keys, conv = self._graphs[shape](*inputs)
            self._pasts[context] = (settled + context.settling, keys, conv)
        return log_probs[: len(x)]

    def step(self, x: Tensor, counts: Tensor, keys: Tensor, conv: Tensor) -> Tensors:
        """No shape in here depends on a value, and no value is read back from the device."""
        context = Padded(len(x), counts, keys, conv)
        return super().encode(x, context), torch.stack(context.next_keys), torch.stack(context.next_conv)

    def _no_past(self, x: Tensor, limit: int) -> tuple[int, Tensor, Tensor]:
        heads, _, size = self._tensors["0.positions"].shape
        keys = x.new_zeros(self._layers, 2, heads, limit, size)
        return 0, keys, x.new_zeros(self._layers, CONV_REACH, heads * size)


def capture(function: Function, examples: Tensors) -> Function:
    """`function` as a CUDA graph, for arguments shaped like `examples`."""
    inputs, graph, stream = [x.clone() for x in examples], torch.cuda.CUDAGraph(), torch.cuda.Stream()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        for _ in range(WARM_UPS):  # cuBLAS allocates its workspace, which it may not do during a capture
            function(*inputs)
    torch.cuda.current_stream().wait_stream(stream)
    try:
        with torch.cuda.graph(graph, stream=stream, capture_error_mode="thread_local"):
            outputs = function(*inputs)
    except RuntimeError as error:
        log.warning("No CUDA graph, so steps are slower: %s", first_line(error))
        return function

    def replay(*arguments: Tensor) -> Tensors:
        for fixed, argument in zip(inputs, arguments, strict=True):
            fixed.copy_(argument)
        graph.replay()
        return tuple(x.clone() for x in outputs)

    return replay
