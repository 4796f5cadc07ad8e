"""Left-to-right HMMs, joined into networks, and trained by Baum-Welch."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from streamdef.kernels.arrays import Floats, Ints
from streamdef.kernels.gmm import VARIANCE_FLOOR, Mixtures, Statistics
from streamdef.kernels.trellis import Trellis

STAY, NEXT, SKIP = range(3)
MOVE_PRIOR = 1e-2
"""Added to each count, so that no move becomes impossible."""
MAX_SKIP = 0.02
"""Skips let a fast word through. If they were cheap, any short sound could pass for a word."""


@dataclass(frozen=True)
class Span:
    """Frames [start, end) belong to one pass through this model."""

    model: int
    start: int
    end: int


@dataclass(frozen=True)
class Network:
    trellis: Trellis
    models: Ints  # [nodes]
    moves: Ints  # [arcs]: STAY, NEXT or SKIP
    enters: Ints  # [arcs]: 1 where the arc begins a model

    def decode(self, emissions: Floats) -> tuple[float, list[Span], Ints]:
        """The best path's score, its models, and the state of each frame. No models if nothing fits."""
        score, arcs = self.trellis.viterbi(emissions)
        nodes = np.append(self.trellis.sources[arcs[:1]], self.trellis.targets[arcs])
        cuts = [0, *(np.flatnonzero(self.enters[arcs]) + 1).tolist(), len(nodes)] if score > -np.inf else []
        spans = [Span(int(self.models[nodes[start]]), start, end) for start, end in pairwise(cuts)]
        return score, spans, self.trellis.states[nodes]


@dataclass(frozen=True)
class Hmms:
    """Several models, whose states lie end to end. A model is left by NEXT from its last state."""

    sizes: Ints  # [models]
    moves: Floats  # [states, 3]: probabilities of STAY, NEXT and SKIP
    mixtures: Mixtures

    def states(self, model: int) -> slice:
        return slice(self._firsts[model], self._firsts[model + 1])

    def alone(self, model: int) -> "Hmms":
        states = self.states(model)
        return Hmms(self.sizes[[model]], self.moves[states], self.mixtures[states])

    def network(
        self, links: Iterable[tuple[int, int, int]], finals: Collection[int], bonuses: Floats | None = None
    ) -> Network:
        """Expand (from, to, model) links between junctions, which start at 0 and end in `finals`.

        `bonuses` [models] are added to the log-likelihood for each pass through a model.
        """
        links = list(links)
        models = np.array([model for _, _, model in links])
        sizes, bonus = self.sizes[models], np.zeros(len(links)) if bonuses is None else bonuses[models]
        lasts = np.cumsum(sizes) - 1
        firsts, link_of = lasts - sizes + 1, np.repeat(np.arange(len(links)), sizes)
        nodes = np.arange(len(link_of))
        states = nodes + (self._firsts[models] - firsts)[link_of]
        leaving = defaultdict(list)
        for n, (source, _, _) in enumerate(links):
            leaving[source].append(n)
        pairs = [(n, m) for n, (_, target, _) in enumerate(links) for m in leaving[target]]
        before, after = np.array(pairs, int).reshape(-1, 2).T
        moves, within = np.nonzero(nodes + np.arange(3)[:, None] <= lasts[link_of])
        sources, targets = np.append(within, lasts[before]), np.append(within + moves, firsts[after])
        enters, moves = np.arange(len(sources)) >= len(within), np.append(moves, np.full(len(pairs), NEXT))
        weights = np.log(self.moves[states[sources], moves]) + enters * bonus[link_of[targets]]
        starts, ends = np.full((2, len(nodes)), -np.inf)
        starts[firsts[leaving[0]]] = bonus[leaving[0]]
        exits = lasts[[target in finals for _, target, _ in links]]
        ends[exits] = np.log(self.moves[states[exits], NEXT])
        order = np.argsort(targets, kind="stable")
        trellis = Trellis(states, starts, ends, sources[order], targets[order], weights[order])
        return Network(trellis, models[link_of], moves[order], enters[order].astype(int))

    def chain(self, models: Sequence[int], filler: int | None = None) -> Network:
        """The network of these models in order, with any number of `filler` around each."""
        loops = [] if filler is None else [(n, n, filler) for n in range(len(models) + 1)]
        return self.network([(n, n + 1, model) for n, model in enumerate(models)] + loops, {len(models)})

    @cached_property
    def trellis(self) -> Trellis:
        """The trellis that goes once through each model, in order."""
        return self.chain(range(len(self.sizes))).trellis

    @cached_property
    def _firsts(self) -> Ints:
        return np.append(0, np.cumsum(self.sizes))


def fit_hmm(sequences: Sequence[Floats], states: int, components: int = 1, iterations: int = 5) -> Hmms:
    """Train one model on sequences [frames, dimensions], with `iterations` after each split."""
    frames, examples = np.concatenate(sequences), [(np.asarray(x, float), [0]) for x in sequences]
    hmm = flat_start([states], frames)
    for count in range(components):
        hmm = replace(hmm, mixtures=hmm.mixtures.split()) if count else hmm
        for _ in range(iterations):
            hmm = baum_welch(hmm, examples, VARIANCE_FLOOR * frames.var(0) + 1e-12)[0]
    return hmm


def flat_start(sizes: Sequence[int], frames: Floats) -> Hmms:
    """HMMs in which every state has the mean and variance of all `frames`."""
    count = sum(sizes)
    means, variances = (np.tile(x, (count, 1, 1)) for x in (frames.mean(0), frames.var(0) + 1e-12))
    moves = _normalised(np.tile([0.6, 0.38, 0.02], (count, 1)), np.array(sizes))
    return Hmms(np.array(sizes), moves, Mixtures(np.ones((count, 1)), means, variances))


def baum_welch(
    hmms: Hmms, examples: Iterable[tuple[Floats, Sequence[int]]], floor: Floats, filler: int | None = None
) -> tuple[Hmms, float]:
    """One iteration on (frames, models) pairs. Also gives their log-likelihood before it."""
    statistics, moves, total = hmms.mixtures.no_statistics(), np.full_like(hmms.moves, MOVE_PRIOR), 0.0
    for frames, models in examples:
        network = hmms.chain(models, filler)
        trellis = network.trellis
        used, local = np.unique(trellis.states, return_inverse=True)
        emissions, shares = hmms.mixtures[used].score(frames)
        likelihood, occupancy, counts = replace(trellis, states=local).forward_backward(emissions)
        if likelihood > -np.inf:
            statistics.add(used, Statistics.of(frames, occupancy[..., None] * shares))
            np.add.at(moves, (trellis.states[trellis.sources], network.moves), counts)
            moves[used, NEXT] += occupancy[-1]
            total += likelihood
    return Hmms(
        hmms.sizes, _normalised(moves, hmms.sizes), hmms.mixtures.reestimated(statistics, floor)
    ), total


def _normalised(moves: Floats, sizes: Ints) -> Floats:
    """Counts -> probabilities. No skip leaves a model."""
    states_left = np.concatenate([np.arange(size)[::-1] for size in sizes])
    moves[states_left < SKIP, SKIP] = 0
    moves[:, SKIP] = np.minimum(moves[:, SKIP], moves[:, :SKIP].sum(1) * MAX_SKIP / (1 - MAX_SKIP))
    return moves / moves.sum(1, keepdims=True)
