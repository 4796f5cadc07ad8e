"""Join a stream's new frames to its settled ones.

The model gives a token later when it hears more. So one that has settled can come again among the new frames,
and double a word or a syllable: "whose whose", "sinindbad".
"""

from itertools import groupby

import torch
from torch import Tensor

from streamdef.models.base import Vocabulary

DRIFT_FRAMES, MOST_TOKENS = 6, 3
MAY_REPEAT = 0.1


def joined(before: Tensor, new: Tensor, first: int, vocabulary: Vocabulary) -> Tensor:
    """`before` up to frame `first`, and then `new`, with any echo made blank. Both are log-posteriors.

    It is no echo if `before`, which had heard past that frame, gave it any real chance of coming again.
    """
    table = torch.cat([before[:first], new])
    if not 0 < first < len(before) - DRIFT_FRAMES:
        return table
    earlier = _spikes(before, vocabulary)
    settled = [token for token, start, _ in earlier if first - DRIFT_FRAMES <= start < first]
    goes_on = max([first, *(end + 1 for _, start, end in earlier if start < first)])
    spikes = [spike for spike in _spikes(table, vocabulary) if spike[1] >= first]
    for count in range(1, min(MOST_TOKENS, len(settled), len(spikes)) + 1):
        tokens, (_, last, end) = [token for token, _, _ in spikes[:count]], spikes[count - 1]
        if tokens == settled[-count:] and last < first + DRIFT_FRAMES:
            if before[goes_on : first + 2 * DRIFT_FRAMES, tokens[0]].exp().sum() < MAY_REPEAT:
                table[spikes[0][1] : end] = _as_blank(table[spikes[0][1] : end], tokens, vocabulary.blank)
            break
    return table


def _as_blank(rows: Tensor, tokens: list[int], blank: int) -> Tensor:
    """The rows with the probability of `tokens` moved to the blank, but for the least that each row has."""
    moved = sorted({*tokens, blank})
    result = rows.clone()
    result[:, moved] = rows.amin(1, keepdim=True)
    result[:, blank] = rows[:, moved].logsumexp(1)
    return result


def _spikes(log_probs: Tensor, vocabulary: Vocabulary) -> list[tuple[int, int, int]]:
    """Each token of the best path, with its first frame and its end."""
    spikes, end = [], 0
    for token, run in groupby(log_probs.cpu().numpy().argmax(1).tolist()):
        start, end = end, end + len(list(run))
        if vocabulary.pieces[token]:
            spikes.append((token, start, end))
    return spikes
