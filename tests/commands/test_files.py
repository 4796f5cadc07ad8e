"""Command files: what they accept and mean, held to hassil, and how a bad one is refused."""

from pathlib import Path

import hassil
import pytest
import yaml

from streamdef import StreamdefError
from streamdef.commands.catalogue import Catalogue
from streamdef.commands.pin import Pin

EXAMPLE = Path(__file__).parents[2] / "examples/commands.yaml"
STORED_PIN = (
    "pin1-4-d4de3cdd66a684ad6e80696d38d72f5e-ad85f3e2be57c82371283782850ea64fa9ce7728f80154226061d3b38e979153"
)
MERGES = [f"a{n + 1}: &a{n + 1} {{<<: [*a{n}, *a{n}]}}\n" for n in range(40)]
RICH = """
language: en
intents:
  Switch:
    data:
      - sentences: ["<turn> ({state};[the] {name}[s])"]
        requires_context: {domain: light}
        slots: {source: voice}
  Bolt:
    data:
      - sentences: ["(un|re)lock {name:what}"]
        excludes_context: {domain: light}
  Dim:
    data:
      - sentences: ["dim to {level}[ percent]", "wait {1..3:minutes}"]
        lists: {level: {range: {from: 0, to: 100, step: 25, multiplier: 0.01}}}
expansion_rules: {turn: "(turn|switch)"}
lists:
  state: {values: [{in: "(on|up)", out: true}, {in: "off", out: false}]}
  name:
    values:
      - {in: desk lamp, out: light.desk, context: {domain: light}}
      - {in: gate, out: lock.gate, context: {domain: lock}}
"""


class First:
    """A catalogue whose `meaning` is the first command of the best one."""

    def __init__(self, catalogue):
        self.catalogue = catalogue

    def meaning(self, words, area=None):
        meaning = self.catalogue.meaning(words, area)
        return meaning and meaning.commands[0]


@pytest.fixture
def load(tmp_path):
    def load(text, encoding="utf-8"):
        (tmp_path / "c.yaml").write_bytes(text.encode(encoding))
        return First(Catalogue.load(tmp_path / "c.yaml"))

    return load


def one(sentence, rest="", block=""):
    return f"language: en\nintents:\n  Do:\n    data:\n      - sentences: ['{sentence}']\n{block}\n{rest}"


def sentences(node):
    if node.is_final:
        yield ()
    for word in node.words:
        yield from ((word, *rest) for rest in sentences(node.after(word)))


def single_commands(catalogue):
    language = catalogue.language
    return sentences(language.sentences.node((entry,) for entry in language.entries.values()))


@pytest.mark.parametrize("text", [RICH, EXAMPLE.read_text()], ids=["rich", "example"])
def test_every_sentence_means_what_hassil_says(load, text):
    catalogue, intents = load(text), hassil.Intents.from_dict(yaml.safe_load(text))
    everything = [
        words for words in single_commands(catalogue.catalogue) if "a" not in words
    ]  # "a hundred" is ours
    assert len(everything) > 30
    for words in everything:
        ours, theirs = catalogue.meaning(words), hassil.recognize(" ".join(words), intents)
        assert (ours and (ours.name, ours.slots)) == (
            theirs and (theirs.intent.name, {name: slot.value for name, slot in theirs.entities.items()})
        ), words


def test_the_shared_example_works_as_it_is(data):
    catalogue = First(Catalogue.load(data.parent / "examples/commands.yaml"))
    assert catalogue.meaning(["please", "unlock", "the", "front", "door"]).confirm
    assert catalogue.meaning(["set", "the", "heating", "to", "twenty", "one"]).slots == {"degrees": 21}


def test_a_trillion_sentences_load(load):
    catalogue = load(one("set {n:a} by {n:b} by {n:c} by {n:d}", "lists: {n: {range: {from: 0, to: 999}}}"))
    assert len(catalogue.catalogue.start.words) < 100
    words = "set a hundred and five by nine hundred ninety nine by zero by twelve"
    assert catalogue.meaning(words.split()).slots == {"a": 105, "b": 999, "c": 0, "d": 12}


def test_signs_and_fractions_are_said_in_words(load):
    catalogue = load(one("2nd Café to {n}%", "lists: {n: {range: {from: -5, to: 5, fractions: halves}}}"))
    assert catalogue.meaning(["second", "cafe", "to", "minus", "five", "percent"]).slots == {"n": -5}
    assert catalogue.meaning(["second", "cafe", "to", "two", "point", "five", "percent"]).slots == {"n": 2.5}
    assert catalogue.meaning(["second", "cafe", "to", "minus", "one", "percent"]).slots == {"n": -1}
    assert catalogue.meaning(["second", "cafe", "to", "five", "point", "five", "percent"]) is None


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_file_as_users_save_it(load, encoding):
    text = one("Open the Café.", block="        metadata: {confirm: 'yes'}").replace("\n", "\r\n\r\n")
    assert load(text, encoding).meaning(["open", "the", "cafe"]).confirm


def test_a_second_meaning_is_no_way_round_confirm(load):
    block = "      - {sentences: ['open [it]'], metadata: {confirm: true}}"
    assert load(one("open", block=block)).meaning(["open"]).confirm
    block += f"\n      - {{sentences: [open], metadata: {{pin: {STORED_PIN}}}}}"
    assert load(one("open", block=block)).meaning(["open"]).pin


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("lights on\nlights off", "goes with --grammar"),
        ("language: [en", "not valid YAML"),
        (one("go").replace(": en", ": de"), "English only"),
        (one("go", "version: 2"), "version"),
        (one("(go"), "not valid"),
        (one("[go]"), "not optional"),
        (one("go {x}"), "Do: {x} is not among the lists"),
        (one("go <x>", "expansion_rules: {x: 'a <x>'}"), "refers to itself"),
        (one("go {x}", "lists: {x: {values: [{in: 'a {x}', out: 1}]}}"), "refers to itself"),
        (one("open {x}", "lists: {x: {wildcard: true}}"), "words of its own beside a wildcard"),
        (
            one("{x}", "lists: {x: {wildcard: true}}", "        metadata: {confirm: true}"),
            "beside a wildcard",
        ),
        (one("go", "wakewords: [computer]"), "is it `wake_words`"),
        (one("go {x}", "lists: {x: {values: ['" + "(a|b) " * 40 + "']}}"), "needs an `out`"),
        (one("go {x}", "lists: {x: {values: ['1/2/24']}}"), 'write "1/2/24" in English words'),
        (one("go", block="        slots: {confirm: yes}"), "would be ignored"),
        (one("go", block="        metadata: {pin: 04902}"), "the hash"),
        (one("go", "a0: &a0 {}\n" + "".join(MERGES)), "250,000 items"),
        (one("go {x}", "lists: {x: {range: {from: 1, to: 99999999}}}"), "up to 10,001"),
        (one("go (a;b;c;d;e;f;g)"), "up to 6"),
        (one("открой"), "cannot be said"),
        (one("go", block="        confirm: true"), ":6: `confirm` would be ignored"),
        (one("go", block="    metadata: {confirm: true}"), "would be ignored"),
        (one("go", block="        metadata: {Confirmed: true}"), "would be ignored"),
        (one("go", block="        metdata: {confirm: true}"), "would be ignored"),
        (one("go", block="        metadata: {confirm: maybe}"), "boolean"),
        (one("go", block="        metadata: {confirm: true}\n        metadata: {}"), "stands twice"),
        (one("go", block="        metadata: {pin: 4902}"), "the hash"),
        (one("go", block="        metadata: {pin:4902}"), "would be ignored"),
        (one("go", block=f"        metadata: {{pni: {STORED_PIN}}}"), "would be ignored"),
        (one("go", block="        metadata: {pin: !!bool 4902}"), "not valid YAML"),
        (one("go", block="        metadata: {pin: *4902}"), "not valid YAML"),
        (one("go", block="        slots: {confirm: true}"), "would be ignored"),
        (one("go {x}", "lists: {x: {values: [{in: a, metadata: {confirm: true}}]}}"), "would be ignored"),
        (one("go", block="        <<: {metadata: {confirm: true}}\n        metadata: {}"), "stands twice"),
        (one("go", block="        slot: {a: 1}"), "is it `slots`"),
        (one("go {x}", "lists: {x: [a, b]}"), "such as `values:`"),
        (one("go {5..1:x}"), "no values"),
        (one("go -{1..5:x}"), "cannot be said"),
        (one("go {x}", "lists: {x: {values: [A-, A]}}"), "said alike"),
        (one("go", "a: &a [*a]"), "not valid YAML"),
    ],
    ids=lambda value: value[:20] if "\n" not in value else "",
)
def test_a_bad_file_gets_one_line(load, text, cause):
    with pytest.raises(StreamdefError) as refusal:
        load(text)
    message = str(refusal.value).partition("c.yaml")[2]
    assert cause in message
    assert "\n" not in message
    assert "4902" not in message


@pytest.mark.parametrize(
    ("typed", "value"),
    [
        *((text, text) for text in ("on", "Off", "yes", "no", "7:30", "010", "2024-01-02", "=")),
        *(("true", True), ("False", False), ("0", 0), ("-5", -5), ("0.50", 0.5), ("0xFF", 255)),
    ],
)
def test_a_value_is_as_it_was_typed_unless_it_is_a_plain_number_or_a_boolean(load, typed, value):
    text = one(
        "go {x}",
        f"lists: {{x: {{values: [{{in: a, out: {typed} }}]}}}}",
        f"        slots:\n          on: {typed}",
    )
    assert repr(load(text).meaning(["go", "a"]).slots) == repr({"on": value, "x": value})


@pytest.mark.parametrize(
    ("typed", "said", "value"),
    [
        ("on, off", "off", "off"),
        ("True, null", "true", "True"),
        ("7:30", "seven thirty", "7:30"),
        ("010", "zero one zero", "010"),
        ("1, 2", "two", "2"),
        ("1.5", "one point five", "1.5"),
        ("{in: no, out: 0}", "no", 0),
        ("'(telly|TV) [set]'", "tv set", "TV set"),
        ("'Lamp #2'", "lamp number two", "Lamp #2"),
        ("'Lamp #2'", "lamp two", "Lamp #2"),
        ("'C#', C", "c", "C"),
        ("1/2", "a half", "1/2"),
        ("Xbox 360", "xbox three sixty", "Xbox 360"),
        ("Room 1905", "room nineteen oh five", "Room 1905"),
        ("Dr. Lee", "doctor lee", "Dr. Lee"),
        ("'$1,000'", "a thousand dollars", "$1,000"),
        ("Søren's, TV, tv", "soren's", "Søren's"),
    ],
)
def test_list_values_that_hassil_takes(load, typed, said, value):
    catalogue = load(one("go {x}", f"lists: {{x: {{values: [{typed}]}}}}"))
    assert catalogue.meaning(["go", *said.split()]).slots == {"x": value}


def test_settings_keep_their_types(load):
    text = one("go {x}", "lists: {x: {range: {from: 01, to: 010}}}", "        metadata: {confirm: yes}")
    command = load(text).meaning(["go", "ten"])
    assert (command.slots, command.confirm) == ({"x": 10}, True)


def test_names_that_only_look_like_guards(load):
    block = "        response: confirmation\n        slots: {target: {pin: 17}}"
    text = one("go", "responses: {intents: {Do: {confirmation: Done}}}", block)
    assert load(text).meaning(["go"]).slots == {"target": {"pin": 17}}


@pytest.mark.parametrize(
    ("wanted", "more"),
    [("true", {"floor": "up"}), ("yes", {"floor": "up"}), ("level", {"level": "up"}), ("no", {})],
)
def test_required_context_can_become_a_slot(load, wanted, more):
    lists = "lists: {x: {values: [{in: attic, context: {floor: up}}]}}"
    text = one("go {x}", lists, f"        requires_context: {{floor: {{slot: {wanted}}}}}")
    assert load(text).meaning(["go", "attic"]).slots == {"x": "attic", **more}


def test_a_stream_gives_the_area_and_other_missing_context_gets_a_warning(load, caplog):
    here = load(one("go", block="        requires_context: {area: {slot: true}}"))
    assert (here.meaning(["go"]), here.meaning(["go"], "Hall").slots) == (None, {"area": "Hall"})
    assert load(one("go", block="        requires_context: {mood: {slot: true}}")).meaning(["go"]) is None
    assert caplog.text.count("never match") == 1


def test_check_finds_what_sounds_alike_and_what_needs_confirm(cli, tmp_path):
    (tmp_path / "c.yaml").write_text(EXAMPLE.read_text().replace("confirm: true", "confirm: false"))
    exposed, guarded = (cli("commands", "check", path) for path in (tmp_path / "c.yaml", EXAMPLE))
    assert (exposed.code, guarded.code) == (0, 0)
    assert '"lock the door" (Lock) sounds like "unlock the door" (Unlock)' in exposed.out
    assert all(part in exposed.out for part in ("state=on", "degrees=13", "Unlock: has `confirm: false`"))
    assert "Unlock: has `confirm`" in guarded.out
    assert "challenge" not in guarded.out
    assert guarded.out.count("SetHeating degrees") == 2


def test_check_looks_past_values_that_the_context_rules_out(cli, tmp_path):
    values = "[{in: tv, context: {domain: media}}, {in: desk lamp, context: {domain: light}}]"
    block = "        requires_context: {domain: light}"
    (tmp_path / "c.yaml").write_text(
        one("set {x} to {0..40:n}", f"lists: {{x: {{values: {values}}}}}", block)
    )
    assert '"set desk lamp to thirty"' in cli("commands", "check", tmp_path / "c.yaml").out


def test_check_has_no_warning_for_distinct_commands(cli, tmp_path):
    (tmp_path / "c.yaml").write_text(one("(play|stop) the light[s]"))
    assert cli("commands", "check", tmp_path / "c.yaml").out == "Do: fine\n"


def test_a_pin_is_salted_and_one_stored_in_version_1_still_opens():
    first, second = (Pin.of("0490").stored() for _ in "12")
    assert first != second
    for stored in (first, STORED_PIN):
        assert [Pin.parse(stored).matches(digits) for digits in ("0490", "490", "0491")] == [
            True,
            False,
            False,
        ]
