"""Sentences as an automaton, whose size follows their templates and not their number.

A template may join pieces of a word, as in "light[s]", so the arcs here carry pieces and gaps.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from typing import Generic, TypeVar

from streamdef.decoding.grammar import Grammar
from streamdef.errors import StreamdefError

GAP = " "
MAX_STATES, MAX_STEPS, MAX_GRAMMAR_ARCS = 300_000, 1_000_000, 20_000
MAX_PATHS = 5000
START, END = 0, 1
DEAD_END = 0
"""The number, while a grammar is built, of every state from which no sentence can be finished."""

Tag = TypeVar("Tag", bound=Hashable)


class Automaton(Generic[Tag]):
    """Without cycles, from START to END. The tags along a path say what its sentence means."""

    def __init__(self) -> None:
        self._arcs: list[list[tuple[int, str, tuple[Tag, ...]]]] = [[], []]
        self._next_words: dict[int, dict[str, list[tuple[int, tuple[Tag, ...]]]]] = {}
        self._steps = 0

    def new_state(self) -> int:
        if len(self._arcs) >= MAX_STATES:
            raise StreamdefError(f"the sentences are too large: over {MAX_STATES:,} pieces of text")
        self._arcs.append([])
        return len(self._arcs) - 1

    def add(self, source: int, text: str = "", tag: Tag | None = None, target: int | None = None) -> int:
        """An arc of letters, of a GAP or of nothing. Gives its target, which is a new state by default."""
        target = self.new_state() if target is None else target
        self._arcs[source].append((target, text, () if tag is None else (tag,)))
        return target

    def tags(self) -> Iterator[Tag]:
        return (tag for arcs in self._arcs for _, _, tags in arcs for tag in tags)

    def paths(self, words: Sequence[str]) -> list[tuple[Tag, ...]]:
        """The tags of each path that says `words`."""
        reached: dict[tuple[int, tuple[Tag, ...]], None] = {(START, ()): None}
        for word in (*words, ""):
            reached = {
                (target, tags + more): None
                for state, tags in reached
                for target, more in self.following(state).get(word, ())
            }
            if len(reached) > MAX_PATHS:
                raise StreamdefError(f"a sentence can be read in over {MAX_PATHS:,} ways")
        return [tags for _, tags in reached]

    def grammar(self) -> Grammar:
        """The smallest deterministic acceptor of the same sentences, for the search."""
        numbers: dict[frozenset[int], int] = {}
        distinct: dict[tuple[bool, tuple[tuple[str, int], ...]], int] = {(False, ()): DEAD_END}

        def number(states: frozenset[int]) -> int:
            if states not in numbers:
                targets: dict[str, set[int]] = defaultdict(set)
                for state in states:
                    for word, ends in self.following(state).items():
                        targets[word].update(target for target, _ in ends)
                        self._count(len(ends))
                every = ((word, number(frozenset(targets[word]))) for word in sorted(targets) if word)
                arcs = tuple(arc for arc in every if arc[1] != DEAD_END)
                numbers[states] = distinct.setdefault(("" in targets, arcs), len(distinct))
            return numbers[states]

        last = number(frozenset([START]))  # numbered after all that it leads to, and a grammar starts at 0
        arcs = [(last - n, last - target, word) for (_, own), n in distinct.items() for word, target in own]
        if not arcs:
            raise StreamdefError("no sentence has a word that can be said")
        if len(arcs) > MAX_GRAMMAR_ARCS:
            raise StreamdefError(
                f"the sentences are too large: their graph has over {MAX_GRAMMAR_ARCS:,} words"
            )
        return Grammar(tuple(arcs), frozenset(last - n for (is_final, _), n in distinct.items() if is_final))

    def following(self, state: int) -> dict[str, list[tuple[int, tuple[Tag, ...]]]]:
        """Each word that can come next, with the states after it and its tags. The word "" is the end."""
        if state not in self._next_words:
            found = defaultdict(list)
            for word, target, tags in self._walk(state):
                found[word].append((target, tags))
            self._next_words[state] = dict(found)
        return self._next_words[state]

    def _walk(self, start: int) -> Iterator[tuple[str, int, tuple[Tag, ...]]]:
        stack: list[tuple[int, str, tuple[Tag, ...]]] = [(start, "", ())]
        seen = set()
        while stack:
            if (step := stack.pop()) in seen:
                continue
            seen.add(step)
            self._count(1)
            state, letters, tags = step
            if state == END:
                yield "", END, tags
            for target, text, more in reversed(self._arcs[state]):  # so that the file's order is kept
                if text == GAP and letters:
                    yield letters.lstrip("'"), target, tags + more
                else:
                    stack.append((target, letters + text.strip(), tags + more))

    def _count(self, steps: int) -> None:
        self._steps += steps
        if self._steps > MAX_STEPS:
            raise StreamdefError("the sentences are too large: use fewer optional parts and permutations")
