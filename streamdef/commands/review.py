"""What `streamdef commands check` says of a file. It walks the graph, and lists no sentences."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

import numpy as np
from rapidfuzz.distance import Levenshtein
from rapidfuzz.process import cdist

from streamdef.commands.catalogue import Catalogue
from streamdef.commands.meaning import Command, spelled_out
from streamdef.decoding.grammar import Grammar
from streamdef.decoding.sounds import sound_of
from streamdef.decoding.stakes import CARDINALS

PREFIXES = ("un", "dis", "de", "re", "in")
MOST_PAIRS = 30

Sentence = tuple[str, ...]


@dataclass(frozen=True)
class Example:
    words: Sentence
    command: Command

    def __str__(self) -> str:
        return f'"{" ".join(self.words)}" ({spelled_out(self.command.name, self.command.slots)})'


def review(catalogue: Catalogue) -> Iterator[str]:
    names = list(dict.fromkeys(block.name for block in catalogue.blocks))
    graph = _Graph(catalogue.grammar)
    defaults: dict[str, Sentence] = {}
    waived: dict[str, Sentence] = {}
    ambiguous: dict[tuple[str, ...], Sentence] = {}
    reached: set[str] = set()
    risky = (risk.example for risks in catalogue.risks.values() for risk in risks)
    for words in (*risky, *graph.examples()):
        commands = catalogue.meanings(words)
        reached.update(command.name for command in commands[:1])
        if len(commands) > 1:
            ambiguous.setdefault(tuple(command.name for command in commands), words)
        for command in commands[:1]:
            if command.is_default:
                defaults.setdefault(command.name, words)
            elif not command.confirm and catalogue.is_risky(command):
                waived.setdefault(command.name, words)
    for words in ambiguous.values():
        chosen, other = (Example(words, command) for command in catalogue.meanings(words)[:2])
        yield f"warning: {chosen} hides the other meaning of {other}"
    pairs = list(_alike(catalogue, graph))
    for one, other in pairs[:MOST_PAIRS]:
        yield f"warning: {one} sounds like {other}"
    if len(pairs) > MOST_PAIRS:
        yield f"warning: so do {len(pairs) - MOST_PAIRS} more pairs"
    exposed = {example.command.name for pair in pairs for example in pair if not example.command.confirm}
    for name in names:
        guarded = [block.confirm for block in catalogue.blocks if block.name == name]
        if name in waived:
            yield f'{name}: has `confirm: false`, so "{" ".join(waived[name])}" gets no challenge'
        if name in defaults:
            example = " ".join(defaults[name])
            yield f'{name}: gets a challenge by default, as for "{example}": `confirm: false` turns that off'
        elif name in waived:
            continue
        elif all(guarded):
            has_pin = any(block.pin for block in catalogue.blocks if block.name == name)
            yield f"{name}: has `{'pin' if has_pin else 'confirm'}`"
        elif name in exposed:
            yield f"{name}: can be reached by one changed word: add `confirm: true` if that would do harm"
        elif name not in reached:
            yield f"{name}: may be out of reach: none of the sentences that were tried gave it"
        else:
            yield f"{name}: fine"


def _alike(catalogue: Catalogue, graph: "_Graph") -> Iterator[tuple[Example, Example]]:
    """Two meanings that differ in one word of a like sound: once for each pair of words and of intents.

    All pairs of numbers count as one.
    """
    seen = set()
    for state, before in graph.prefixes.items():
        leaving = graph.leaving(state)
        for pair in sorted(_alike_words(tuple(leaving)), key=lambda pair: "thirteen" not in pair):
            if (after := graph.shared_ending(*(leaving[word] for word in pair))) is None:
                continue
            sentences = [(*before, word, *after) for word in pair]
            one, other = (catalogue.meaning(words) for words in sentences)
            kind = "numbers" if CARDINALS.issuperset(pair) else pair
            if one and other and one != other and (key := (kind, one.name, other.name)) not in seen:
                seen.add(key)
                yield Example(sentences[0], one), Example(sentences[1], other)


@cache
def _alike_words(words: tuple[str, ...]) -> list[tuple[str, str]]:
    """One sound apart, or a syllable at the front: on and off, thirteen and thirty, lock and unlock."""
    sounds = [sound_of([word]) for word in words]
    near = cdist(sounds, sounds, scorer=Levenshtein.distance, score_cutoff=1, dtype=np.uint8) <= 1
    pairs = [(words[one], words[other]) for one, other in zip(*np.nonzero(np.triu(near, 1)), strict=True)]
    known = set(words)
    return pairs + [(word, prefix + word) for word in words for prefix in PREFIXES if prefix + word in known]


class _Graph:
    def __init__(self, grammar: Grammar) -> None:
        """`grammar` is deterministic."""
        self._grammar = grammar
        self.shared_ending = cache(self._shared_ending)
        self.prefixes: dict[int, Sentence] = {0: ()}
        """The shortest way to each state."""
        queue = deque([0])
        while queue:
            for word, target in self.leaving(state := queue.popleft()).items():
                if target not in self.prefixes:
                    self.prefixes[target] = (*self.prefixes[state], word)
                    queue.append(target)

    def leaving(self, state: int) -> dict[str, int]:
        arcs = (self._grammar.arcs[n] for n in self._grammar.leaving[state])
        return {word: target for _, target, word in arcs}

    def examples(self) -> Iterator[Sentence]:
        """A short sentence through each arc."""
        for source, target, word in self._grammar.arcs:
            yield (*self.prefixes[source], word, *(self.shared_ending(target, target) or ()))

    def _shared_ending(self, one: int, other: int) -> Sentence | None:
        """The shortest that follows both states, if any does."""
        if {one, other} <= self._grammar.finals:
            return ()
        mine, theirs = self.leaving(one), self.leaving(other)
        rests = ((word, self.shared_ending(mine[word], theirs[word])) for word in mine if word in theirs)
        return min(((word, *rest) for word, rest in rests if rest is not None), key=len, default=None)
