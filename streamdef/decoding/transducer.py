"""Greedy decoding of a token-and-duration transducer into written words."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import torch
from rapidfuzz.distance import Levenshtein
from torch import Tensor

from streamdef.decoding.differences import Change, runs
from streamdef.decoding.lattice import transducer_costs
from streamdef.decoding.marks import SIGNS, bare, split_mark
from streamdef.decoding.words import Word
from streamdef.models.base import finite
from streamdef.models.tdt import Prediction, Transducer

MOST_TOKENS_IN_FRAME = 10
MOST_CELLS, NATS_PER_EDIT = 2000, 3.0
"""A change with a larger lattice than this is mostly a clause. Its lead is estimated from its letters."""
FEWEST_EDITS = 5
"""A long numeral, or noise after a word, makes a lattice large too. One digit must not be cheap there."""


@dataclass(frozen=True)
class Emission:
    token: int
    piece: str
    frame: int
    duration: int
    probability: float
    before: Prediction


@torch.no_grad()
def search(model: Transducer, frames: Tensor, allowed: Tensor | None = None) -> list[Emission]:
    """Decode greedily. `allowed` [tokens] marks those that may be written, which leaves out the blank."""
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
        parts: list[list[Emission]] = [[]]
        for emission in search(self.model, self.frames.detach(), self.allowed):
            if emission.piece.startswith(" "):
                parts.append([])
            parts[-1].append(emission)
        words: list[list[Emission]] = []
        for run in parts:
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

    def log_likelihoods(self, texts: Sequence[Sequence[str]]) -> Tensor:
        """Each text's log likelihood: that of the best path, plus the lead of each change to it.

        A lattice over all of an utterance would cost many times its reading.
        """
        own = [bare(_text(run)) for run in self._spelled]
        likelihood = sum(math.log(one.probability) for run in self._spelled for one in filter(_is_said, run))
        totals = []
        for text in texts:
            total, shift = torch.tensor(float(likelihood)), 0
            for run in runs(own, [bare(word) for word in text]):
                spelled = tuple(text[run.first + shift :][: len(run.words)])
                total = total + self._lead(replace(run, words=spelled))
                shift += len(run.words) - (run.end - run.first)
            totals.append(total)
        return torch.stack(totals)

    def leads(self, rivals: Sequence[Sequence[Change]]) -> list[float]:
        """The nats by which each change makes its words likelier, with or without capitals."""
        return [
            float(max(self._lead(one), self._lead(replace(one, words=tuple(map(str.capitalize, one.words))))))
            for group in rivals
            for one in group
        ]

    @cached_property
    def _known_leads(self) -> dict[Change, Tensor]:
        return {}

    def _lead(self, change: Change) -> Tensor:
        if change not in self._known_leads:
            self._known_leads[change] = self._summed_lead(change)
        return self._known_leads[change]

    def _summed_lead(self, change: Change) -> Tensor:
        """A change's lead, summed over the frames of the changed words and of their two neighbours."""
        spelled, first, end = self._spelled, change.first, change.end
        before, old, after = spelled[max(0, first - 1) : first], spelled[first:end], spelled[end : end + 1]
        opening = before[0][0] if before else None
        start = opening.frame if opening else 0
        closing = spelled[end + 1][0].frame if end + 1 < len(spelled) else len(self.frames)
        frames = self.frames[start : max(closing, start + 1)]
        mark = split_mark(_text(old[-1]))[1] if old and change.words else ""
        new = self.model.vocabulary.encode(" ".join(change.words) + mark) if change.words else []
        texts = [[*_tokens(before), *middle, *_tokens(after)] for middle in (_tokens(old), new)]
        if len(frames) * max(map(len, texts)) > MOST_CELLS:
            letters = ("".join(map(bare, words)) for words in (map(_text, old), change.words))
            return torch.tensor(-NATS_PER_EDIT * max(FEWEST_EDITS, Levenshtein.distance(*letters)))
        own, other = transducer_costs(self.model, frames, texts, opening.before if opening else None)
        return own - other


def _is_said(emission: Emission) -> bool:
    return any(sign.isalnum() or sign in SIGNS for sign in emission.piece)


def _text(run: Sequence[Emission]) -> str:
    return "".join(emission.piece.strip() for emission in run)


def _tokens(words: Sequence[Sequence[Emission]]) -> list[int]:
    return [emission.token for run in words for emission in run]
