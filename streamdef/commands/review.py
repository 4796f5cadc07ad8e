"""What `streamdef commands check` says of a file. It walks the graph, and lists no sentences."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from itertools import islice

import numpy as np
from rapidfuzz.distance import Levenshtein
from rapidfuzz.process import cdist

from streamdef.commands.automaton import ANY, Node
from streamdef.commands.catalogue import ANY_AREA, Catalogue
from streamdef.commands.document import is_builtin
from streamdef.commands.meaning import Command, spelled_out
from streamdef.decoding.sounds import sound_of
from streamdef.decoding.stakes import CARDINALS

PREFIXES = ("un", "dis", "de", "re", "in")
MOST_PAIRS, MOST_NODES, MOST_EXAMPLES = 30, 1500, 5000
MOST_TRIES = 60

Sentence = tuple[str, ...]


@dataclass(frozen=True)
class Example:
    words: Sentence
    command: Command

    def __str__(self) -> str:
        return f'"{" ".join(self.words)}" ({spelled_out(self.command.name, self.command.slots)})'


def review(catalogue: Catalogue) -> Iterator[str]:
    """The lines of a report on the user's own sentences: ambiguities, like sounds and challenges."""
    language = catalogue.language
    blocks = [one for one in language.entries if not is_builtin(one.intent, one.data)]
    if built_in := len(language.entries) - len(blocks):
        yield f"{built_in} sentences are Home Assistant's own: locks, doors and alarms get a challenge"
    names = list(dict.fromkeys(block.intent for block in blocks))
    graph = _Graph(language.sentences.node((language.entries[block],) for block in blocks))
    defaults: dict[str, Sentence] = {}
    waived: dict[str, Sentence] = {}
    ambiguous: dict[tuple[str, ...], Sentence] = {}
    reached: set[str] = set()
    risky = (risk.example for risks in language.risks.values() for risk in risks if risk.example)
    for words in (*risky, *islice(graph.examples(), MOST_EXAMPLES)):
        commands = _commands(catalogue, words)
        reached.update(command.name for command in commands[:1])
        if len(commands) > 1:
            ambiguous.setdefault(tuple(command.name for command in commands), words)
        for command in commands[:1]:
            if command.is_default:
                defaults.setdefault(command.name, words)
            elif not command.confirm and catalogue.is_risky(command):
                waived.setdefault(command.name, words)
    for words in ambiguous.values():
        chosen, other = (Example(words, command) for command in _commands(catalogue, words)[:2])
        yield f"warning: {chosen} hides the other meaning of {other}"
    pairs = list(_alike(catalogue, graph))
    for one, other in pairs[:MOST_PAIRS]:
        yield f"warning: {one} sounds like {other}"
    if len(pairs) > MOST_PAIRS:
        yield f"warning: so do {len(pairs) - MOST_PAIRS} more pairs"
    exposed = {example.command.name for pair in pairs for example in pair if not example.command.confirm}
    if graph.is_partial:
        yield "note: there are too many sentences to try them all, so only the shortest were"
    for name in names:
        guarded = [block in catalogue.guarded for block in blocks if block.intent == name]
        if name in waived:
            yield f'{name}: has `confirm: false`, so "{" ".join(waived[name])}" gets no challenge'
        if name in defaults:
            example = " ".join(defaults[name])
            yield f'{name}: gets a challenge by default, as for "{example}": `confirm: false` turns that off'
        elif name in waived:
            continue
        elif all(guarded):
            has_pin = any(one.pin for one in catalogue.guarded.values() if one.name == name)
            yield f"{name}: has `{'pin' if has_pin else 'confirm'}`"
        elif name in exposed:
            yield f"{name}: can be reached by one changed word: add `confirm: true` if that would do harm"
        elif name not in reached and not graph.is_partial:
            yield f"{name}: may be out of reach: none of the sentences that were tried gave it"
        else:
            yield f"{name}: fine"


def _commands(catalogue: Catalogue, words: Sentence) -> list[Command]:
    return [one.commands[0] for one in catalogue.meanings(words, ANY_AREA) if len(one.commands) == 1]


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
            one, other = (next(iter(_commands(catalogue, words)), None) for words in sentences)
            kind = "numbers" if CARDINALS.issuperset(pair) else pair
            if one and other and one != other and (key := (kind, one.name, other.name)) not in seen:
                seen.add(key)
                yield Example(sentences[0], one), Example(sentences[1], other)


@cache
def _alike_words(words: tuple[str, ...]) -> list[tuple[str, str]]:
    """The word pairs that differ by a sound or a prefix: on and off, thirteen and thirty, lock and unlock."""
    sounds = [sound_of([word]) for word in words]
    near = cdist(sounds, sounds, scorer=Levenshtein.distance, score_cutoff=1, dtype=np.uint8) <= 1
    pairs = [(words[one], words[other]) for one, other in zip(*np.nonzero(np.triu(near, 1)), strict=True)]
    known = set(words)
    return pairs + [(word, prefix + word) for word in words for prefix in PREFIXES if prefix + word in known]


class _Graph:
    def __init__(self, start: Node) -> None:
        self.shared_ending = cache(self._shared_ending)
        self.prefixes: dict[Node, Sentence] = {start: ()}
        """The shortest way to each node."""
        self.is_partial = False
        queue = deque([start])
        while queue and not self.is_partial:
            for word, target in self.leaving(node := queue.popleft()).items():
                if target not in self.prefixes:
                    self.prefixes[target] = (*self.prefixes[node], word)
                    queue.append(target)
            self.is_partial = len(self.prefixes) > MOST_NODES

    @staticmethod
    def leaving(node: Node) -> dict[str, Node]:
        """The node that each next word leads to. A wildcard is taken once, as a word of its own."""
        has_wildcard = any(ANY in node.automaton.following(position) for position in node.positions)
        return {word: node.after(word) for word in (*node.words, *["something"] * has_wildcard)}

    def examples(self) -> Iterator[Sentence]:
        """A short sentence through each node."""
        for node, words in self.prefixes.items():
            yield (*words, *(self.shared_ending(node, node) or ()))

    def _shared_ending(self, one: Node, other: Node) -> Sentence | None:
        """An ending that completes a sentence from both nodes, if one is soon found."""
        stack: list[tuple[Node, Node, Sentence]] = [(one, other, ())]
        for _ in range(MOST_TRIES):
            if not stack:
                break
            mine, theirs, words = stack.pop()
            if mine.is_final and theirs.is_final:
                return words
            shared = [word for word in mine.words if word in theirs.words][:3]
            shared = shared or ["something"] * (mine.takes_any and theirs.takes_any)
            stack += [(mine.after(w), theirs.after(w), (*words, w)) for w in reversed(shared)]
        return None
