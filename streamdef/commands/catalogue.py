"""The commands of one file: what may be said, and what it means."""

import logging
from collections.abc import Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from hassil.intents import Intents, TextSlotList
from hassil.util import check_excluded_context, check_required_context

from streamdef.commands.document import read_intents
from streamdef.commands.meaning import Command
from streamdef.commands.pin import Pin
from streamdef.commands.templates import Block, Sentences, Slot, compile_sentences
from streamdef.decoding.grammar import Grammar
from streamdef.errors import StreamdefError

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Catalogue:
    grammar: Grammar
    blocks: tuple[Command, ...]
    """One for each item of an intent's `data`, with its fixed slots."""
    _sentences: Sentences

    @classmethod
    def load(cls, path: Path) -> Self:
        intents = read_intents(path)
        try:
            blocks = [Block(name, data) for name, intent in intents.intents.items() for data in intent.data]
            sentences = compile_sentences(intents)
            catalogue = cls(sentences.grammar(), tuple(_command(block, ()) for block in blocks), sentences)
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
        return catalogue

    @property
    def has_pin(self) -> bool:
        return any(block.pin for block in self.blocks)

    def meaning(self, words: Sequence[str]) -> Command | None:
        return next(iter(self.meanings(words)), None)

    def meanings(self, words: Sequence[str]) -> list[Command]:
        """In the file's order, but first those that need a PIN, and then those that need a code."""
        found: list[Command] = []
        for block, *rest in self._sentences.paths(words):
            assert isinstance(block, Block)
            slots = [tag for tag in rest if isinstance(tag, Slot)]
            if _applies(block, slots, words) and (command := _command(block, slots)) not in found:
                found.append(command)
        return sorted(found, key=lambda command: (not command.pin, not command.confirm))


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


def _applies(block: Block, slots: Sequence[Slot], words: Sequence[str]) -> bool:
    data, context = block.data, {name: value for slot in slots for name, value in slot.context.items()}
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
    values = deepcopy(block.data.slots | {slot.name: slot.value for slot in slots})
    return Command(block.intent, values, bool(pin or metadata.get("confirm")), pin)
