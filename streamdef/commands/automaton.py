"""Sentences as an automaton, whose size follows their templates and not their number.

A template may join pieces of a word, as in "light[s]", so the arcs here carry pieces and gaps. A list is
compiled once, and each template that uses it calls it. The words that can follow are worked out on demand.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, Generic, NamedTuple, TypeVar

from streamdef.errors import StreamdefError

GAP, ANY = " ", "*"
"""The arc labels for a break between words, and for a wildcard: one word or more, whatever they are."""
MAX_STATES, MAX_STEPS, MAX_PATHS = 500_000, 1_000_000, 20_000
END = 0
"""The state at which a sentence ends, or a call returns."""

Tag = TypeVar("Tag", bound=Hashable)
Position = tuple[int, ...]
"""A state, and then the states that its open calls return to."""


class Said(NamedTuple):
    """One word along a path."""

    word: str
    is_free: bool


class Automaton(Generic[Tag]):
    """An acyclic automaton of sentences. The tags along a path say what its sentence means."""

    def __init__(self) -> None:
        self._arcs: list[list[tuple[Position, str, tuple[Tag, ...]]]] = [[]]
        self._after_any: set[int] = set()
        self.following = lru_cache(maxsize=4096)(self._following)
        self.after = lru_cache(maxsize=4096)(self._after)
        self._nodes = lru_cache(maxsize=4096)(lambda positions: Node(self, positions))

    def new_state(self) -> int:
        if len(self._arcs) >= MAX_STATES:
            raise TooLarge(f"the sentences are too large: over {MAX_STATES:,} pieces of text")
        self._arcs.append([])
        return len(self._arcs) - 1

    def add(self, source: int, text: str = "", tag: Tag | None = None, target: int | None = None) -> int:
        """Add an arc of letters, of a GAP or of nothing.

        Gives its target, which is a new state by default.
        """
        target = self.new_state() if target is None else target
        self._arcs[source].append(((target,), text, () if tag is None else (tag,)))
        return target

    def add_any(self, source: int) -> int:
        self._after_any.add(target := self.add(self.add(self.add(source, GAP), ANY), GAP))
        return target

    def call(self, source: int, entry: int) -> int:
        """Add an arc that calls whatever leads from `entry` to END. Gives the state that it returns to."""
        self._arcs[source].append(((entry, target := self.new_state()), "", ()))
        return target

    def node(self, positions: Iterable[Position]) -> "Node":
        return self._nodes(frozenset(positions))

    def _after(self, node: "Node", word: str) -> "Node":
        return self.node(target for position in node.positions for target, _, _ in self.steps(position, word))

    def paths(self, start: int, words: Sequence[str]) -> list[tuple[Tag | Said, ...]]:
        """Each path that says `words`: its tags, with each word after those that come before its end."""
        reached: dict[tuple[Position, tuple[Tag | Said, ...]], None] = {((start,), ()): None}
        for word in (*words, ""):
            reached = {
                (target, (*path, *tags, Said(word, is_free))): None
                for position, path in reached
                for target, tags, is_free in self.steps(position, word)
            }
            if len(reached) > MAX_PATHS:
                raise StreamdefError(f"a sentence can be read in over {MAX_PATHS:,} ways")
        return [path[:-1] for _, path in reached]

    def steps(self, position: Position, word: str) -> Iterator[tuple[Position, tuple[Tag, ...], bool]]:
        """Where a word leads, with the tags on the way, and whether it was taken as ANY."""
        following = self.following(position)
        yield from ((target, tags, False) for target, tags in following.get(word, ()))
        if word:
            yield from ((target, tags, True) for target, tags in following.get(ANY, ()))
            if position[0] in self._after_any:
                yield position, (), True

    def _following(self, position: Position) -> dict[str, list[tuple[Position, tuple[Tag, ...]]]]:
        """Each word that can come next, with the positions after it and its tags. The word "" is the end."""
        found: dict[str, list[tuple[Position, tuple[Tag, ...]]]] = defaultdict(list)
        stack: list[tuple[Position, str, tuple[Tag, ...]]] = [(position, "", ())]
        seen = set()
        while stack:
            if (step := stack.pop()) in seen:
                continue
            seen.add(step)
            if len(seen) > MAX_STEPS:
                raise TooLarge("the sentences are too large: use fewer optional parts and permutations")
            place, letters, tags = step
            state, returns = place[0], place[1:]
            if state == END and returns:
                stack.append((returns, letters, tags))
            elif state == END:
                found[""].append(((END,), tags))
            for target, text, more in reversed(self._arcs[state]):  # so that the file's order is kept
                if text == GAP and letters:
                    found[letters.lstrip("'")].append((target + returns, tags + more))
                else:
                    stack.append((target + returns, letters + text.strip(), tags + more))
        return dict(found)


class TooLarge(StreamdefError):
    """The sentences as a whole are too large, which is the fault of no one sentence."""


@dataclass(frozen=True, eq=False)
class Node:
    """All the positions that some words lead to."""

    automaton: Automaton[Any]
    positions: frozenset[Position]

    @cached_property
    def _next(self) -> frozenset[str]:
        return frozenset().union(*map(self.automaton.following, self.positions))

    @cached_property
    def words(self) -> dict[str, None]:
        return dict.fromkeys(sorted(self._next - {"", ANY}))

    @cached_property
    def takes_any(self) -> bool:
        return any(next(self.automaton.steps(position, ANY), None) for position in self.positions)

    @property
    def is_final(self) -> bool:
        return "" in self._next

    def after(self, word: str) -> "Node":
        return self.automaton.after(self, word)
