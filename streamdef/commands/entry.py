"""Which requests to Home Assistant could let somebody in: those for a lock, a door or an alarm.

Its intents do not say so in their words. "Turn off" unlocks a lock, and "open" mostly means a blind.
"""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from streamdef.commands.meaning import Command

_ENTRY = re.compile(
    r"\b(doors?|gates?|locks?|(dead)?bolts?|latch|security|siren"
    r"|(?<!\ban )alarms?(?! (for|at|clock)\b))\b(?! (light|lamp|bell|camera|sensor))"
)
_GARAGE, _HARMLESS = re.compile(r"\bgarage\b"), re.compile(r"\b(light|lamp|fan|heat|temperature|music)")
_VERBS = re.compile(r"\b(un ?(lock|bolt|latch)|dis ?arm|(let|buzz) (\w+ ){1,3}in(side)?\b|everything)")
_OPENING = re.compile(r"\b(open|raise|lift)")
_SHADING = re.compile(
    r"\b(awning|blind|curtain|damper|drape|shade|shutter|window|valve|volume|brightness)s?\b"
)
_PRONOUNS = re.compile(r"\b(it|that|this|them|those|one|again|same|undo)\b")
_SAFE_START = re.compile(r"(please )?(lock|close|shut|arm|is|are|which|what is|what's|how many)\b")
_STATE_AT_END = re.compile(r" (open|opened|unlocked|disarmed|on|off)$")
_UNSAFE = re.compile(r"\b(and|then|but|or|if|so|to|off|down|not|turn|switch|set|toggle|disable|deactivate)\b")

_PASSIVE_DOMAINS = ("light", "fan", "climate", "media_player", "sensor", "binary_sensor", "todo", "valve")
"""A "front door light" is no way in."""
_SWITCHING = ("HassTurnOn", "HassTurnOff", "HassToggle", "HassSetPosition", "HassOpenCover")
_SECURING = {("lock", "HassTurnOn"), ("cover", "HassTurnOff")}


def is_entry(name: str, context: Mapping[str, Any]) -> bool:
    """Whether a thing is a lock, a door or an alarm. A cover is, unless it is known to be something else."""
    domain, name = context.get("domain"), name.lower().replace("_", " ")
    if domain == "cover":
        kind = str(context.get("device_class") or name)
        return not _SHADING.search(kind) or (_speaks_of_entry(name) and not _SHADING.search(name))
    if domain in ("lock", "alarm_control_panel", "siren"):
        return True
    return domain not in _PASSIVE_DOMAINS and _speaks_of_entry(name)


def switches(intent: str) -> bool:
    return intent in _SWITCHING


def lets_in(command: Command, context: Mapping[str, Any], entry_names: Iterable[str]) -> bool:
    """Whether one of Home Assistant's own intents unlocks, opens or disarms such a thing.

    It finds things by their names alone, so a lamp that shares one with a lock counts too.
    """
    known: dict[str, Any] = {
        **context,
        **{key: command.slots[key] for key in ("domain", "device_class") if key in command.slots},
    }
    if not switches(command.name) or (str(known.get("domain")), command.name) in _SECURING:
        return False
    name = str(command.slots.get("name", ""))
    return is_entry(name, known) or name.lower() in entry_names


def mentions(text: str, entry_names: Iterable[str]) -> bool:
    """Whether words in lower case hold the name of such a thing, or an English word for one."""
    return _speaks_of_entry(text) or any(f" {name} " in f" {text} " for name in entry_names)


def may_let_in(text: str, entry_names: Iterable[str], *, follows_entry: bool = False) -> bool:
    """For words whose meaning we do not know, and of which another agent may make anything.

    If they follow a request that mentioned an entry, "it" may be that.
    """
    if _SAFE_START.match(text):  # a plain question, or an order to lock or close
        rest = (
            text
            if text.startswith(("lock", "close", "shut", "arm", "please"))
            else _STATE_AT_END.sub("", text)
        )
        if not (_UNSAFE.search(rest) or _VERBS.search(rest) or _OPENING.search(rest)):
            return False
    opens = _OPENING.search(text) and not _SHADING.search(text)
    return bool(mentions(text, entry_names) or opens or (follows_entry and _PRONOUNS.search(text)))


def _speaks_of_entry(text: str) -> bool:
    is_garage = _GARAGE.search(text) and (
        not _HARMLESS.search(text) or _OPENING.search(text) or " and " in text
    )
    return bool(_ENTRY.search(text) or _VERBS.search(text) or is_garage)
