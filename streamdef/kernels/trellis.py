"""The Viterbi and forward-backward recursions over any graph of emitting states."""

from dataclasses import dataclass

import numpy as np

from streamdef.common.jit import jit
from streamdef.kernels.arrays import Floats, Ints

NEGLIGIBLE = -30.0
"""A log-ratio too small to change a sum."""


@dataclass(frozen=True)
class Trellis:
    """Nodes that emit through shared states. Arcs are sorted by target. All weights are logarithms."""

    states: Ints  # [nodes]
    starts: Floats
    ends: Floats
    sources: Ints  # [arcs]
    targets: Ints
    weights: Floats

    def viterbi(self, emissions: Floats) -> tuple[float, Ints]:
        """The best path's score, and the arc into each frame but the first. -inf if nothing fits."""
        first_arcs = np.searchsorted(self.targets, np.arange(len(self.states) + 1))
        return _viterbi(
            emissions, self.states, self.starts, self.ends, self.sources, self.weights, first_arcs
        )

    def forward_backward(self, emissions: Floats) -> tuple[float, Floats, Floats]:
        """From log-likelihoods [frames, states]: their total, γ [frames, states], and each arc's count."""
        return _forward_backward(
            emissions, self.states, self.starts, self.ends, self.sources, self.targets, self.weights
        )


@jit()
def _viterbi(
    emissions: Floats,
    states: Ints,
    starts: Floats,
    ends: Floats,
    sources: Ints,
    weights: Floats,
    first_arcs: Ints,
) -> tuple[float, Ints]:
    frames = len(emissions)
    choices = np.zeros((frames, len(states)), np.uint16)
    scores = starts + emissions[0][states]
    for t in range(1, frames):
        before, scores = scores, np.empty(len(states))
        for node in range(len(states)):
            best, choice = -np.inf, first_arcs[node]
            for arc in range(first_arcs[node], first_arcs[node + 1]):
                if before[sources[arc]] + weights[arc] > best:
                    best, choice = before[sources[arc]] + weights[arc], arc
            scores[node], choices[t, node] = best + emissions[t, states[node]], choice - first_arcs[node]
    last = np.argmax(scores + ends)
    total, arcs = scores[last] + ends[last], np.zeros(frames - 1, np.int64)
    if total > -np.inf:
        for t in range(frames - 1, 0, -1):
            arcs[t - 1] = first_arcs[last] + choices[t, last]
            last = sources[arcs[t - 1]]
    return total, arcs


@jit()
def _log_add(a: float, b: float) -> float:
    high, low = max(a, b), min(a, b)
    return high + np.log1p(np.exp(low - high)) if low - high > NEGLIGIBLE else high


@jit()
def _forward_backward(
    emissions: Floats,
    states: Ints,
    starts: Floats,
    ends: Floats,
    sources: Ints,
    targets: Ints,
    weights: Floats,
) -> tuple[float, Floats, Floats]:
    frames, nodes = len(emissions), len(states)
    alpha = np.full((frames, nodes), -np.inf)
    alpha[0] = starts + emissions[0][states]
    for t in range(1, frames):
        for arc in range(len(sources)):
            step = weights[arc] + emissions[t, states[targets[arc]]]
            alpha[t, targets[arc]] = _log_add(alpha[t, targets[arc]], alpha[t - 1, sources[arc]] + step)
    total = -np.inf
    for node in range(nodes):
        total = _log_add(total, alpha[-1, node] + ends[node])
    occupancy, counts = np.zeros(emissions.shape), np.zeros(len(sources))
    if total == -np.inf:
        return total, occupancy, counts
    # Backwards in posteriors rather than in β: each node hands its γ to the arcs that came into it.
    gamma = np.exp(alpha[-1] + ends - total)
    for t in range(frames - 1, -1, -1):
        for node in range(nodes):
            occupancy[t, states[node]] += gamma[node]
        later, gamma = gamma, np.zeros(nodes)
        for arc in range(len(sources) if t else 0):
            source, target = sources[arc], targets[arc]
            if later[target] > 1e-14:
                step = weights[arc] + emissions[t, states[target]]
                share = later[target] * np.exp(alpha[t - 1, source] + step - alpha[t, target])
                gamma[source] += share
                counts[arc] += share
    return total, occupancy, counts
