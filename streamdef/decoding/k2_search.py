"""`Graph.best_path` in k2. It imports on its own under Python 3.9, which PyPI's k2 needs."""

from __future__ import annotations

from typing import Any

import k2
import torch

NO_PRUNING = 1e6


def best_path(arcs: list[tuple[int, int]], finals: list[int], tokens: list[int], log_probs: Any) -> list[int]:
    # k2 has one final state, the last, which is entered by label -1. Arcs must be sorted by source.
    rows = [(source, target, tokens[target], 0) for source, target in arcs]
    rows += [(state, len(tokens), -1, 0) for state in finals]
    table = torch.tensor(sorted(rows), dtype=torch.int32)
    fsa = k2.Fsa(table)
    fsa.entered = table[:, 1].contiguous()
    segments = torch.tensor([[0, 0, len(log_probs)]], dtype=torch.int32)
    frames = k2.DenseFsaVec(torch.as_tensor(log_probs)[None], segments)
    lattice = k2.intersect_dense(k2.arc_sort(k2.create_fsa_vec([fsa])), frames, NO_PRUNING)
    return k2.shortest_path(lattice, use_double_scores=True).entered.tolist()[:-1]
