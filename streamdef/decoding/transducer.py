"""Greedy decoding of a token-and-duration transducer into written words."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from streamdef.decoding.differences import Change
from streamdef.decoding.lattice import transducer_costs
from streamdef.decoding.marks import SIGNS, split_mark
from streamdef.decoding.words import Word
from streamdef.models.base import finite
from streamdef.models.tdt import Prediction, Transducer

MOST_TOKENS_IN_FRAME = 10


@dataclass(frozen=True)
class Emission:
    token: int
    piece: str
    frame: int
    duration: int
    probability: float
    before: Prediction


def search(model: Transducer, frames: Tensor, allowed: Tensor | None = None) -> list[Emission]:
    """`allowed` [tokens] marks those that may be written, which leaves out the blank."""
    pieces, blank = model.vocabulary.pieces, model.vocabulary.blank
    emissions: list[Emission] = []
    prediction, frame, in_frame = model.predict([blank]), 0, 0
    while frame < len(frames):
        (log_probs,), (durations,) = model.joint(frames[frame : frame + 1], prediction.output)
        token, duration = int(finite(log_probs, "posteriors").argmax()), int(durations.argmax())
        if token != blank:
            # Only now: a plain mask would leave the blank to win wherever another script was likeliest.
            if allowed is not None and pieces[token] and not allowed[token]:
                token = int(log_probs.cpu().where(allowed, -torch.inf).argmax())
            probability = float(log_probs[token].exp())
            emissions.append(Emission(token, pieces[token], frame, duration, probability, prediction))
            prediction, in_frame = model.predict([token], prediction.memory), in_frame + 1
        if token == blank or in_frame == MOST_TOKENS_IN_FRAME:
            duration = max(1, duration)
        if duration:
            frame, in_frame = frame + duration, 0
    return emissions


@dataclass(frozen=True)
class TransducerReading:
    model: Transducer
    frames: Tensor
    allowed: Tensor | None = None
    time_of: Callable[[int], float] = float
    """The time at which a frame starts."""

    @cached_property
    def _spelled(self) -> list[list[Emission]]:
        """The emissions of each word. A mark that stands alone goes with the word before it."""
        runs: list[list[Emission]] = [[]]
        for emission in search(self.model, self.frames, self.allowed):
            if emission.piece.startswith(" "):
                runs.append([])
            runs[-1].append(emission)
        words: list[list[Emission]] = []
        for run in runs:
            if any(map(_is_said, run)):
                words.append(run)
            elif words and not split_mark(_text(run))[0]:
                words[-1] += run
        return words

    def words(self) -> list[Word]:
        words, time_of = [], self.time_of
        for run in self._spelled:
            said = list(filter(_is_said, run))
            start, end = time_of(run[0].frame), time_of(said[-1].frame + max(1, said[-1].duration))
            words.append(Word(_text(run), start, end, min(emission.probability for emission in said)))
        return words

    def log_likelihoods(self, texts: Sequence[Sequence[str]]) -> list[float]:
        encode = self.model.vocabulary.encode
        return (
            -transducer_costs(self.model, self.frames, [encode(" ".join(text)) for text in texts])
        ).tolist()

    def leads(self, rivals: Sequence[Sequence[Change]]) -> list[float]:
        """The nats by which each rival is likelier, with or without capitals. A group shares a stretch."""
        return [lead for group in rivals for lead in self._leads(group)]

    def _leads(self, rivals: Sequence[Change]) -> list[float]:
        """Only the frames of the stretch and of its two neighbours are summed over."""
        spelled, first, end = self._spelled, rivals[0].first, rivals[0].end
        before, after = spelled[max(0, first - 1) : first], spelled[end : end + 1]
        opening = spelled[max(0, first - 1)][0]
        closing = spelled[end + 1][0].frame if end + 1 < len(spelled) else len(self.frames)
        mark, encode = split_mark(_text(spelled[end - 1]))[1], self.model.vocabulary.encode
        middles = [_tokens(spelled[first:end])]
        for rival in rivals:
            middles += [
                encode(text + mark)
                for text in (" ".join(rival.words), " ".join(map(str.capitalize, rival.words)))
            ]
        own, *others = transducer_costs(
            self.model,
            self.frames[
                opening.frame if first else max(0, opening.frame - 2) : max(closing, opening.frame + 1)
            ],
            [[*_tokens(before), *middle, *_tokens(after)] for middle in middles],
            opening.before,
        ).tolist()
        return [own - min(pair) for pair in zip(others[::2], others[1::2], strict=True)]


def _is_said(emission: Emission) -> bool:
    return any(sign.isalnum() or sign in SIGNS for sign in emission.piece)


def _text(run: Sequence[Emission]) -> str:
    return "".join(emission.piece.strip() for emission in run)


def _tokens(runs: Sequence[Sequence[Emission]]) -> list[int]:
    return [emission.token for run in runs for emission in run]
