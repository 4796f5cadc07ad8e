"""Read an utterance as it grows, at a cost per step that does not."""

from collections.abc import Sequence
from functools import cached_property
from typing import Protocol

import torch
from torch import Tensor

from streamdef.models.base import CtcModel
from streamdef.models.conformer import Conformer
from streamdef.models.contexts import Span, Unrolled
from streamdef.models.encoder import FRAME_SAMPLES, count_frames
from streamdef.models.state import StreamState, StreamStep
from streamdef.models.turns import step_in_turn

STATISTICS_FRAMES = 128
"""Features are normalised over the frames being encoded and at most this many (10 s) before them."""


class Reader(Protocol):
    @property
    def settled_frames(self) -> int:
        """The number of frames that will not be read again."""

    def advance(self, samples: Tensor) -> Tensor:
        """Take all the samples so far, and give the joined log-posteriors of all the frames so far."""

    def unrolled(self, samples: Tensor, ends: Sequence[int]) -> Tensor:
        """What a new reader gives after advancing to each of `ends`, by the cheapest route for gradients."""


class CachedReader:
    """Encodes a frame until it has `lookahead` frames after it. From then on it is cached left context."""

    def __init__(self, model: Conformer, lookahead_frames: int, context_frames: int) -> None:
        self._model, self._lookahead, self._context = model, lookahead_frames, context_frames
        self._settled = torch.zeros(0, len(model.vocabulary.pieces), device=model.device)

    @property
    def settled_frames(self) -> int:
        return len(self._settled)

    @cached_property
    def state(self) -> StreamState:
        return self._model.encoder.new_state(self._context)

    def advance(self, samples: Tensor) -> Tensor:
        span = self._span(len(self._settled), len(samples))
        if span.end == span.first or span.end < 2:
            return self._settled
        step = StreamStep(self._embed(samples, span), self.state, settling=span.settled - span.first)
        frames = step_in_turn(self._model.encoder, step)
        joined = torch.cat([self._settled, self._model.posteriors(frames)])
        self._settled = joined[: span.settled]
        return joined

    def unrolled(self, samples: Tensor, ends: Sequence[int]) -> Tensor:
        spans: list[Span] = []
        rows = []
        for end in ends:
            span = self._span(spans[-1].settled if spans else 0, end)
            if end == ends[-1]:
                span = Span(span.first, span.end, span.end)
            if span.settled > span.first:  # a step that settles nothing leaves no trace
                spans.append(span)
                rows.append(self._embed(samples[:end], span))
        context = Unrolled(spans, self._context, self._model.device)
        (frames,) = self._model.encoder.encode([(torch.cat(rows), context)])
        return self._model.posteriors(frames)[context.settles]

    def _span(self, first: int, samples: int) -> Span:
        return Span(first, max(first, samples // FRAME_SAMPLES - self._lookahead), count_frames(samples))

    def _embed(self, samples: Tensor, span: Span) -> Tensor:
        origin = max(0, span.first - STATISTICS_FRAMES)
        return self._model.encoder.embed(samples[origin * FRAME_SAMPLES :], span.first - origin)


class WindowReader:
    """A reader for any model, which reads the unsettled frames with `context` frames before them.

    With no context and no look-ahead, these are the isolated chunks of Shao et al. (2022).
    """

    def __init__(self, model: CtcModel, lookahead_frames: int, context_frames: int) -> None:
        self._model, self._lookahead, self._context = model, lookahead_frames, context_frames
        self._settled = torch.zeros(0, len(model.vocabulary.pieces), device=model.device)

    @property
    def settled_frames(self) -> int:
        return len(self._settled)

    def advance(self, samples: Tensor) -> Tensor:
        first, size = len(self._settled), self._model.frame_samples
        whole_frames = len(samples) // size
        if whole_frames <= first:
            return self._settled
        origin = max(0, first - self._context)
        window = self._model.read(samples[origin * size :])
        # A model without padding comes out a frame short. Repeating its last keeps frames and time in step.
        rows = torch.arange(first - origin, max(whole_frames - origin, len(window))).clamp(
            max=len(window) - 1
        )
        joined = torch.cat([self._settled, window[rows]])
        self._settled = joined[: max(first, whole_frames - self._lookahead)]
        return joined

    def unrolled(self, samples: Tensor, ends: Sequence[int]) -> Tensor:
        reader = WindowReader(self._model, self._lookahead, self._context)
        return [reader.advance(samples[:end]) for end in ends][-1]


def open_reader(model: CtcModel, lookahead_samples: int, context_samples: int) -> Reader:
    frames = (round(lookahead_samples / model.frame_samples), round(context_samples / model.frame_samples))
    if isinstance(model, Conformer) and context_samples:
        return CachedReader(model, *frames)
    return WindowReader(model, *frames)
