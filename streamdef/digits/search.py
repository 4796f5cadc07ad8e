"""Decode cepstra with the digit HMMs: as they are, or compensated for this utterance's noise."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from streamdef.decoding.grammar import DIGITS, Grammar, to_numerals
from streamdef.digits import vts
from streamdef.kernels.arrays import Floats, Ints
from streamdef.kernels.gmm import Mixtures, Statistics
from streamdef.kernels.hmm import Hmms, Network, Span

SILENCE = len(DIGITS)
"""The models are those of DIGITS, and then this one. It also serves as the optional short pause."""
_NUMERALS = [*(to_numerals([word]) for word in DIGITS), ""]
SAME_DIGIT = np.array([[one == other for other in _NUMERALS] for one in _NUMERALS])
"""[models, models]: whether two stand for the same digit, as "oh" and "zero" do."""
STEPS_PER_ITERATION = 3


@dataclass(frozen=True)
class Decoding:
    frames: Floats
    hmms: Hmms
    emissions: Floats  # [frames, states]
    score: float
    spans: list[Span]
    """Neighbouring silences are one span."""
    states: Ints  # [frames]
    environment: vts.Environment | None = None

    @property
    def digits(self) -> list[Span]:
        return [span for span in self.spans if span.model != SILENCE]

    def forced(self, digits: Sequence[int]) -> "Decoding":
        """The best path that says `digits`, with no penalty."""
        score, spans, states = self.hmms.chain(digits, SILENCE).decode(self.emissions)
        return replace(self, score=score, spans=_merged(spans), states=states)


def digit_network(hmms: Hmms, grammar: Grammar, penalty: float) -> Network:
    """The grammar's strings, with pauses anywhere; or silence alone."""
    links = [(source, target, DIGITS.index(word)) for source, target, word in grammar.arcs]
    links += [(state, state, SILENCE) for state in {0, *(target for _, target, _ in links)}]
    return hmms.network(links, grammar.finals | {0}, np.append(np.full(SILENCE, -penalty), 0))


def decode(
    hmms: Hmms, network: Network, frames: Floats, environment: vts.Environment | None = None
) -> Decoding:
    if environment:
        hmms = replace(hmms, mixtures=vts.compensate(hmms.mixtures, environment))
    emissions = hmms.mixtures.score(frames)[0]
    score, spans, states = network.decode(emissions)
    return Decoding(frames, hmms, emissions, score, _merged(spans), states, environment)


def decode_in_noise(hmms: Hmms, network: Network, frames: Floats, iterations: int = 2) -> Decoding:
    """Decode, and estimate the noise and the channel from that path, in turns. The score never falls."""
    environment = vts.first_guess(frames)
    decoding = decode(hmms, network, frames, environment)
    for _ in range(iterations if decoding.spans else 0):
        used, path = np.unique(decoding.states, return_inverse=True)
        clean = hmms.mixtures[used]
        for _ in range(STEPS_PER_ITERATION):
            occupancy = along(path, vts.compensate(clean, environment), frames)
            environment = vts.reestimate(clean, Statistics.of(frames, occupancy), environment)
        decoding = decode(hmms, network, frames, environment)
    return decoding


def along(path: Ints, mixtures: Mixtures, frames: Floats) -> Floats:
    """γ [frames, states, components] on one path of states."""
    shares = mixtures.score(frames)[1]
    return shares * (path[:, None] == np.arange(shares.shape[1]))[..., None]


def _merged(spans: list[Span]) -> list[Span]:
    merged: list[Span] = []
    for span in spans:
        if merged and merged[-1].model == span.model == SILENCE:
            span = replace(span, start=merged.pop().start)
        merged.append(span)
    return merged
