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

    @property
    def lock(self) -> str | bytes:
        """What its failures count against. Guesses at a PIN add up over all the intents that have it."""
        return self.pin.hash if self.pin else self.name


def spelled_out(name: str, slots: Mapping[str, Any]) -> str:
    """On one line, as in: Lights state=on room="living room"."""
    texts = (
        value if isinstance(value, str) and value.isalnum() else json.dumps(value) for value in slots.values()
    )
    return " ".join([name, *(f"{slot}={text}" for slot, text in zip(slots, texts, strict=True))])
