"""Commands that unlock, open, disarm, pay or buy get a challenge, unless their file says otherwise."""

import pytest

from streamdef.commands.catalogue import Catalogue
from streamdef.commands.pin import Pin
from streamdef.commands.review import review

SHARED = """
language: en
skip_words: [jarvis]
expansion_rules: {release: "(unlock|release)"}
lists:
  action: {values: [lock, {in: unlock, out: u}, {in: free, out: u}, {in: drop, out: lock.unlock}]}
  door: {values: [front, back]}
  state: {values: [open, closed]}
  area: {values: [hall]}
  name:
    values:
      - {in: garage, context: {domain: cover}}
      - {in: lamp, context: {domain: light}}
"""


@pytest.fixture
def load(tmp_path):
    def load(blocks, name="Do"):
        (tmp_path / "c.yaml").write_text(f"{SHARED}intents: {{{name}: {{data: [{blocks}]}}}}")
        return Catalogue.load(tmp_path / "c.yaml")

    return load


def challenged(catalogue, *texts):
    return [catalogue.meaning(text.split()).commands[0].confirm for text in texts]


@pytest.mark.parametrize(
    ("template", "said"),
    [
        ("unlock the door", "unlock the door"),
        ("unlock the door, let me in", "let me in"),
        ("'unlock the {door} door', let me in", "let me in"),
        ("'open the {door} door', 'let me in at the {door}'", "let me in at the back"),
        ("<release> the door", "release the door"),
        ("'[un]lock the door'", "lock the door"),
        ("'{action} the door'", "unlock the door"),
        ("'{action} the door'", "free the door"),
        ("'{action} the door'", "drop the door"),
        ("'{action} the door', 'door {action}'", "jarvis door free"),
        ("can you open the gate", "can you open the gate"),
        ("why don't you open it", "why don't you open it"),
        ("this is me open up", "this is me open up"),
        ("disarm the house", "disarm the house"),
        ("disable the alarm", "disable the alarm"),
        ("pay the bill", "pay the bill"),
        ("'send {1..99:n} dollars'", "send ten dollars"),
        ("buy milk", "buy milk"),
    ],
)
def test_every_wording_of_a_risky_meaning_gets_a_challenge(load, template, said):
    catalogue = load(f"{{sentences: [{template}]}}")
    assert challenged(catalogue, said) == [True]
    assert catalogue.has_challenges


@pytest.mark.parametrize(
    ("name", "slots"),
    [
        ("HassUnlock", ""),
        ("open_gate", ""),
        ("SendMoney", ""),
        ("Do", "do: lock.unlock"),
        ("Do", "unlock: true"),
    ],
)
def test_the_name_or_a_fixed_slot_can_say_what_it_does(load, name, slots):
    assert challenged(load(f"{{sentences: [let me in], slots: {{{slots}}}}}", name), "let me in") == [True]


@pytest.mark.parametrize(
    ("template", "said"),
    [
        ("is the garage door open", "jarvis is the garage door open"),
        ("'[please] is the door {state}'", "please is the door open"),
        ("can you tell me if it is unlocked", "can you tell me if it is unlocked"),
        ("how much do i pay", "how much do i pay"),
        ("close the open windows", "close the open windows"),
        ("send a message", "send a message"),
        ("lock the door", "lock the door"),
    ],
)
def test_questions_and_harmless_orders_get_none(load, template, said):
    catalogue = load(f"{{sentences: [{template}]}}")
    assert challenged(catalogue, said) == [False]
    assert not catalogue.has_challenges


def test_a_question_gets_none_whatever_its_name_and_slots(load):
    assert not load("{sentences: [is it ajar], slots: {state: open}}", "DoorOpen").has_challenges
    assert not load("{sentences: ['[are] all doors {state}']}", "HassGetState").has_challenges
    assert load("{sentences: ['all doors {state}']}", "SetState").has_challenges


def test_the_harmless_meanings_of_an_intent_get_none(load):
    assert challenged(load("{sentences: ['{action} the door']}"), "lock the door") == [False]
    fixed = load("{sentences: [unlock], slots: {to: 0}}, {sentences: [lock], slots: {to: 1}}")
    assert challenged(fixed, "unlock", "lock") == [True, False]
    catalogue = load(
        "{sentences: ['open {name} [in {area}]'], requires_context: {domain: cover}},"
        "{sentences: ['turn on {name}', 'lights on in {area}']}"
    )
    assert challenged(catalogue, "turn on garage", "turn on lamp", "lights on in hall") == [
        True,
        False,
        False,
    ]


def test_confirm_false_counts_for_its_own_sentences(load):
    waived = "{sentences: [open the gate], metadata: {confirm: false}}"
    assert not load(waived).has_challenges
    catalogue = load(waived + ", {sentences: [let me in, open the gate]}")
    assert challenged(catalogue, "open the gate", "let me in") == [False, True]


def test_ordering_coffee_gets_none(data):
    assert not Catalogue.load(data.parent / "examples/coffee.yaml").has_challenges


def test_check_says_which_get_one_by_default(load):
    lines = list(review(load("{sentences: ['{action} the door']}")))
    assert lines[-1].startswith('Do: gets a challenge by default, as for "unlock the door"')
    assert list(review(load("{sentences: [is the garage door open]}"))) == ["Do: fine"]


@pytest.mark.parametrize("verb", ["unlock", "erase"])
def test_another_wording_is_no_way_round_a_pin(load, verb):
    pin = Pin.of("4902")
    catalogue = load(
        "{sentences: [do it]}, {sentences: [go ahead], metadata: {confirm: true}},"
        f"{{sentences: [{verb} it], metadata: {{pin: {pin.stored()}}}}}"
    )
    (command,) = catalogue.meaning(["do", "it"]).commands
    assert (command.confirm, command.pin) == (True, pin)


def test_nor_round_confirm_while_other_meanings_stay_free(load):
    catalogue = load(
        "{sentences: ['erase the {door} disk'], slots: {to: 0}, metadata: {confirm: true}},"
        "{sentences: ['wipe the {door} disk', 'wipe the {area} disk'], slots: {to: 0}},"
        "{sentences: ['copy the {door} disk'], slots: {to: 1}},"
        "{sentences: ['zap the {door} disk'], slots: {to: 0}, metadata: {confirm: false}}"
    )
    said = ["wipe the back disk", "wipe the hall disk", "copy the back disk", "zap the back disk"]
    assert challenged(catalogue, *said) == [True, False, False, False]
