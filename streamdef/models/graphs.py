"""Streaming steps of a few fixed shapes, so that CUDA can replay each as one graph."""

import logging
import threading
from collections.abc import Callable, Mapping, Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from streamdef.errors import first_line
from streamdef.models.encoder import Encoder, Linear
from streamdef.models.spec import ModelSpec
from streamdef.models.state import CONV_REACH, StreamStep

ROW_BUCKET = 16
WARM_UPS = 2

Tensors = tuple[Tensor, ...]
Function = Callable[..., Tensors]

log = logging.getLogger(__name__)


class Padded:
    """`Continued`, with counts that are tensors. Empty slots, and the rows past the last, are masked."""

    def __init__(self, rows: int, counts: Tensor, ring: Tensor, conv: Tensor) -> None:
        """`counts` holds the numbers of real rows, of frames settled so far, and of those that settle now."""
        (used, settled, settling), limit = counts, ring.shape[3]
        frames, slots = (
            torch.arange(-limit, rows, device=ring.device),
            torch.arange(limit, device=ring.device),
        )
        self._keys, self._conv = ring.index_select(3, (settled + slots) % limit), conv  # the oldest first
        self._hidden = (frames < -settled) | (frames >= used)
        self._padding, self._distance = self._hidden[limit:, None], frames[limit:, None] - frames
        self._kept_keys = settling + (slots - settled - settling) % limit
        self._kept_conv = settling + torch.arange(CONV_REACH, device=ring.device)
        self.next_ring: list[Tensor] = []
        self.next_conv: list[Tensor] = []

    def keys(self, layer: int, keys_values: Tensor) -> Tensor:
        joined = torch.cat([self._keys[layer], keys_values], 2)
        self.next_ring.append(joined.index_select(2, self._kept_keys))
        return joined

    def position_scores(self, queries: Tensor, table: Tensor) -> Tensor:
        columns = (table.shape[2] // 2 - self._distance).clamp(0, table.shape[2] - 1)
        scores = (queries @ table).gather(2, columns.expand(len(queries), -1, -1))
        return scores.masked_fill(self._hidden, -torch.inf)

    def neighbours(self, layer: int, x: Tensor) -> Tensor:
        padded = F.pad(torch.cat([self._conv[layer], x.masked_fill(self._padding, 0)]), (0, 0, 0, CONV_REACH))
        self.next_conv.append(padded.index_select(0, self._kept_conv))
        return padded.unfold(0, 2 * CONV_REACH + 1, 1).transpose(1, 2)


class GraphedEncoder(Encoder):
    """An encoder that replays streaming steps as CUDA graphs.

    Streams share the graphs: each one's state is copied in and out at every step.
    """

    def __init__(
        self, spec: ModelSpec, tensors: Mapping[str, Tensor], linears: Mapping[str, Linear], precision: str
    ) -> None:
        super().__init__(spec, tensors, linears, precision)
        self.graphs: dict[tuple[int, int], Function] = {}
        """The captured steps, by their numbers of rows and of context frames."""
        self._one_at_a_time = threading.Lock()

    def step(self, streams: Sequence[StreamStep]) -> Sequence[Tensor]:
        rows, state, settling = streams[0]
        # Whole readings and batches have too many shapes, and enough work for each kernel.
        if len(streams) > 1 or rows.requires_grad or not state.limit:
            return super().step(streams)
        with self._one_at_a_time, torch.inference_mode():
            counts = torch.tensor([len(rows), state.settled, settling], device=rows.device)
            inputs = (F.pad(rows, (0, 0, 0, -len(rows) % ROW_BUCKET)), counts, state.ring, state.conv)
            if (shape := (len(inputs[0]), state.limit)) not in self.graphs:
                self.graphs[shape] = capture(self._fixed_step, inputs) if rows.is_cuda else self._fixed_step
            frames, ring, conv = self.graphs[shape](*inputs)
            state.ring.copy_(ring)
            state.conv.copy_(conv)
        state.settled += settling
        return [frames[: len(rows)]]

    def _fixed_step(self, rows: Tensor, counts: Tensor, ring: Tensor, conv: Tensor) -> Tensors:
        """One step, in a form that can be captured.

        No shape in here depends on a value, and no value is read back from the device.
        """
        context = Padded(len(rows), counts, ring, conv)
        (frames,) = self.encode([(rows, context)])
        return frames, torch.stack(context.next_ring), torch.stack(context.next_conv)


def capture(function: Function, examples: Tensors) -> Function:
    """`function` as a CUDA graph, for arguments shaped like `examples`."""
    inputs, graph, stream = [x.clone() for x in examples], torch.cuda.CUDAGraph(), torch.cuda.Stream()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        for _ in range(WARM_UPS):  # cuBLAS allocates its workspace, which it may not do during a capture
            function(*inputs)
    torch.cuda.current_stream().wait_stream(stream)
    try:
        with (
            torch.cuda.stream(torch.cuda.current_stream()),  # a capture that fails does not restore it
            torch.cuda.graph(graph, stream=stream, capture_error_mode="thread_local"),
        ):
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
