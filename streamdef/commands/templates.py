"""Compile hassil's parsed templates into an automaton."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from functools import singledispatchmethod
from itertools import combinations
from typing import Any, NamedTuple

from hassil import expression as syntax
from hassil.intents import IntentData, Intents, RangeSlotList, SlotList, TextSlotList, TextSlotValue
from hassil.parse_expression import parse_sentence
from hassil.parser import ParseError
from hassil.sample import sample_expression
from hassil.util import check_excluded_context, check_required_context

from streamdef.commands.automaton import END, GAP, Automaton, TooLarge
from streamdef.commands.house import OF_A_HOUSE
from streamdef.decoding.signs import TOKEN, forms, normal, tokens, unsayable
from streamdef.decoding.spoken import ABBREVIATIONS, Form, is_word, number_forms
from streamdef.errors import StreamdefError

MAX_RANGE, MAX_NUMBER, MAX_PERMUTED = 10_001, 10**9, 6
MAX_WORDINGS = 1000
"""The most wordings of a list's value that is a template and has no `out`."""


@dataclass(frozen=True, eq=False)
class Block:
    """A tag: one template, with the intent and the item of its `data` that it belongs to."""

    intent: str
    data: IntentData
    text: str = ""
    slots: list["Slot"] = field(default_factory=list)
    """Every value that its lists can give."""
    faults: list[str] = field(default_factory=list)
    """Why some values of its lists are left out."""


@dataclass(frozen=True, eq=False)
class Slot:
    """A tag: the value that a part of a sentence stands for. That of a wildcard is the words that follow."""

    name: str
    value: Any
    context: Mapping[str, Any] = field(default_factory=dict)
    is_wildcard: bool = False


class Typed(NamedTuple):
    """A tag: how the file spells what follows."""

    text: str


class Mark(Enum):
    """The tags that have no value."""

    SLOT_END = auto()
    SENTENCE_END = auto()
    WAKE_WORD = auto()


Tag = Block | Slot | Typed | Mark
Sentences = Automaton[Tag]


class _List(NamedTuple):
    entry: int
    slots: list[Slot]
    faults: list[str]


@dataclass
class Compiler:
    automaton: Sentences
    intents: Intents
    block: Block = field(default_factory=lambda: Block("", IntentData([])))
    """The template that is being compiled."""
    _open: list[str] = field(default_factory=list)
    """The rules and lists that are being compiled."""
    _lists: dict[tuple[object, ...], _List] = field(default_factory=dict)

    def sentence(self, block: Block) -> int:
        """Compile a template. Gives the state from which its words lead to END."""
        self.block, self._open = block, []
        automaton, entry = self.automaton, self.automaton.new_state()
        try:
            expression = parse_sentence(block.text).expression
        except (ParseError, ValueError, AssertionError, RecursionError):
            raise StreamdefError("it is not valid: check its brackets") from None
        end = self.add(expression, automaton.add(entry, tag=block))
        automaton.add(automaton.add(end, GAP), tag=Mark.SENTENCE_END, target=END)
        return entry

    def one_of(self, texts: Iterable[str], source: int) -> int:
        """Add a choice among plain texts, as whole words and not as templates. Gives the state after it."""
        return self.add(syntax.Alternative([syntax.TextChunk(f" {text} ") for text in texts]), source)

    @singledispatchmethod
    def add(self, part: syntax.Expression, source: int) -> int:
        """Compile a part of a template, from the state `source`. Gives the state after the part."""
        raise StreamdefError(f"a {type(part).__name__} is not supported")

    @add.register
    def _text(self, part: syntax.TextChunk, source: int) -> int:
        if word := unsayable(part.text):
            raise StreamdefError(f'"{part.text.strip()}" cannot be said: write "{word}" in English words')
        text = normal(part.text)
        state, end = self.automaton.add(source, tag=Typed(part.text)) if text else source, 0
        for match in TOKEN.finditer(text):
            if match.start() > end:
                state = self.automaton.add(state, GAP)
            token, end = match.group(), match.end()
            state = self._word(token, state) if is_word(token) else self._any_of(forms(token), state)
        return self.automaton.add(state, GAP) if end < len(text) else state

    def _word(self, letters: str, source: int) -> int:
        target = self.automaton.add(source, letters)
        for word in ABBREVIATIONS.get(letters, ()):
            self.automaton.add(source, word, target=target)
        return target

    @add.register
    def _sequence(self, part: syntax.Sequence, source: int) -> int:
        shape = "".join(item.text if isinstance(item, syntax.TextChunk) else "{" for item in part.items)
        if re.search(r"\s-\{", shape):
            raise StreamdefError('a minus sign before a list cannot be said: write "minus"')
        for item in part.items:
            source = self.add(item, source)
        return source

    @add.register
    def _alternative(self, part: syntax.Alternative, source: int) -> int:
        return self._joined([self.add(item, source) for item in part.items])

    @add.register
    def _permutation(self, part: syntax.Permutation, source: int) -> int:
        """Compile a permutation, with a state for each set of the items that have been said."""
        if (size := len(part.items)) > MAX_PERMUTED:
            raise StreamdefError(f"a permutation may have up to {MAX_PERMUTED} parts")
        after = {frozenset[int](): source}
        for count in range(1, size + 1):
            for said in map(frozenset, combinations(range(size), count)):
                after[said] = self._joined([self.add(part.items[n], after[said - {n}]) for n in said])
        return after[frozenset(range(size))]

    @add.register
    def _rule(self, part: syntax.RuleReference, source: int) -> int:
        name = part.rule_name
        if not (rule := self.block.data.expansion_rules.get(name) or self.intents.expansion_rules.get(name)):
            raise StreamdefError(f"<{name}> is not among the expansion_rules")
        self._enter(f"<{name}>")
        state = self.add(rule.expression, source)
        self._open.pop()
        return state

    @add.register
    def _list(self, part: syntax.ListReference, source: int) -> int:
        data, name = self.block.data, part.list_name
        own = (data.slot_lists or data.expansion_rules) and id(data)
        key = (
            name,
            part.slot_name,
            part.is_capture,
            own or 0,
            str([data.requires_context, data.excludes_context]),
        )
        if key not in self._lists:
            self._enter(f"{{{name}}}")
            outer, self.block = self.block, replace(self.block, slots=[], faults=[])
            try:
                self._lists[key] = _List(self._values(part), self.block.slots, self.block.faults)
            finally:
                self.block = outer
            self._open.pop()
        compiled = self._lists[key]
        self.block.slots.extend(compiled.slots)
        self.block.faults.extend(compiled.faults)
        return self.automaton.call(source, compiled.entry)

    def _enter(self, name: str) -> None:
        if name in self._open:
            raise StreamdefError(f"{name} refers to itself")
        self._open.append(name)

    def _values(self, part: syntax.ListReference) -> int:
        """Compile a list. Gives the state from which its values lead to END."""
        name, entry = part.list_name, self.automaton.new_state()
        if (inline := part.get_inline_range()) and not (inline[0] <= inline[1] and inline[2]):
            raise StreamdefError(f"{{{name}}} has no values")
        lists: Mapping[str, SlotList] = self.intents.slot_lists | self.block.data.slot_lists
        values = RangeSlotList(None, *inline) if inline else lists.get(name)
        if isinstance(values, RangeSlotList):
            ends = self._numbers(values, part, entry)
        elif isinstance(values, TextSlotList):
            ends = self._texts(values, part, entry)
        elif values is None:
            hint = ": write it, or let the server read it by --home-assistant" * (
                name in ("name", "area", "floor")
            )
            raise StreamdefError(f"{{{name}}} is not among the lists{hint}")
        else:
            ends = [
                self.automaton.add_any(self._tagged(entry, part, Slot(part.slot_name, "", is_wildcard=True)))
            ]
        may_be_empty = isinstance(values, TextSlotList) and (values.values or values.name == OF_A_HOUSE)
        if not ends and (self.block.faults or not may_be_empty):
            raise StreamdefError(next(iter(self.block.faults), f"{{{name}}} has no values"))
        self.automaton.add(self._joined(ends), tag=Mark.SLOT_END, target=END)
        return entry

    def _numbers(self, values: RangeSlotList, part: syntax.ListReference, source: int) -> list[int]:
        if (values.stop - values.start) // values.step >= MAX_RANGE:
            raise StreamdefError(f"{{{part.list_name}}}: a range may have up to {MAX_RANGE:,} numbers")
        if max(abs(values.start), abs(values.stop)) > MAX_NUMBER:
            raise StreamdefError(f"{{{part.list_name}}}: a number may be up to {MAX_NUMBER:,}")
        ends = []
        for number in (round(number, 1) for number in values.get_numbers() if number <= values.stop):
            value = number if values.multiplier is None else number * values.multiplier
            state = self._tagged(source, part, Slot(part.slot_name, value))
            state = self.automaton.add(state, tag=Typed(str(number).removesuffix(".0")))
            ends.append(self._any_of(number_forms(str(number)), state))
        return ends

    def _texts(self, values: TextSlotList, part: syntax.ListReference, source: int) -> list[int]:
        """Compile a list's text values, and give their end states.

        One value that cannot be used does not cost the list its others.
        """
        ends, fitting = [], list(filter(self._fits_context, values.values))
        alike = _said_alike(fitting)
        for given in fitting:
            depth = len(self._open)
            try:
                if id(given) in alike:
                    raise StreamdefError(f"{{{part.list_name}}}: {alike[id(given)]} are said alike")
                for one in _with_out(given, part.list_name):
                    end = self.add(one.text_in, start := self.automaton.new_state())
                    slot = Slot(part.slot_name, one.value_out, one.context or {})
                    self.automaton.add(self._tagged(source, part, slot), target=start)
                    ends.append(end)
            except TooLarge:
                raise
            except StreamdefError as error:
                self.block.faults.append(str(error))
                del self._open[depth:]
        return ends

    def _fits_context(self, value: TextSlotValue) -> bool:
        data = self.block.data
        fits = check_required_context(data.requires_context, value.context, allow_missing_keys=True)
        return fits and check_excluded_context(data.excludes_context, value.context)

    def _tagged(self, source: int, part: syntax.ListReference, slot: Slot) -> int:
        if part.is_capture:  # it is for Home Assistant's spoken response, and is no slot
            return source
        self.block.slots.append(slot)
        return self.automaton.add(source, tag=slot)

    def _any_of(self, ways: Iterable[Form], source: int) -> int:
        """Add a choice among spoken forms, as whole words whatever stands beside them.

        Gives the state after it.
        """
        start, ends = self.automaton.add(source, GAP), []
        for form in ways:
            state = start
            for words in form:
                target = self.automaton.new_state()
                for word in words:
                    self.automaton.add(state, word, target=target)
                state = self.automaton.add(target, GAP)
            ends.append(state)
        return self._joined(ends)

    def _joined(self, states: list[int]) -> int:
        target = self.automaton.new_state()
        for state in states:
            self.automaton.add(state, target=target)
        return target


def _said_alike(values: Iterable[TextSlotValue]) -> dict[int, str]:
    """By their ids, the values that cannot be told from another by ear, each with the names of both."""
    groups = defaultdict(list)
    for value in values:
        if isinstance(value.text_in, syntax.TextChunk):
            meant = value.text_in.text if value.value_out is None else value.value_out
            groups[*tokens(value.text_in.text), str(value.context)].append((value, meant))
    return {
        id(value): " and ".join(repr(meant) for _, meant in group)
        for group in groups.values()
        if len({str(meant).lower() for _, meant in group}) > 1
        for value, _ in group
    }


def _with_out(value: TextSlotValue, list_name: str) -> list[TextSlotValue]:
    """A list's value, as one or more that have an `out`.

    A value with none stands for the text that was said, so a template becomes a value for each wording.
    """
    if value.value_out is not None:
        return [value]
    if isinstance(value.text_in, syntax.TextChunk):
        return [replace(value, value_out=value.text_in.text)]
    if _count_wordings(value.text_in) > MAX_WORDINGS:
        raise StreamdefError(
            f"{{{list_name}}}: a value with a list, a rule or over {MAX_WORDINGS:,} wordings needs an `out`"
        )
    texts = dict.fromkeys(" ".join(text.split()) for text in sample_expression(value.text_in))
    return [
        replace(value, text_in=syntax.Sequence([syntax.TextChunk(text)]), value_out=text) for text in texts
    ]


def _count_wordings(part: syntax.Expression) -> float:
    if not isinstance(part, syntax.Group):
        return 1.0 if isinstance(part, syntax.TextChunk) else math.inf
    counts = [_count_wordings(item) for item in part.items]
    if isinstance(part, syntax.Permutation):
        counts += range(1, len(counts) + 1)
    return sum(counts) if isinstance(part, syntax.Alternative) else math.prod(counts)
