"""A grammar as a graph of CTC frames, and the best path through it."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import numpy.typing as npt

from streamdef.decoding.grammar import Grammar
from streamdef.errors import StreamdefError, first_line
from streamdef.settings import Decoder

if TYPE_CHECKING:
    from streamdef.models.base import Vocabulary

HOMOPHONES = {"oh": ["o"], "one": ["won"], "two": ["to", "too"], "four": ["for"], "eight": ["ate"]}
"""How the model may spell a digit that it hears without a sentence around it."""


@dataclass(frozen=True, eq=False)
class Graph:
    """A grammar in CTC topology: each arc takes one frame, and each state stands for one token.

    State 0 is the start.
    """

    arcs: list[tuple[int, int]]
    finals: list[int]
    tokens: list[int]
    """The token of each state."""
    begins: dict[int, str]
    """The word of each state that is a word's first piece."""

    @classmethod
    def of(cls, grammar: Grammar, vocabulary: "Vocabulary") -> "Graph":
        tokens = [vocabulary.blank] * (1 + max(target for _, target, _ in grammar.arcs))
        arcs, begins = [], {}
        firsts, lasts = defaultdict(list), defaultdict(list)
        for source, target, word in grammar.arcs:
            for spelling in (word, *HOMOPHONES.get(word, ())):
                pieces = [token for token in vocabulary.encode(spelling) if vocabulary.pieces[token].strip()]
                if not pieces:
                    continue
                first = len(tokens)
                tokens += [token for piece in pieces for token in (piece, vocabulary.blank)][:-1]
                arcs += [(state, state + 1) for state in range(first, len(tokens) - 1)]
                arcs += [(s, s + 2) for s in range(first, len(tokens) - 2, 2) if tokens[s] != tokens[s + 2]]
                arcs += [(source, first), (len(tokens) - 1, target)]
                begins[first] = word
                firsts[source].append(first)
                lasts[target].append(len(tokens) - 1)
        arcs += [(a, b) for at in lasts for a in lasts[at] for b in firsts[at] if tokens[a] != tokens[b]]
        arcs += [(state, state) for state in range(len(tokens))]
        finals = [state for final in grammar.finals for state in (final, *lasts[final])]
        return cls(sorted(arcs), sorted(finals), tokens, begins)

    def best_path(self, log_probs: npt.NDArray[np.float32], decoder: Decoder) -> list[int]:
        """The state of each frame of [frames, tokens], by an exact search. Empty if nothing fits."""
        if not len(log_probs):
            return []
        log_probs = np.ascontiguousarray(log_probs, np.float32)
        if decoder == Decoder.K2:
            return k2_backend().best_path(self.arcs, self.finals, self.tokens, log_probs)
        import kaldi_decoder
        import kaldifst

        search = kaldi_decoder.FasterDecoder(self._fst, kaldi_decoder.FasterDecoderOptions(beam=1e9))
        search.decode(kaldi_decoder.DecodableCtc(log_probs))
        if not search.reached_final():
            return []
        return [label - 1 for label in kaldifst.get_linear_symbol_sequence(search.get_best_path()[1])[2]]

    @cached_property
    def _fst(self) -> Any:
        import kaldifst

        fst = kaldifst.StdVectorFst()
        for _ in self.tokens:
            fst.add_state()
        fst.start = 0
        for source, target in self.arcs:  # label 0 is ε, so tokens and states count from 1
            fst.add_arc(source, kaldifst.StdArc(self.tokens[target] + 1, target + 1, 0.0, target))
        for state in self.finals:
            fst.set_final(state, 0.0)
        return fst


def k2_backend() -> Any:
    try:
        from streamdef.decoding import k2_search
    except (ImportError, OSError) as error:
        raise StreamdefError(
            f"--decoder k2 needs a k2 that was built for this PyTorch ({first_line(error)})"
        ) from error
    return k2_search
