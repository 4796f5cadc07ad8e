"""A lattice of the spans that could each hold a digit, and the best string through it."""

import numpy as np
from scipy.ndimage import maximum_filter1d

from streamdef.common.jit import jit
from streamdef.decoding.grammar import DIGITS, Grammar
from streamdef.digits.search import SILENCE, Decoding
from streamdef.kernels.arrays import Floats, Ints
from streamdef.kernels.hmm import NEXT, SKIP, STAY, Span

LONGEST_FRAMES = 150
BEAM = 90.0
"""Nats behind the best path. At half of this, 7% of held-out strings had no true path; at this, 1%."""
CUT_FRAMES = 5
"""Boundaries within so many frames count as one, so that the spans differ by more than a shift."""
SPANS_PER_FRAME = 0.35
"""A cap on the work in loud noise, where nearly any span is within the beam."""


def silence_scores(decoding: Decoding) -> Floats:
    """[frames + 1]: the log-likelihood of the frames before each position, if all are silence."""
    silent = decoding.forced([])
    emissions = decoding.emissions[np.arange(len(silent.states)), silent.states]
    return np.append(0, np.cumsum(emissions + (silent.score - emissions.sum()) / len(emissions)))


def likely_spans(decoding: Decoding) -> Ints:
    """[spans, start | end], in order of their starts: those on some likely path of digits and silence."""
    if not decoding.spans:
        return np.zeros((0, 2), int)
    hmms, count = decoding.hmms, len(decoding.emissions)
    starts, lengths = np.indices((count + 1, LONGEST_FRAMES + 1))
    ends, silence = np.minimum(starts + lengths, count), silence_scores(decoding)
    best = _best_digit(decoding.emissions, np.log(hmms.moves + 1e-300), hmms.sizes[:SILENCE])
    gains = best - (silence[ends] - silence[starts])
    leads = _leads(gains)
    at_cut = leads.max(1)
    np.maximum.at(at_cut, ends.ravel(), leads.ravel())
    is_cut = at_cut >= maximum_filter1d(at_cut, CUT_FRAMES) - 1e-6
    leads = _leads(np.where(is_cut[starts] & is_cut[ends], gains, -np.inf)).ravel()
    within = np.flatnonzero(leads > -BEAM)
    kept = np.sort(within[np.argsort(-leads[within], kind="stable")][: int(SPANS_PER_FRAME * count) + 1])
    return np.column_stack([starts.ravel()[kept], ends.ravel()[kept]])


def best_string(spans: Ints, scores: Floats, grammar: Grammar) -> list[tuple[int, Span]]:
    """The grammar's string with the highest sum of `scores` [spans, digits], on spans that do not overlap.

    Each digit comes with the number of its span. Silence scores 0, and is the answer if nothing beats it.
    """
    arcs = [(source, target, DIGITS.index(word)) for source, target, word in grammar.arcs]
    Paths = dict[int, tuple[float, list[tuple[int, Span]]]]  # the best one into each state of the grammar
    reached: Paths = {0: (0.0, [])}
    ending: dict[int, Paths] = {}
    for position in np.unique(spans).tolist():
        for state, path in ending.pop(position, {}).items():
            if state not in reached or path[0] > reached[state][0]:
                reached[state] = path
        for n in np.flatnonzero(spans[:, 0] == position).tolist():
            end, own = int(spans[n, 1]), scores[n].tolist()
            paths = ending.setdefault(end, {})
            for source, target, digit in (arc for arc in arcs if arc[0] in reached):
                total, before = reached[source]
                if target not in paths or total + own[digit] > paths[target][0]:
                    paths[target] = total + own[digit], [*before, (n, Span(digit, position, end))]
    whole = [path for state, path in reached.items() if state in grammar.finals]
    return max([(0.0, []), *whole], key=lambda path: path[0])[1]


@jit()
def _best_digit(emissions: Floats, moves: Floats, sizes: Ints) -> Floats:
    """[start, length]: the Viterbi score of the digit that fits each span best. `moves` are logarithms."""
    count = len(emissions)
    best, first = np.full((count + 1, LONGEST_FRAMES + 1), -np.inf), 0
    for size in sizes:
        own = moves[first : first + size]
        for start in range(count):
            scores = np.full(size, -np.inf)
            scores[0] = emissions[start, first]
            for t in range(start + 1, min(count, start + LONGEST_FRAMES)):
                for state in range(size - 1, -1, -1):
                    score = scores[state] + own[state, STAY]
                    if state >= NEXT:
                        score = max(score, scores[state - NEXT] + own[state - NEXT, NEXT])
                    if state >= SKIP:
                        score = max(score, scores[state - SKIP] + own[state - SKIP, SKIP])
                    scores[state] = score + emissions[t, first + state]
                best[start, t + 1 - start] = max(best[start, t + 1 - start], scores[-1] + own[-1, NEXT])
        first += size
    return best


@jit()
def _leads(gains: Floats) -> Floats:
    """[start, length]: the best path through each span less the best of all, from gains over silence."""
    count, longest = gains.shape[0] - 1, gains.shape[1] - 1
    before, after = np.zeros(count + 1), np.zeros(count + 1)
    for t in range(1, count + 1):
        back = count - t
        before[t], after[back] = before[t - 1], after[back + 1]
        for length in range(1, min(t, longest) + 1):
            before[t] = max(before[t], before[t - length] + gains[t - length, length])
            after[back] = max(after[back], gains[back, length] + after[back + length])
    leads = np.full(gains.shape, -np.inf)
    for t in range(count):
        for length in range(1, min(count - t, longest) + 1):
            leads[t, length] = before[t] + gains[t, length] + after[t + length] - before[count]
    return leads
