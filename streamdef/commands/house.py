"""The things, areas and floors of a house, as the lists that Home Assistant's sentences use."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from hassil.intents import SlotList, TextSlotList

from streamdef.decoding.signs import tokens, unsayable

OF_A_HOUSE = "house"
"""The name of a slot list that comes from a house. It may be empty, since a house need have no floors."""


@dataclass(frozen=True)
class Thing:
    """One name or alias of an exposed entity."""

    name: str
    domain: str
    device_class: str | None = None

    @property
    def context(self) -> dict[str, Any]:
        return {"domain": self.domain} | ({"device_class": self.device_class} if self.device_class else {})


@dataclass(frozen=True)
class House:
    things: tuple[Thing, ...] = ()
    areas: tuple[tuple[str, str], ...] = ()
    """Each name or alias, with the name that it stands for."""
    floors: tuple[tuple[str, str], ...] = ()
    is_read: bool = True
    """False while Home Assistant has not answered yet."""

    def lists(self) -> Mapping[str, SlotList]:
        return {
            "name": _listed((thing.name, thing.name, thing.context) for thing in self.things),
            "area": _listed((alias, name, {}) for alias, name in self.areas),
            "floor": _listed((alias, name, {}) for alias, name in self.floors),
        }


def _listed(values: Iterable[tuple[str, str, dict[str, Any]]]) -> TextSlotList:
    """A slot list of names.

    A name is plain text, whatever brackets it has. One that the model cannot hear is left out.
    """
    heard: dict[tuple[str, ...], tuple[str, str, dict[str, Any]]] = {}
    for text, value, context in values:
        if tokens(text) and not unsayable(text):
            heard.setdefault((*tokens(text), str(context)), (text, value, context))
    return TextSlotList.from_tuples(heard.values(), allow_template=False, name=OF_A_HOUSE)
