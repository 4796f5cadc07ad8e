"""Find a `confirm` or a `pin` that a command file would silently lose.

hassil passes over what it does not know, and YAML lets a later key replace an earlier one. Either would
leave a risky command with no challenge.
"""

import re
from collections.abc import Iterator

import yaml
from rapidfuzz.distance import OSA

GUARDS = ("confirm", "pin")
PLACE = ("data", "metadata")
"""The keys that lead to a guard, from its intent."""
WHERE = "write `confirm:` or `pin:`, spelled so, in a `metadata` beside `sentences`"
NAMED_BY_USERS = {"intents", "lists", "expansion_rules"}
DATA = {"slots", "out", "context", "requires_context", "excludes_context"}
"""The keys below which all keys are the user's own, as are those below `responses`."""
MERGE = "<<"

Keys = tuple[str, ...]


def walk(node: yaml.Node, parents: Keys = ()) -> Iterator[tuple[yaml.Node, Keys]]:
    """Each value in a document, with the keys that lead to it."""
    yield node, parents
    if isinstance(node, yaml.SequenceNode):
        for item in node.value:
            yield from walk(item, parents)
    elif isinstance(node, yaml.MappingNode):
        for key, value in _pairs(node):
            yield from walk(value, (*parents, str(key.value)))


def lost_guards(node: yaml.Node, parents: Keys) -> Iterator[str]:
    """A message, as "line: fault", for each way in which one node could lose a guard."""
    is_hash = isinstance(node, yaml.ScalarNode) and re.search(r"pin\d+-\d+-", node.value)
    if is_hash and not (_is_place(parents[:-1]) and parents[-1] == "pin"):
        yield f"{node.start_mark.line + 1}: this PIN would be ignored: {WHERE}"
    seen = set()
    for key, value in _pairs(node) if isinstance(node, yaml.MappingNode) else ():
        name, line = str(key.value), key.start_mark.line + 1
        shown = re.sub(r"\d{4}.*", "…", name)  # "pin:4902", with no space, is one key
        if name in seen:
            yield f"{line}: `{shown}` stands twice, and one would replace the other"
        elif _is_misplaced(name, value, parents):
            yield f"{line}: `{shown}` would be ignored: {WHERE}"
        seen.add(name)


def _pairs(node: yaml.MappingNode) -> Iterator[tuple[yaml.Node, yaml.Node]]:
    """A mapping's keys and values, with those that are merged in.

    Overriding one is fine, unless it may be or hold a guard.
    """
    own = {str(key.value) for key, _ in node.value}
    for key, value in node.value:
        if key.value != MERGE:
            yield key, value
            continue
        for merged in value.value if isinstance(value, yaml.SequenceNode) else [value]:
            for pair in _pairs(merged) if isinstance(merged, yaml.MappingNode) else ():
                if str(pair[0].value) not in own - {*PLACE, *GUARDS}:
                    yield pair


def _is_place(parents: Keys) -> bool:
    return parents == PLACE or (parents[:1] == ("intents",) and parents[2:] == PLACE)


def _is_misplaced(name: str, value: yaml.Node, parents: Keys) -> bool:
    if name in GUARDS and _is_place(parents):
        return False
    lower = name.lower()
    is_like_confirm = "confirm" in lower or OSA.distance(lower, "confirm") <= 2
    is_data = parents[:1] == ("responses",) or not DATA.isdisjoint(parents[2:])
    if is_data or NAMED_BY_USERS & {*parents[-1:]}:  # an intent may be called Confirm, and a slot `pin`
        return is_like_confirm and value.tag.endswith(":bool")
    return is_like_confirm or bool(re.search(r"(^|[^a-z])pin(s|code|hash)?($|[^a-z])", lower))
