"""Find the meanings in a command file that unlock, open, disarm, pay or buy. They get a challenge by default.

A wording is risky if it is no question, and its words, its slots or its intent's name have such a verb.
Every other wording of the same meaning is then risky too.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

from streamdef.commands.automaton import MAX_STEPS, Position, TooLarge
from streamdef.commands.templates import Block, Mark, Sentences, Slot, Tag

RISKY = re.compile("un(lock|bolt|latch)(ed)?|open(ed)?|disarm(ed)?|pay(ment)?|buy|purchase|checkout")
RISKY_OBJECTS = {
    **dict.fromkeys(("send", "transfer", "wire"), re.compile("money|funds|(dollar|euro|pound|buck)s?")),
    **dict.fromkeys(("disable", "deactivate"), re.compile("alarm|security")),
}
"""Verbs that are risky only before one of these words."""
DETERMINERS = ("the", "a", "an", "my", "our", "all", "any", "every")
"""The determiners, after which "open" is an adjective: "close the open windows"."""
LEAD_IN = re.compile(
    "please|hey|ok|okay|can|could|would|will|you|i|i'd|want|like|to|tell|let|me|know|see|check|show|do|have"
    "|when|why|how"
)
"""First words that may begin either a question or an order."""
QUESTION = re.compile(
    r"\w* ((is|are|was|were|did|does|has)(n't)?|(what|who|where|when|how)'s|what|which|who|where|any)"
    r"|\w+ (if|whether)|(do|have) (i|we|any)|how (much|many|long|do|can)"
    r"|(show|check) (the|for|all|that|open)| (list|count)"
)
"""Matches a question's start: the last word of the lead-in, if any, and the word after it."""
QUESTION_NAME = re.compile(r"(hass )?(is .*|query .*|(get|check) (.* )?(state|status))")
"""Matches the name of an intent that only asks, however it is worded: HassGetState takes "all doors open"."""

Words = tuple[str, ...]


@dataclass(frozen=True)
class Risk:
    """The meanings that a risky wording has, within its intent."""

    example: Words
    values: Mapping[str, frozenset[str]]
    """What each of its slots may be. A wildcard may be anything."""
    needed: tuple[frozenset[str], ...]
    """The slots that set it apart from the rest of the intent. A meaning has one of each set."""

    def covers(self, slots: Mapping[str, Any]) -> bool:
        return all(names & slots.keys() for names in self.needed) and all(
            _key(value) in self.values[name] for name, value in slots.items() if name in self.values
        )


class _Scan(NamedTuple):
    """What matters of a sentence's words so far."""

    block: Block | None = None
    lead_in: str | None = ""
    """The last word of the lead-in, or None once the sentence is known to be no question."""
    slot: Slot | None = None
    """The list value that is being said."""
    verb: tuple[str, Slot | None] | None = None
    """One of RISKY_OBJECTS, with the value that it is a part of."""
    after_determiner: bool = False


def find_risks(sentences: Sentences, entries: Iterable[int]) -> dict[str, list[Risk]]:
    """The risks of each intent in the templates that begin at `entries`. It lists no sentences."""

    @cache
    def ending(position: Position) -> Words | None:
        if "" in (following := sentences.following(position)):
            return ()
        rests = ((word, ending(target)) for word, ends in following.items() for target, _ in ends)
        return min(((word, *rest) for word, rest in rests if rest is not None), key=len, default=None)

    examples: dict[tuple[Block, tuple[Slot, ...]], Words] = {}
    queue: list[tuple[Position, _Scan, Words]] = [((entry,), _Scan(), ()) for entry in entries]
    seen = set()
    for position, before, words in queue:
        if len(queue) > MAX_STEPS // 2:
            raise TooLarge("the sentences are too large: use fewer optional parts and permutations")
        for word, ends in sentences.following(position).items():
            for target, tags in ends:
                scan, causes = _step(before, word, tags)
                if scan is None:
                    continue
                for cause in causes if causes and (rest := ending(target)) is not None else ():
                    assert scan.block and rest is not None
                    examples.setdefault((scan.block, cause), (*words, *word.split(), *rest))
                if word and (target, scan) not in seen:
                    seen.add((target, scan))
                    queue.append((target, scan, (*words, word)))
    risks, whole = defaultdict(list), cache(_slots_of)
    for (block, cause), example in examples.items():
        values, needed = whole(block)
        causing = {slot.name: frozenset([_key(slot.value)]) for slot in cause if not slot.is_wildcard}
        needed += tuple(frozenset([name]) for name in causing)
        risks[block.intent].append(Risk(example, values | causing, needed))
    return dict(risks)


def _step(scan: _Scan, word: str, tags: Sequence[Tag]) -> tuple[_Scan | None, list[tuple[Slot, ...]]]:
    """Take in one word. Gives no scan for a question; and for each risk, the list values that cause it."""
    block, lead_in, slot, verb, after_determiner = scan
    owner, causes = slot, list[tuple[Slot, ...]]()
    for tag in tags:
        if isinstance(tag, Block):
            block = tag
        elif isinstance(tag, Slot):
            owner = slot = tag
            causes += [(tag,)] if _is_risky_slot(tag.name, tag.value) else []
        elif tag == Mark.SLOT_END:
            slot = None
    assert block
    if lead_in is not None:
        if QUESTION.fullmatch(f"{lead_in} {word}") or QUESTION_NAME.fullmatch(" ".join(_words(block.intent))):
            return None, []
        lead_in = word if LEAD_IN.fullmatch(word) else None
        causes += [()] if lead_in is None and _is_risky_block(block) else []
    if RISKY.fullmatch(word) and not (word == "open" and after_determiner):
        causes.append((owner,) if owner else ())
    elif verb and RISKY_OBJECTS[verb[0]].fullmatch(word):
        causes.append(tuple(filter(None, (verb[1], owner))))
    verb = (word, owner) if word in RISKY_OBJECTS else verb
    return _Scan(block, lead_in, slot, verb, word in DETERMINERS), causes


def gives(block: Block, slots: Mapping[str, Any]) -> bool:
    """Whether a template has a wording for the meaning that has these slots."""
    values, needed = _slots_of(block)
    names = {*values, *(slot.name for slot in block.slots), *block.data.requires_context}
    return slots.keys() <= names and Risk((), values, needed).covers(slots)


def _slots_of(block: Block) -> tuple[dict[str, frozenset[str]], tuple[frozenset[str], ...]]:
    """A template's `Risk.values`, and as `Risk.needed` its fixed slots and those that give its context."""
    values = defaultdict(set)
    listed = ((slot.name, slot.value) for slot in block.slots if not slot.is_wildcard)
    for name, value in [*block.data.slots.items(), *listed]:
        values[name].add(_key(value))
    needed = [frozenset([name]) for name in block.data.slots]
    for key in block.data.requires_context:
        if givers := frozenset(slot.name for slot in block.slots if key in slot.context):
            needed.append(givers)
    return {name: frozenset(keys) for name, keys in values.items()}, tuple(needed)


def may_be_risky(block: Block) -> bool:
    """Whether a template that could not be compiled may be risky: a rough answer from its text alone."""
    return _is_risky_block(block) or _has_risky_verb(list(_words(block.text)))


def _is_risky_block(block: Block) -> bool:
    is_named_so = _has_risky_verb(list(_words(block.intent)))
    return is_named_so or any(_is_risky_slot(*slot) for slot in block.data.slots.items())


def _is_risky_slot(name: str, value: Any) -> bool:
    """Whether a slot is risky, as are `service: lock.unlock` and `unlock: true`."""
    return _has_risky_verb(list(_words(name if value is True else value)))


def _has_risky_verb(words: Sequence[str]) -> bool:
    verbs = RISKY_OBJECTS.keys() & words
    objects = (RISKY_OBJECTS[verb].fullmatch(word) for verb in verbs for word in words)
    return any(map(RISKY.fullmatch, words)) or any(objects)


def _words(value: Any) -> Iterator[str]:
    """The words in a name such as HassUnlock or cover.open_cover, or in all the values of a structure."""
    if isinstance(value, str):
        yield from map(str.lower, re.findall("[A-Z]?[a-z]+|[A-Z]+(?![a-z])", value))
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _words(item)


def _key(value: Any) -> str:
    return str(sorted(value.items()) if isinstance(value, dict) else value).lower()
