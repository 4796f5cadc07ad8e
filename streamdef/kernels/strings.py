"""Gappy n-gram kernels (Lodhi et al. 2002), and their rational form on lattices (Cortes et al. 2004)."""

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import numpy.typing as npt

from streamdef.kernels.arrays import Floats, Kernel

Gram = tuple[Hashable, ...]


@dataclass(frozen=True)
class Lattice:
    """An acyclic acceptor that starts in state 0. A path weighs the product of its arcs and its end."""

    arcs: Sequence[tuple[int, int, Hashable, float]]
    """(from, to, symbol, weight), where `from` is less than `to`. A symbol of None spells nothing."""
    finals: Mapping[int, float]

    def __post_init__(self) -> None:
        if any(not 0 <= source < target for source, target, _, _ in self.arcs):
            raise ValueError("every arc of a lattice must lead to a state with a higher number")


def ctc_lattice(log_probs: npt.ArrayLike, blank: int, floor: float = 0.01) -> Lattice:
    """The lattice of the token strings in CTC posteriors [frames, tokens].

    It leaves out the tokens below `floor` in a frame.
    """
    arcs: list[tuple[int, int, Hashable, float]] = []
    states = {blank: 0}  # by the last frame's token, since a repeat of it spells nothing
    for frame in np.exp(np.asarray(log_probs, float)):
        kept = np.flatnonzero(frame >= min(floor, frame.max())).tolist()
        before, states = states, {token: max(states.values()) + 1 + n for n, token in enumerate(kept)}
        for last, source in before.items():
            for token, target in states.items():
                arcs.append(
                    (
                        source,
                        target,
                        None if token in (blank, last) else token,
                        frame[token] / frame[kept].sum(),
                    )
                )
    return Lattice(arcs, dict.fromkeys(states.values(), 1.0))


def rational(n: int = 2, decay: float = 0.5) -> Kernel:
    """The gappy n-gram kernel on lattices.

    It is the weight of Oi ∘ T ∘ T⁻¹ ∘ Oj, where T counts n-grams at `decay` for each symbol skipped.
    """
    from sklearn.feature_extraction import DictVectorizer

    if n < 1:
        raise ValueError("an n-gram has at least one symbol")

    def gram(rows: Sequence[Lattice], columns: Sequence[Lattice] | None = None) -> Floats:
        counts = [_counts(lattice, n, decay) for lattice in (*rows, *(() if columns is None else columns))]
        table = DictVectorizer(sort=False).fit_transform(counts)
        return (table[: len(rows)] @ (table if columns is None else table[len(rows) :]).T).toarray()

    return gram


def gappy(n: int = 2, decay: float = 0.5) -> Kernel:
    """The gappy n-gram kernel on strings, or on any sequences of symbols."""
    kernel = rational(n, decay)

    def chains(strings: Sequence[Sequence[Hashable]]) -> list[Lattice]:
        return [Lattice([(t, t + 1, c, 1.0) for t, c in enumerate(s)], {len(s): 1.0}) for s in strings]

    return lambda rows, columns=None: kernel(chains(rows), None if columns is None else chains(columns))


def _counts(lattice: Lattice, n: int, decay: float) -> dict[Gram, float]:
    """The weighted count of each gappy n-gram in a lattice, by a forward pass over O ∘ T.

    A state of T is the part of an n-gram that has been picked so far.
    """
    forward: dict[int, dict[Gram, float]] = defaultdict(lambda: defaultdict(float))
    forward[0][()] = 1.0
    for source, target, symbol, weight in sorted(lattice.arcs, key=lambda arc: arc[0]):
        for picked, mass in forward[source].items():
            may_pick = symbol is not None and len(picked) < n
            forward[target][picked] += mass * weight * (decay if may_pick and picked else 1)
            if may_pick:
                forward[target][*picked, symbol] += mass * weight
    counts: dict[Gram, float] = defaultdict(float)
    for state, weight in lattice.finals.items():
        for picked, mass in forward[state].items():
            if len(picked) == n:
                counts[picked] += mass * weight
    return counts
