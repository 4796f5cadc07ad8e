"""Commands by real people: how often the intent is right, and what else gives one.

python -m bench.orders DATA [--split tune] [--only SET]... [--out runs/orders]

It resumes. Several runs may share --out, each with other sets. `delay` counts only if nothing else runs.
"""

import argparse
import json
from collections import Counter
from collections.abc import Callable, Iterator
from copy import deepcopy
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch

from bench.people import People, Row, kept, language_of
from streamdef import Intent, Recognizer, Refused
from streamdef.audio import Samples, to_samples
from streamdef.commands.catalogue import Catalogue
from streamdef.commands.document import Document
from streamdef.commands.house import House, Thing
from streamdef.decoding.spoken import said
from streamdef.defense.probe import speech_level
from streamdef.options import load_options
from streamdef.stream.pipeline import Pipeline
from streamdef.stream.timing import simulate, spread

TEN = ("on", "off", "stop", "go", "up", "down", "yes", "no", "left", "right")
AREAS = (
    *(
        "Office",
        "Kitchen",
        "Living Room",
        "Bedroom",
        "Bathroom",
        "Hall",
        "Garage",
        "Garden",
        "Attic",
        "Basement",
    ),
    *(
        "Dining Room",
        "Guest Room",
        "Nursery",
        "Laundry",
        "Porch",
        "Patio",
        "Study",
        "Pantry",
        "Workshop",
        "Gym",
    ),
)
KINDS = {"Ceiling": "light", "Lamp": "light", "Spots": "light", "Fan": "fan", "Speaker": "media_player"}
KINDS |= {"Plug": "switch", "Blind": "cover", "Radiator": "climate", "Humidity": "sensor", "Party": "scene"}
NAMED = {"Mood Lighting": "scene", "Front Door": "lock", "Bed Light": "light", "Outdoor Humidity": "sensor"}
HOUSE = House(
    (
        *(Thing(f"{area} {kind}", domain) for area in AREAS for kind, domain in KINDS.items()),
        *(Thing(*one) for one in NAMED.items()),
    ),
    tuple((area, area) for area in AREAS),
)


class Case(NamedTuple):
    samples: Samples
    commands: Catalogue
    right: tuple[str, dict[str, Any]] | None
    """The intent's name and slots. None where there should be no intent."""


def catalogue(fields: dict[str, Any]) -> Catalogue:
    return Catalogue.of(Document(parts=[fields]))


def of_sentences(*sentences: str) -> Catalogue:
    return catalogue({"intents": {one: {"data": [{"sentences": [one]}]} for one in sentences}})


@cache
def coffee(people: People, without: str = "", wake_word: str = "") -> Catalogue:
    (fields,) = deepcopy(Document.read(people.data.parent / "examples/coffee.yaml").parts)
    drinks = fields["lists"]["coffeeDrink"]
    drinks["values"] = [one for one in drinks["values"] if one != without]
    return catalogue(fields | {"wake_words": wake_word.split()})


@cache
def home() -> Catalogue:
    return Catalogue.of(Document(), HOUSE)


def orders(condition: str, people: People) -> Iterator[Case]:
    for seed, clip in enumerate(people.clips("orders")):
        extra = clip.model_extra or {}
        yield Case(people.played(clip, condition, seed), coffee(people), (extra["intent"], extra["slots"]))


def woken(people: People) -> Iterator[Case]:
    """Another person's wake word at the order's level, and the silence that the two clips have."""
    wakes = people.clips("wake")
    for n, case in enumerate(orders("clean", people)):
        wake = (clip := wakes[n % len(wakes)]).read()
        own, other = (float(speech_level(torch.from_numpy(one))) for one in (wake, case.samples))
        samples = np.concatenate([wake * np.float32(other / own), case.samples])
        yield Case(samples, coffee(people, wake_word=clip.text or ""), case.right)


def lacking_drink(people: People) -> Iterator[Case]:
    for case in orders("clean", people):
        assert case.right
        yield Case(case.samples, coffee(people, without=case.right[1]["coffeeDrink"]), None)


def words(people: People, *, lacks_it: bool = False) -> Iterator[Case]:
    lists = {word: of_sentences(*(one for one in TEN if one != word or not lacks_it)) for word in TEN}
    for clip in people.clips("words"):
        yield Case(clip.read(), lists[clip.text or ""], None if lacks_it else (clip.text or "", {}))


def at_home(people: People) -> Iterator[Case]:
    """Each clip three times, under other draws."""
    for clip in 3 * [clip for clip in people.clips("home") if language_of(clip) == "en"]:
        meaning = home().meaning(said(clip.text or ""), AREAS[0])
        assert meaning
        yield Case(clip.read(), home(), (meaning.commands[0].name, meaning.commands[0].slots))


def talk(name: str, people: People) -> Iterator[Case]:
    """Under the largest grammar that we have."""
    return (Case(clip.read(), home(), None) for clip in people.clips(name))


SETS: dict[str, Callable[[People], Iterator[Case]]] = {
    **{one: partial(orders, one) for one in ("clean", "room", "voice")},
    **{f"kitchen-{db}": partial(orders, f"kitchen-{db}") for db in (6, 12, 18, 24)},
    "wake": woken,
    "words": words,
    "home": at_home,
    "lacking-drink": lacking_drink,
    "lacking-word": partial(words, lacks_it=True),
    **{name: partial(talk, name) for name in ("learners", "meetings", "librispeech")},
}


def measure(cases: Iterator[Case]) -> Iterator[Row]:
    for seed, case in enumerate(cases):
        heard = Recognizer(seed=seed, commands=case.commands, area=AREAS[0]).transcribe(case.samples)
        taken = [one for one in heard.outcomes if not isinstance(one, Refused)]
        wrong = [[one.name, one.slots] for one in taken if (one.name, one.slots) != case.right]
        refusals = [one.reason for one in heard.outcomes if isinstance(one, Refused)]
        yield {
            "outcome": "wrong" if wrong else "right" if taken else refusals[0] if refusals else "nothing",
            "wrong": wrong,
            "suspect": heard.suspect,
        }


def delay(people: People) -> Iterator[Row]:
    """The home commands as a live stream, each by a grammar of them all, in which none can be extended."""
    clips = [clip for clip in people.clips("home") if language_of(clip) == "en"]
    commands = of_sentences(*(" ".join(said(clip.text or "")) for clip in clips))
    for seed, clip in enumerate(4 * clips):
        samples = clip.read()
        quiet = np.resize(samples[-to_samples(0.4) :], to_samples(1.0))
        timed, _ = simulate(
            Pipeline(load_options(seed=seed, commands=commands)), np.concatenate([samples, quiet])
        )
        if seed >= len(clips):  # the first round warms up
            yield from ({"delay_s": at_s - event.end} for at_s, event in timed if isinstance(event, Intent))


def summary(people: People, name: str, out: Path) -> Row:
    path = out / f"{people.split}-{name}.json"
    if name == "delay":
        delays = [row["delay_s"] for row in kept(path, partial(delay, people))]
        return {"intents": len(delays), "delay_s": spread(delays)}
    rows = kept(path, lambda: measure(SETS[name](people)))
    return {
        "clips": len(rows),
        **Counter(row["outcome"] for row in rows),
        "with_alarm": sum(row["suspect"] for row in rows),
        "wrong_intents": [one for row in rows for one in row["wrong"]],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--split", choices=("tune", "report"), default="report")
    parser.add_argument("--only", action="append", choices=[*SETS, "delay"])
    parser.add_argument("--out", type=Path, default=Path("runs/orders"))
    arguments = parser.parse_args()
    people = People(arguments.data.resolve(), arguments.split)
    print(
        json.dumps(
            {name: summary(people, name, arguments.out) for name in arguments.only or [*SETS, "delay"]}
        )
    )


if __name__ == "__main__":
    main()
