"""Which requests to Home Assistant could let somebody in: those for a lock, a door or an alarm.

Its intents do not say so in their words. "Turn off" unlocks a lock, and "open" mostly means a blind.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

from rapidfuzz import fuzz, process

from streamdef.commands.meaning import Command
from streamdef.decoding.spoken import said

Entries = Mapping[str, set[str]]
"""For each name of a lock, a door or an alarm, the domains of the things that have it."""
LEAST_LIKENESS = 78
"""The least similarity, out of 100, at which words count as the name of a lock, a door or an alarm."""
_IN_A_NAME = re.compile(r"(?<!out)(?<!in)door(?! ?(bell|light|lamp))|(?<![bcf])lock|gate(?!way)\b")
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
_ON_A_PRONOUN = re.compile(
    r"\b(turn|switch|set|toggle|flip|(de)?activate|disable|release|(un)?do)\b.*\b(it|that|this|them|those|one|same)\b"
    r"(?! (up|down)$)|\b(again|undo)$"
)
_COURTESY = re.compile(r"^(please |(can|could|would) you )+")
_SECURES = re.compile(r"(lock|close|shut|arm)\b")
_ASKS = re.compile(r"(is|are|which|what is|what's|how many)\b")
_STATE_AT_END = re.compile(r" (open|opened|unlocked|disarmed|on|off)$")
_UNSAFE = re.compile(
    r"\b(and(?! the )|then|but|or|if|so|to|off|down|not|turn|switch|set|toggle|disable|deactivate)\b"
)

_PASSIVE_DOMAINS = ("light", "fan", "climate", "media_player", "sensor", "binary_sensor", "todo", "valve")
"""The domains that are no way in, whatever a thing's name, as with a "front door light"."""
_SWITCHING = ("HassTurnOn", "HassTurnOff", "HassToggle", "HassSetPosition", "HassOpenCover")
_SECURING = {("lock", "HassTurnOn"), ("cover", "HassTurnOff")}


def is_entry(name: str, context: Mapping[str, Any]) -> bool:
    """Whether a thing is a lock, a door or an alarm. A cover is, unless it is known to be something else."""
    domain, name = context.get("domain"), name.lower().replace("_", " ")
    is_named_so = _speaks_of_entry(name) or bool(_IN_A_NAME.search(name))
    if domain == "cover":
        kind = str(context.get("device_class") or name)
        return not _SHADING.search(kind) or (is_named_so and not _SHADING.search(name))
    return domain in ("lock", "alarm_control_panel", "siren") or (
        is_named_so and domain not in _PASSIVE_DOMAINS
    )


def entries_of(things: Iterable[tuple[str, Mapping[str, Any]]]) -> Entries:
    """The locks, doors and alarms among things, by their names, typed and said.

    A door whose class is "shutter" goes by that too.
    """
    entries = defaultdict(set)
    for name, context in things:
        if is_entry(name, context):
            kind = (
                str(context.get("device_class")) if _SHADING.search(str(context.get("device_class"))) else ""
            )
            for text in filter(None, (name.lower(), " ".join(said(name)), kind)):
                entries[text].add(str(context.get("domain")))
    return dict(entries)


def switches(intent: str) -> bool:
    return intent in _SWITCHING


def lets_in(command: Command, context: Mapping[str, Any], entries: Entries) -> bool:
    """Whether one of Home Assistant's own intents unlocks, opens or disarms a lock, a door or an alarm.

    It finds things by their names alone, so every thing of that name counts.
    """
    slots, known = command.slots, dict(context)
    known.update((key, slots[key]) for key in ("domain", "device_class") if key in slots)
    name = str(slots.get("name", ""))
    domains = {*entries.get(name.lower() or str(slots.get("device_class")), ())}
    if is_entry(name, known):
        domains.add(str(known.get("domain")))
    return switches(command.name) and any((domain, command.name) not in _SECURING for domain in domains)


def mentions(text: str, entry_names: Iterable[str]) -> bool:
    """Whether lower-case text has an English word for a lock, a door or an alarm, or nearly the name of one.

    Home Assistant forgives a slip in a name: it takes "front floor" for "front door".
    """
    words = text.split()
    runs = ["".join(words[first : first + size]) for size in range(1, 6) for first in range(len(words))]
    names = (name.replace(" ", "") for name in entry_names)
    return _speaks_of_entry(text) or any(
        process.extractOne(name, runs, scorer=fuzz.ratio, score_cutoff=LEAST_LIKENESS) for name in names
    )


def may_let_in(text: str, entry_names: Iterable[str], *, follows_entry: bool = False) -> bool:
    """Whether words could let somebody in.

    It is for words whose meaning we do not know, and of which another agent may make anything. If they follow
    a request that mentioned an entry, "it" may be that.
    """
    text = _COURTESY.sub("", text)
    if _SECURES.match(text) or _ASKS.match(text):
        rest = _STATE_AT_END.sub("", text) if _ASKS.match(text) else text
        if not (_UNSAFE.search(rest) or _VERBS.search(rest) or _OPENING.search(rest)):
            return False
    opens = _OPENING.search(text) and not _SHADING.search(text)
    return bool(mentions(text, entry_names) or opens or (follows_entry and _ON_A_PRONOUN.search(text)))


def _speaks_of_entry(text: str) -> bool:
    is_garage = _GARAGE.search(text) and (
        not _HARMLESS.search(text) or _OPENING.search(text) or " and " in text
    )
    return bool(_ENTRY.search(text) or _VERBS.search(text) or is_garage)
