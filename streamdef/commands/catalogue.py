"""The commands of a file, a folder or a house: what may be said, and what it means."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from itertools import chain
from pathlib import Path
from typing import Any, Self

from hassil.util import check_excluded_context, check_required_context

from streamdef.commands import entry
from streamdef.commands.automaton import Node, Said
from streamdef.commands.document import Document, is_builtin
from streamdef.commands.house import House
from streamdef.commands.language import Language, is_guarded
from streamdef.commands.meaning import Command, Meaning
from streamdef.commands.pin import Pin
from streamdef.commands.risks import DETERMINERS, gives
from streamdef.commands.templates import Block, Mark, Slot, Tag, Typed
from streamdef.common.storage import digest
from streamdef.errors import StreamdefError

ANY_AREA = ""
"""Stands for the area of a device that only Home Assistant knows."""
DELAYED = "conversation_command"
"""The slot whose words Home Assistant runs as a command, once a timer is up."""

log = logging.getLogger(__name__)


@dataclass
class _Match:
    """One template's part of a path."""

    block: Block
    slots: list[Slot] = field(default_factory=list)
    words: list[str] = field(default_factory=list)
    typed: str = ""
    literal: list[str] = field(default_factory=list)
    """The template's own pieces of text."""
    name_letters: int = 0
    free_words: tuple[str, ...] = ()

    @property
    def is_bare(self) -> bool:
        return len(self.slots) == 1 and set(" ".join(self.literal).lower().split()) <= set(DETERMINERS)

    def context(self, area: str | None) -> dict[str, Any]:
        given = {name: value for slot in self.slots for name, value in slot.context.items()}
        return ({} if area is None else {"area": area}) | given

    def applies(self, area: str | None) -> bool:
        data, context = self.block.data, self.context(area)
        return (
            not any(slot.is_wildcard and slot.value in DETERMINERS for slot in self.slots)
            and check_required_context(data.requires_context, context)
            and check_excluded_context(data.excludes_context, context)
            and not (data.required_keywords and data.required_keywords.isdisjoint(self.words))
        )

    def rank(self) -> tuple[object, ...]:
        """The sort key: the better guarded first, then Home Assistant's order (hassil's `recognize_best`)."""
        block, wild = self.block, [slot.value for slot in self.slots if slot.is_wildcard]
        return (
            "pin" not in (block.data.metadata or ()),
            not is_guarded(block),
            is_builtin(block.intent, block.data),
            -self.name_letters,
            len(wild),
            -sum(len(text.strip(" -")) for text in self.literal),
            sum(map(len, wild)),
            block.intent,
        )


@dataclass(frozen=True, eq=False)
class Catalogue:
    document: Document
    house: House | None
    language: Language
    guarded: Mapping[Block, Command]
    """The templates to which the file gives a PIN, and then those with `confirm`."""

    @classmethod
    def load(cls, path: Path) -> Self:
        return cls.of(Document.read(path))

    @classmethod
    def of(cls, document: Document, house: House | None = None) -> Self:
        """Compile a document's sentences. A house brings Home Assistant's built-in sentences with it."""
        place = document.path or "Home Assistant"
        try:
            intents = document.intents(with_builtin=house is not None)
            intents.slot_lists |= house.lists() if house else {}
            language = Language.compile(intents, document.wake_words)
            guarded = [(one, _command(_Match(one), None)) for one in language.entries if is_guarded(one)]
        except StreamdefError as error:
            raise StreamdefError(f"{place}: {error}") from None
        except RecursionError:
            raise StreamdefError(f"{place}: a sentence is too long") from None
        language.warn(place)
        names = [slot for block in language.entries for slot in block.slots if slot.name == "name"]
        if any(is_builtin(one.intent, one.data) for one in language.entries) and (
            lacking := next(
                (slot for slot in names if not (slot.is_wildcard or "domain" in slot.context)), None
            )
        ):
            log.warning("%s: built-in sentences need a `domain` in the context of %r.", place, lacking.value)
        for name, key in dict.fromkeys(_unmet_context(language)):
            log.warning(
                "%s: the sentences of %s that require the context `%s` never match: no list gives it.",
                place,
                name,
                key,
            )
        return cls(document, house, language, dict(sorted(guarded, key=lambda pair: not pair[1].pin)))

    def __reduce__(self) -> tuple[object, ...]:
        """Pickle only the document and the house.

        A cluster's worker compiles them anew, which is less to send.
        """
        return Catalogue.of, (self.document, self.house)

    @cached_property
    def checksum(self) -> str:
        return digest([self.document.checksum, repr(self.house)])

    @cached_property
    def start(self) -> Node:
        return self.language.sentences.node([(self.language.start,)])

    @property
    def has_wake_words(self) -> bool:
        return bool(self.document.wake_words)

    def without_wake_words(self) -> Self:
        """A copy in which no command needs a wake word, though one may still be said."""
        parts = [{**part, "wake_words": []} for part in self.document.parts]
        return replace(self, document=replace(self.document, parts=parts))

    @property
    def has_pin(self) -> bool:
        return any(command.pin for command in self.guarded.values())

    @cached_property
    def has_challenges(self) -> bool:
        """Whether a command may need a code or a PIN. It is false only if none can."""
        return bool(self.guarded) or any(
            block.intent in self.language.risks or entry.switches(block.intent)
            for block in self.language.entries
            if _has_default_guard(block)
        )

    @cached_property
    def entry_names(self) -> entry.Entries:
        slots = {slot for block in self.language.entries for slot in block.slots if slot.name == "name"}
        things = chain(
            ((str(slot.value), slot.context) for slot in slots),
            ((thing.name, thing.context) for thing in (self.house.things if self.house else ())),
        )
        return entry.entries_of(things)

    def meaning(self, words: Sequence[str], area: str | None = None) -> Meaning | None:
        return next(iter(self.meanings(tuple(words), area)), None)

    @lru_cache(maxsize=1024)  # noqa: B019 (a catalogue that is replaced soon drops out)
    def meanings(self, words: tuple[str, ...], area: str | None = None) -> list[Meaning]:
        """All the meanings of the words, the best first. A wildcard does not swallow a second command."""
        paths = self.language.sentences.paths(self.language.start, words)
        found = [
            (matches, Mark.WAKE_WORD in path)
            for path, matches in zip(paths, map(_matches, paths), strict=True)
            if all(one.applies(area) for one in matches) and not _drops_now(path)
            # In "turn off the lamp and the fan", "the fan" is no order to turn it on.
            if len(matches) < 2 or not any(one.is_bare for one in matches)
        ]
        if any(not one.free_words for matches, _ in found for one in matches[1:]):
            found = [pair for pair in found if len(pair[0]) > 1 or not any(m.free_words for m in pair[0])]
        found.sort(key=lambda pair: (len(pair[0]), [one.rank() for one in pair[0]], not pair[1]))
        meanings = (self._meaning(matches, wakes, area) for matches, wakes in found)
        distinct: list[Meaning] = []
        distinct += (one for one in meanings if one and one not in distinct)
        return distinct

    def may_go_on(self, meaning: Meaning) -> bool:
        """Whether more words could belong to a meaning's last command, or to its wake word."""
        if not meaning.commands:
            return True
        node = self.language.sentences.node((state,) for state in self.language.entries.values())
        for word in meaning.commands[-1].words:
            node = node.after(word)
        return bool(node.words) or bool(meaning.free_words)

    def is_risky(self, command: Command) -> bool:
        """Whether some wording of this meaning, in the user's own sentences, is risky."""
        return any(risk.covers(command.slots) for risk in self.language.risks.get(command.name, ()))

    def _meaning(self, matches: Sequence[_Match], wakes: bool, area: str | None) -> Meaning | None:
        commands = [self._guarded(one, area) for one in matches]
        if None in commands:
            return None
        return Meaning(
            tuple(filter(None, commands)),
            wakes,
            frozenset(slot.name for one in matches for slot in one.slots if slot.is_wildcard),
            tuple(word for one in matches for word in one.free_words),
            not wakes and matches[0].is_bare,
        )

    def _guarded(self, match: _Match, area: str | None) -> Command | None:
        """A match's command, with the challenge or PIN that it needs.

        None if its delayed command is not valid. Another wording of a guarded meaning must be no way round
        its challenge, or round its PIN.
        """
        command = _command(match, area)
        guards = [
            one
            for block, one in self.guarded.items()
            if one.name == command.name and gives(block, command.slots)
        ]
        if isinstance(delayed := command.slots.get(DELAYED), str) and match.free_words:
            if not (later := self.meanings(tuple(delayed.split()), area)) or len(later[0].commands) != 1:
                return None
            guards += (one for meaning in later for one in meaning.commands if one.confirm)
            command = replace(command, is_known=command.is_known and later[0].commands[0].is_known)
        if not _has_default_guard(match.block):
            return command
        if guards or self.is_risky(command) or entry.lets_in(command, match.context(area), self.entry_names):
            pin = next((one.pin for one in guards if one.pin), None)
            return replace(command, confirm=True, pin=pin, is_default=True)
        return command


def _matches(path: Sequence[Tag | Said]) -> list[_Match]:
    matches: list[_Match] = []
    own: _Match | None = None
    in_list: Slot | None = None
    for item in path:
        if isinstance(item, Block):
            matches.append(own := _Match(item))
        elif own is None or item is Mark.SENTENCE_END:
            own = None
        elif isinstance(item, Slot):
            own.slots.append(in_list := item)
        elif item is Mark.SLOT_END:
            in_list = None
        elif isinstance(item, Typed):
            own.typed += item.text
            if in_list is None:
                own.literal.append(item.text)
            elif in_list.name == "name":
                own.name_letters += len(item.text)
        elif isinstance(item, Said):
            own.words.append(item.word)
            if item.is_free:
                own.typed, own.free_words = f"{own.typed} {item.word} ", (*own.free_words, item.word)
            if item.is_free and in_list:
                own.slots[-1] = replace(in_list, value=f"{own.slots[-1].value} {item.word}".strip())
    return matches


def _drops_now(path: Sequence[Tag | Said]) -> bool:
    """Whether a path wrongly takes "now" after a wildcard for a courtesy: "play don't stop me now"."""
    words = [item for item in path if isinstance(item, Said)]
    ends = ([one.word for one in words[n + 1 :]] for n, word in enumerate(words) if word.is_free)
    return any(rest in (["now"], ["now", "please"]) for rest in ends) and not any(
        one.is_free for one in words if one.word == "now"
    )


def _has_default_guard(block: Block) -> bool:
    return {"confirm", "pin"}.isdisjoint(block.data.metadata or ())


def _unmet_context(language: Language) -> Iterator[tuple[str, str]]:
    """Each intent and context key that the user's sentences require, and no list gives.

    A stream can be given its area. Any other context has to come from the lists.
    """
    for block in language.entries:
        if not is_builtin(block.intent, block.data):
            supplied = {"area", *(key for slot in block.slots for key in slot.context)}
            yield from ((block.intent, key) for key in block.data.requires_context if key not in supplied)


def _context_slots(match: _Match, area: str | None) -> Iterator[tuple[str, Any]]:
    """The slots that `requires_context` asks for, with `slot: true` or with a name."""
    context = match.context(area or None)
    for key, wanted in match.block.data.requires_context.items():
        if isinstance(wanted, Mapping) and (name := wanted.get("slot")) and key in context:
            value = context[key].get("value") if isinstance(context[key], Mapping) else context[key]
            yield name if isinstance(name, str) else key, value


def _command(match: _Match, area: str | None) -> Command:
    block = match.block
    metadata = block.data.metadata or {}
    try:
        pin = Pin.parse(metadata["pin"]) if "pin" in metadata else None
    except StreamdefError as error:
        raise StreamdefError(f"{block.intent}: {error}") from None
    values = deepcopy(
        block.data.slots | dict(_context_slots(match, area)) | {slot.name: slot.value for slot in match.slots}
    )
    sentence = " ".join(match.typed.split())
    is_known = is_builtin(block.intent, block.data) or not _has_default_guard(block)
    return Command(
        block.intent, values, is_guarded(block), pin, False, is_known, tuple(match.words), sentence
    )
