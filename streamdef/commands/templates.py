"""Compile hassil's parsed templates into an automaton."""

import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import singledispatchmethod
from itertools import combinations
from typing import Any

from hassil import expression as syntax
from hassil.intents import IntentData, Intents, RangeSlotList, SlotList, TextSlotList, TextSlotValue
from hassil.sample import sample_expression
from hassil.util import check_excluded_context, check_required_context

from streamdef.commands.automaton import END, GAP, START, Automaton
from streamdef.decoding.signs import TOKEN, forms, normal, tokens, unsayable
from streamdef.decoding.spoken import Form, is_word, number_forms
from streamdef.errors import StreamdefError

MAX_RANGE, MAX_NUMBER, MAX_PERMUTED = 10_001, 10**9, 6
MAX_WORDINGS = 1000
"""Of a list's value that is a template and has no `out`."""


@dataclass(frozen=True, eq=False)
class Block:
    """A tag: one template, with the intent and the item of its `data` that it belongs to."""

    intent: str
    data: IntentData
    slots: list["Slot"] = field(default_factory=list)
    """Every value that its lists can give."""


@dataclass(frozen=True, eq=False)
class Slot:
    """A tag: the value that a part of a sentence stands for."""

    name: str
    value: Any
    context: Mapping[str, Any] = field(default_factory=dict)


class SlotEnd:
    """A tag: the words of a list's value end here."""


SLOT_END = SlotEnd()
Tag = Block | Slot | SlotEnd
Sentences = Automaton[Tag]


def compile_sentences(intents: Intents) -> Sentences:
    automaton = Sentences()
    skipped = syntax.Alternative([syntax.TextChunk(f" {text} ") for text in ("", *intents.skip_words)])
    first, last = automaton.new_state(), automaton.new_state()
    outer = _Compiler(automaton, {}, {}, Block("", IntentData([])))
    automaton.add(outer.add(skipped, START), target=first)
    automaton.add(outer.add(skipped, last), GAP, target=END)
    for name, intent in intents.intents.items():
        for data in intent.data:
            rules = intents.expansion_rules | data.expansion_rules
            lists = intents.slot_lists | data.slot_lists
            try:
                for sentence in data.sentences:
                    block = Block(name, data)
                    compiler = _Compiler(automaton, rules, lists, block)
                    end = compiler.add(sentence.expression, automaton.add(first, tag=block))
                    automaton.add(end, target=last)
            except StreamdefError as error:
                raise StreamdefError(f"{name}: {error}") from None
    return automaton


@dataclass
class _Compiler:
    automaton: Sentences
    rules: Mapping[str, syntax.Sentence]
    lists: Mapping[str, SlotList]
    block: Block
    _open_rules: list[str] = field(default_factory=list)

    @singledispatchmethod
    def add(self, part: syntax.Expression, source: int) -> int:
        """Gives the state after the part."""
        raise StreamdefError(f"a {type(part).__name__} is not supported")

    @add.register
    def _text(self, part: syntax.TextChunk, source: int) -> int:
        if word := unsayable(part.text):
            raise StreamdefError(f'"{part.text.strip()}" cannot be said: write "{word}" in English words')
        text = normal(part.text)
        state, end = source, 0
        for match in TOKEN.finditer(text):
            if match.start() > end:
                state = self.automaton.add(state, GAP)
            token, end = match.group(), match.end()
            state = self.automaton.add(state, token) if is_word(token) else self._any_of(forms(token), state)
        return self.automaton.add(state, GAP) if end < len(text) else state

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
        """A state for each set of the items that have been said."""
        if (size := len(part.items)) > MAX_PERMUTED:
            raise StreamdefError(f"a permutation may have up to {MAX_PERMUTED} parts")
        after = {frozenset[int](): source}
        for count in range(1, size + 1):
            for said in map(frozenset, combinations(range(size), count)):
                after[said] = self._joined([self.add(part.items[n], after[said - {n}]) for n in said])
        return after[frozenset(range(size))]

    @add.register
    def _rule(self, part: syntax.RuleReference, source: int) -> int:
        if (name := part.rule_name) not in self.rules:
            raise StreamdefError(f"<{name}> is not among the expansion_rules")
        if name in self._open_rules:
            raise StreamdefError(f"<{name}> refers to itself")
        self._open_rules.append(name)
        state = self.add(self.rules[name].expression, source)
        self._open_rules.pop()
        return state

    @add.register
    def _list(self, part: syntax.ListReference, source: int) -> int:
        if (inline := part.get_inline_range()) and not (inline[0] <= inline[1] and inline[2]):
            raise StreamdefError(f"{{{part.list_name}}} has no values")
        values = RangeSlotList(None, *inline) if inline else self.lists.get(part.list_name)
        if isinstance(values, RangeSlotList):
            ends = self._numbers(values, part, source)
        elif isinstance(values, TextSlotList):
            ends = self._texts(values, part, source)
        elif values is None:
            raise StreamdefError(f"{{{part.list_name}}} is not among the lists")
        else:
            raise StreamdefError(
                f"{{{part.list_name}}} is a wildcard, which would let any speech in: list its values"
            )
        if not ends and not (isinstance(values, TextSlotList) and values.values):
            raise StreamdefError(f"{{{part.list_name}}} has no values")
        return self._joined(ends, SLOT_END)

    def _numbers(self, values: RangeSlotList, part: syntax.ListReference, source: int) -> list[int]:
        if (values.stop - values.start) // values.step >= MAX_RANGE:
            raise StreamdefError(f"{{{part.list_name}}}: a range may have up to {MAX_RANGE:,} numbers")
        if max(abs(values.start), abs(values.stop)) > MAX_NUMBER:
            raise StreamdefError(f"{{{part.list_name}}}: a number may be up to {MAX_NUMBER:,}")
        ends = []
        for number in (round(number, 1) for number in values.get_numbers() if number <= values.stop):
            value = number if values.multiplier is None else number * values.multiplier
            ends.append(self._any_of(number_forms(str(number)), self._tagged(source, part, value)))
        return ends

    def _texts(self, values: TextSlotList, part: syntax.ListReference, source: int) -> list[int]:
        ends, meant = [], dict[object, Any]()
        fitting = filter(self._fits_context, values.values)
        for one in (wording for value in fitting for wording in _with_out(value, part.list_name)):
            value = one.value_out
            if isinstance(one.text_in, syntax.TextChunk):
                said = (*tokens(one.text_in.text), str(one.context))
                if meant.setdefault(said, value) != value and str(meant[said]).lower() != str(value).lower():
                    raise StreamdefError(
                        f"{{{part.list_name}}}: {meant[said]!r} and {value!r} are said alike"
                    )
            ends.append(self.add(one.text_in, self._tagged(source, part, value, one.context)))
        return ends

    def _fits_context(self, value: TextSlotValue) -> bool:
        """Others stay out of the graph, where they could win the search from one that fits."""
        data = self.block.data
        fits = check_required_context(data.requires_context, value.context, allow_missing_keys=True)
        return fits and check_excluded_context(data.excludes_context, value.context)

    def _tagged(
        self, source: int, part: syntax.ListReference, value: Any, context: Mapping[str, Any] | None = None
    ) -> int:
        if part.is_capture:  # it is for Home Assistant's spoken response, and is no slot
            return source
        self.block.slots.append(Slot(part.slot_name, value, context or {}))
        return self.automaton.add(source, tag=self.block.slots[-1])

    def _any_of(self, ways: Iterable[Form], source: int) -> int:
        """Whole words, whatever stands beside them."""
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

    def _joined(self, states: list[int], tag: Tag | None = None) -> int:
        target = self.automaton.new_state()
        for state in states:
            self.automaton.add(state, tag=tag, target=target)
        return target


def _with_out(value: TextSlotValue, list_name: str) -> list[TextSlotValue]:
    """A value with no `out` stands for the text that was said, so a template becomes a value for each."""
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
