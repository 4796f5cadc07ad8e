"""How likely each of several texts is, under one reading."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from streamdef.models.base import Vocabulary

IMPOSSIBLE = 1e4


def costs(log_probs: Tensor, vocabulary: Vocabulary, texts: Sequence[Sequence[str]]) -> Tensor:
    """Minus the CTC log likelihood of each text, as [texts], from [frames, tokens]. Differentiable."""
    spelled = [vocabulary.encode(" ".join(words)) for words in texts]
    used = sorted({vocabulary.blank, *(token for tokens in spelled for token in tokens)})
    column = {token: n for n, token in enumerate(used)}
    table = log_probs[:, used].cpu()
    # torch's gradient needs rows that sum to 1, so the other tokens' share is taken out and put back.
    share = table.logsumexp(1, keepdim=True)
    losses = F.ctc_loss(
        (table - share)[:, None].expand(-1, len(texts), -1),
        torch.tensor([column[token] for tokens in spelled for token in tokens], dtype=torch.long),
        torch.full([len(texts)], len(table)),
        torch.tensor([len(tokens) for tokens in spelled]),
        column[vocabulary.blank],
        reduction="none",
    )
    return (losses - share.sum()).clamp(max=IMPOSSIBLE)
