"""What a sentence of a command file means."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from streamdef.commands.pin import Pin


@dataclass(frozen=True)
class Command:
    name: str
    slots: dict[str, Any]
    confirm: bool = False
    """Whether it must be confirmed: with the PIN if there is one, or else with a fresh code."""
    pin: Pin | None = None
    is_default: bool = field(default=False, compare=False)
    """Whether `confirm` comes from what the command does, and not from the file."""
    is_known: bool = field(default=False, compare=False)
    """Whether its risk is settled: by the file's own `confirm`, or as one of Home Assistant's intents."""
    words: tuple[str, ...] = field(default=(), compare=False)
    sentence: str = field(default="", compare=False)
    """The command's words as the file spells them, with numerals."""

    @property
    def lock(self) -> str | bytes:
        """The key that failed answers count against.

        Guesses at a PIN add up over all the intents that have it.
        """
        return self.pin.hash if self.pin else self.name


@dataclass(frozen=True)
class Meaning:
    """The meaning of all the words of an utterance. Two are equal if they do the same."""

    commands: tuple[Command, ...]
    """The commands, of which there are several if "and" joined them. A wake word by itself has none."""
    wakes: bool = False
    free_slots: frozenset[str] = field(default=frozenset(), compare=False)
    free_words: tuple[str, ...] = field(default=(), compare=False)
    """The words that wildcards took."""
    is_bare: bool = field(default=False, compare=False)
    """Whether it is only a name, or another value of a list, which any sentence might hold."""

    @property
    def outline(self) -> object:
        """The meaning without its wildcards' values: all that the file's own words decide."""
        return self.wakes, [
            (one.name, {name: name in self.free_slots or value for name, value in one.slots.items()})
            for one in self.commands
        ]


def spelled_out(name: str, slots: Mapping[str, Any]) -> str:
    """An intent and its slots on one line, as in: Lights state=on room="living room"."""
    texts = (
        value if isinstance(value, str) and value.isalnum() else json.dumps(value) for value in slots.values()
    )
    return " ".join([name, *(f"{slot}={text}" for slot, text in zip(slots, texts, strict=True))])
