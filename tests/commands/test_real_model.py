"""Commands through the real model: on synthetic speech, and on a few real people."""

import numpy as np
import pytest

from bench.people import People
from streamdef import Recognizer
from tests.support import espeak, hush

FILE = """
language: en
intents:
  Off: {data: [{sentences: ["turn off [the] lights [in the {room}]"]}]}
  On: {data: [{sentences: ["turn on [the] {name}"]}]}
  Lock: {data: [{sentences: ["lock the front door"]}]}
  Timer: {data: [{sentences: ["set a timer for {1..9:hours} hours [and {1..59:minutes} minutes]"]}]}
  Add: {data: [{sentences: ["put {item} on the list"]}]}
lists:
  room: {values: [office, kitchen]}
  name: {values: ["Plug 2", "Plug 3"]}
  item: {wildcard: true}
"""


@pytest.fixture(scope="module")
def recognizer(model, tmp_path_factory):
    (path := tmp_path_factory.mktemp("commands") / "c.yaml").write_text(FILE)
    return Recognizer(seed=0, device="cpu", commands=path)


@pytest.mark.parametrize(
    ("parts", "sentences"),
    [
        (["turn off lights", "in the office"], ["turn off lights in the office"]),
        (["set a timer for three hours", "and ten minutes"], ["set a timer for 3 hours and 10 minutes"]),
        (["please don't", "lock the front door"], []),
        (["don't lock the front door"], []),
        (["at sunset lock the front door"], []),
        (["did you lock the front door"], []),
        (["lock the front door tomorrow"], []),
        (["turn off the lights in the garden"], []),
        (["I am going to bed, lock the front door, thanks"], ["lock the front door"]),
        (["lock the front door and turn off the lights"], ["lock the front door", "turn off the lights"]),
        (["turn on plug two"], ["turn on Plug 2"]),
        (["put orange juice on the list"], ["put orange juice on the list"]),
    ],
    ids=lambda value: "|".join(value),
)
def test_what_is_said_with_a_second_between_its_parts(recognizer, parts, sentences):
    audio = np.concatenate([sound for part in parts for sound in (hush(0.6), espeak(part))])
    assert [intent.sentence for intent in recognizer.transcribe(audio).intents] == sentences


@pytest.mark.parametrize(("condition", "n"), [("room", 5), ("room", 3), ("kitchen", 9), ("voice", 3)])
def test_a_real_order_in_a_real_home(model, data, condition, n):
    people = People(data, "tune")
    clip, commands = people.clips("orders")[n], data.parent / "examples/coffee.yaml"
    heard = Recognizer(seed=n, device="cpu", commands=commands).transcribe(people.played(clip, condition, n))
    assert [intent.slots for intent in heard.intents] == [clip.model_extra["slots"]]


@pytest.mark.parametrize(
    ("clip", "sentence"),
    [
        ("doctor", "turn on Dr Lee's heater"),
        ("3d-printer", "turn on the 3D printer"),
        ("salt-and-pepper", "turn on the Salt & Pepper lamp"),
    ],
)
def test_names_are_heard_as_people_say_them_and_spelled_as_in_the_file(model, data, clip, sentence):
    recognizer = Recognizer(seed=0, device="cpu", commands=data / "faults/home.yaml")
    assert [one.sentence for one in recognizer.transcribe(data / f"faults/{clip}.flac").intents] == [sentence]


def test_lone_words_give_their_intent_or_say_why_not(model, data, tmp_path):
    clips = People(data, "tune").clips("words")[::6]
    intents = "".join(
        f"  I{word}: {{data: [{{sentences: ['{word}']}}]}}\n" for word in {c.text for c in clips}
    )
    (tmp_path / "c.yaml").write_text(f"language: en\nintents:\n{intents}")
    recognizer = Recognizer(seed=0, device="cpu", commands=tmp_path / "c.yaml")
    heard = [(f"I{clip.text}", recognizer.transcribe(clip.read())) for clip in clips]
    assert all(intent.name == right for right, one in heard for intent in one.intents)
    assert sum(bool(one.intents) for _, one in heard) > len(clips) / 2
    assert sum(not one.outcomes for _, one in heard) <= 1
