"""How likely a text is to a token-and-duration transducer: the forward sum of Xu et al. (2023)."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from streamdef.models.tdt import DURATIONS, Prediction, Transducer

NEVER = -1e9
"""The log probability of an impossible move. Infinity would make the gradient NaN."""


def transducer_costs(
    model: Transducer, frames: Tensor, texts: Sequence[Sequence[int]], start: Prediction | None = None
) -> Tensor:
    """Minus the log likelihood of each text's tokens after `start`, as [texts].

    Differentiable in `frames`.
    """
    blank, longest = model.vocabulary.blank, max(map(len, texts))
    padded = torch.tensor([[*tokens, *[blank] * (longest + 1 - len(tokens))] for tokens in texts])
    outputs = _outputs(model, padded, start or model.predict([blank]))
    by_blank: list[Tensor] = []
    by_token: list[Tensor] = []
    for tokens, own, following in zip(texts, outputs, padded.to(frames.device), strict=True):
        count = len(tokens) + 1
        log_probs, durations = model.joint(
            frames.repeat_interleave(count, 0), own[:count].repeat(len(frames), 1)
        )
        chosen = log_probs.gather(1, following[:count].repeat(len(frames))[:, None])
        for moves, taken in ((by_blank, log_probs[:, blank, None]), (by_token, chosen)):
            table = (taken + durations).view(len(frames), count, DURATIONS)
            moves.append(F.pad(table, (0, 0, 0, longest + 1 - count), value=NEVER).cpu())
    alpha = _forward(torch.stack(by_blank), torch.stack(by_token))
    # As in decoding, a text ends with any move that goes past the last frame.
    ends = [alpha[n, len(frames) + len(tokens) :, len(tokens)] for n, tokens in enumerate(texts)]
    return -torch.stack([end.logsumexp(0) for end in ends])


def _outputs(model: Transducer, padded: Tensor, start: Prediction) -> Tensor:
    """The predictor's output before each position of `padded`, as [texts, positions, size]."""
    predictions = [Prediction(*(x.expand(len(padded), *x.shape[1:]) for x in start))]
    for tokens in padded.T[:-1].tolist():
        predictions.append(model.predict(tokens, predictions[-1].memory))
    return torch.stack([prediction.output for prediction in predictions], 1)


def _forward(by_blank: Tensor, by_token: Tensor) -> Tensor:
    """The forward algorithm: from the moves out of each cell [texts, t, u, d] to log α [texts, t + u, u].

    Here d is the duration. A blank leads to (t + d, u), and a token to (t + d, u + 1). Either lies on a later
    diagonal t + u, so one step takes a whole diagonal.
    """
    texts, frames, positions, _ = by_blank.shape
    diagonals = frames + positions + DURATIONS - 2
    u, back = torch.arange(positions), torch.arange(1, DURATIONS + 1)[:, None]
    t = torch.arange(diagonals)[:, None, None] - back - u  # [diagonal, back, u]: the cell that a move leaves

    def arriving(moves: Tensor, d: Tensor) -> Tensor:
        is_move = (t >= 0) & (t < frames) & (d < DURATIONS)
        return (
            moves[:, t.clamp(0, frames - 1), u, d.clamp(max=DURATIONS - 1)]
            .where(is_move, NEVER)
            .transpose(0, 1)
        )

    blanks, tokens = arriving(by_blank, back), arriving(by_token, back - 1)
    nowhere = torch.full((texts, positions), NEVER)
    alpha = [*[nowhere] * (DURATIONS - 1), nowhere.where(u > 0, 0.0)]
    for blank, token in zip(blanks[1:], tokens[1:], strict=True):
        before = torch.stack(alpha[: -DURATIONS - 1 : -1], 1)  # [texts, back, u]
        after_token = F.pad(before + token, (1, -1), value=NEVER)
        alpha.append(torch.cat([before + blank, after_token], 1).logsumexp(1))
    return torch.stack(alpha[DURATIONS - 1 :], 1)
