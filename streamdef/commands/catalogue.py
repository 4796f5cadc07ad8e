"""The commands of one file: what may be said, and what it means."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from hassil.intents import Intents, TextSlotList
from hassil.util import check_excluded_context, check_required_context

from streamdef.commands.document import read_intents
from streamdef.commands.meaning import Command
from streamdef.commands.pin import Pin
from streamdef.commands.risks import Risk, find_risks, gives
from streamdef.commands.templates import Block, Sentences, Slot, compile_sentences
from streamdef.common.storage import sha256_of
from streamdef.decoding.grammar import Grammar
from streamdef.errors import StreamdefError

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Catalogue:
    grammar: Grammar
    blocks: tuple[Command, ...]
    """One for each item of an intent's `data`, with its fixed slots and the guard that the file gives it."""
    risks: Mapping[str, Sequence[Risk]]
    """By intent, the wordings that unlock, open, disarm, pay or buy."""
    has_challenges: bool
    """False only if no command can need a code or a PIN."""
    checksum: str
    """Of the file."""
    _sentences: Sentences
    _guarded: tuple[tuple[Block, Command], ...]
    """The templates to which the file gives a PIN, and then those with `confirm`."""

    @classmethod
    def load(cls, path: Path) -> Self:
        intents = read_intents(path)
        try:
            blocks = [Block(name, data) for name, intent in intents.intents.items() for data in intent.data]
            sentences = compile_sentences(intents)
            grammar, risks = sentences.grammar(), find_risks(sentences)
            commands = tuple(_command(block, ()) for block in blocks)
        except StreamdefError as error:
            raise StreamdefError(f"{path}: {error}") from None
        except RecursionError:
            raise StreamdefError(f"{path}: a sentence is too long, or a list refers to itself") from None
        if empty := sentences.paths(()):
            name = next(tag.intent for tag in empty[0] if isinstance(tag, Block))
            raise StreamdefError(f"{path}: {name}: a sentence needs a word that is not optional")
        for name, key in _unmet_context(intents):
            log.warning(
                "%s: the sentences of %s that require the context `%s` never match: no list gives it.",
                path,
                name,
                key,
            )
        has_defaults = any(block.intent in risks and _has_default_guard(block) for block in blocks)
        has_challenges = has_defaults or any(one.confirm for one in commands)
        templates = ((tag, _command(tag, ())) for tag in sentences.tags() if isinstance(tag, Block))
        guarded = sorted((pair for pair in templates if pair[1].confirm), key=lambda pair: not pair[1].pin)
        return cls(grammar, commands, risks, has_challenges, sha256_of(path), sentences, tuple(guarded))

    @property
    def has_pin(self) -> bool:
        return any(block.pin for block in self.blocks)

    def meaning(self, words: Sequence[str]) -> Command | None:
        return next(iter(self.meanings(words)), None)

    def meanings(self, words: Sequence[str]) -> list[Command]:
        """In the file's order, but first those to which it gives a PIN, and then those with `confirm`."""
        found: list[tuple[Command, Block]] = []
        for block, *rest in self._sentences.paths(words):
            assert isinstance(block, Block)
            slots = [tag for tag in rest if isinstance(tag, Slot)]
            if _applies(block, slots, words):
                found.append((_command(block, slots), block))
        commands: list[Command] = []
        for command, block in sorted(found, key=lambda pair: (not pair[0].pin, not pair[0].confirm)):
            if _has_default_guard(block):
                command = self._with_default_guard(command)
            if command not in commands:
                commands.append(command)
        return commands

    def _with_default_guard(self, command: Command) -> Command:
        """Another wording of a guarded meaning must be no way round its challenge, or round its PIN."""
        for block, guarded in self._guarded:
            if block.intent == command.name and gives(block, command.slots):
                return replace(command, confirm=True, pin=guarded.pin, is_default=True)
        return replace(command, confirm=True, is_default=True) if self.is_risky(command) else command

    def is_risky(self, command: Command) -> bool:
        """Whether some wording of this meaning unlocks, opens, disarms, pays or buys."""
        return any(risk.covers(command.slots) for risk in self.risks.get(command.name, ()))


def _has_default_guard(block: Block) -> bool:
    return {"confirm", "pin"}.isdisjoint(block.data.metadata or ())


def _unmet_context(intents: Intents) -> Iterator[tuple[str, str]]:
    """Home Assistant supplies some context, such as the device's area. Here only the lists do."""
    for name, intent in intents.intents.items():
        for data in intent.data:
            lists = [
                one
                for one in (intents.slot_lists | data.slot_lists).values()
                if isinstance(one, TextSlotList)
            ]
            supplied = {key for one in lists for value in one.values for key in value.context or ()}
            yield from ((name, key) for key in data.requires_context if key not in supplied)


def _context(slots: Sequence[Slot]) -> dict[str, Any]:
    return {name: value for slot in slots for name, value in slot.context.items()}


def _context_slots(block: Block, slots: Sequence[Slot]) -> Iterator[tuple[str, Any]]:
    """The slots that `requires_context` asks for, with `slot: true` or with a name."""
    context = _context(slots)
    for key, wanted in block.data.requires_context.items():
        if isinstance(wanted, Mapping) and (name := wanted.get("slot")) and key in context:
            value = context[key].get("value") if isinstance(context[key], Mapping) else context[key]
            yield name if isinstance(name, str) else key, value


def _applies(block: Block, slots: Sequence[Slot], words: Sequence[str]) -> bool:
    data, context = block.data, _context(slots)
    return (
        check_required_context(data.requires_context, context)
        and check_excluded_context(data.excludes_context, context)
        and not (data.required_keywords and data.required_keywords.isdisjoint(words))
    )


def _command(block: Block, slots: Sequence[Slot]) -> Command:
    metadata = block.data.metadata or {}
    try:
        pin = Pin.parse(metadata["pin"]) if "pin" in metadata else None
    except StreamdefError as error:
        raise StreamdefError(f"{block.intent}: {error}") from None
    values = deepcopy(
        block.data.slots | dict(_context_slots(block, slots)) | {slot.name: slot.value for slot in slots}
    )
    return Command(block.intent, values, bool(pin or metadata.get("confirm")), pin)
