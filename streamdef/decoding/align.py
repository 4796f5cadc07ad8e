"""CTC forced alignment."""

from collections.abc import Sequence

import numpy as np
import numpy.typing as npt


def frames_needed(tokens: Sequence[int]) -> int:
    """A frame for each token, and a blank between two of a kind."""
    return len(tokens) + int(np.count_nonzero(np.diff(tokens) == 0))


def align(
    log_probs: npt.NDArray[np.float32], tokens: Sequence[int], blank: int
) -> npt.NDArray[np.int64] | None:
    """The token of each frame on the likeliest path that spells `tokens`, or None if they do not fit."""
    if len(log_probs) < max(1, frames_needed(tokens)):
        return None
    labels = np.full(2 * len(tokens) + 1, blank)
    labels[1::2] = tokens
    may_skip = labels[2:] != labels[:-2]
    score = np.full(len(labels), -np.inf)
    score[0] = 0.0
    moves = np.zeros((len(log_probs), len(labels)), np.int8)
    arrivals = np.full((3, len(labels)), -np.inf)  # from the same state, from the last, and past a blank
    for t, frame in enumerate(log_probs):
        arrivals[0], arrivals[1, 1:], arrivals[2, 2:] = (
            score,
            score[:-1],
            np.where(may_skip, score[:-2], -np.inf),
        )
        moves[t] = arrivals.argmax(0)
        score = arrivals.max(0) + frame[labels]
    state = len(labels) - 1 - int(score[::-1][:2].argmax())
    path = np.zeros(len(log_probs), np.int64)
    for t in reversed(range(len(log_probs))):
        path[t] = labels[state]
        state -= int(moves[t, state])
    return path
