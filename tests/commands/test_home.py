"""Home Assistant's own sentences, its folders and its house. hassil is the oracle."""

import json
import random
from pathlib import Path

import pytest
import yaml
from hassil import recognize_best
from home_assistant_intents import get_intent_info, get_intents

from streamdef import StreamdefError
from streamdef.commands import entry
from streamdef.commands.catalogue import Catalogue
from streamdef.commands.document import Document
from streamdef.commands.house import House, Thing
from streamdef.commands.review import review
from streamdef.decoding.spoken import said

AREAS = ["kitchen", "living room", "bedroom", "office", *(f"room {n}" for n in range(1, 17))]
KINDS = {"lamp": "light", "spots": "light", "plug": "switch", "blower": "fan", "speaker": "media_player"}
KINDS |= {"blind": "cover", "radiator": "climate", "meter": "sensor", "mood": "scene"}
THINGS = [
    *(Thing(f"{area} {kind}", domain) for area in AREAS for kind, domain in KINDS.items()),
    *(
        Thing(name, "light")
        for name in ("overhead light", "Salt & Pepper lamp", "Café light", "Front Door light")
    ),
    *(
        Thing(name, "switch")
        for name in ("3D printer", "Xbox 360", "Dr. Lee's heater", "Wi-Fi plug", "Gate relay")
    ),
    *(Thing("Front Door", "lock"), Thing("Side", "cover"), Thing("Big One", "cover", "garage")),
    *(
        Thing("TV", "media_player"),
        Thing("Rover", "vacuum"),
        Thing("Chores", "todo"),
        Thing("Jane", "person"),
    ),
    *(Thing("Unlock All", "script"), Thing("Main", "valve"), Thing("客厅", "light"), Thing("(x|", "light")),
]
HOUSE = House(tuple(THINGS), tuple((area, area) for area in AREAS), (("first floor", "first floor"),))


@pytest.fixture(scope="module")
def home():
    return Catalogue.of(Document(), HOUSE)


@pytest.fixture(scope="module")
def oracle():
    intents, lists = Document().intents(with_builtin=True), dict(HOUSE.lists())

    def match(text):
        result = recognize_best(
            text, intents, lists, intent_context={"area": "office"}, best_slot_name="name", language="en"
        )
        return result and (result.intent.name, {name: one.value for name, one in result.entities.items()})

    return match


def first(catalogue, text):
    meaning = catalogue.meaning(said(text), "office")
    return meaning and meaning.commands[0]


def test_the_whole_english_set_loads_with_200_entities(home):
    assert (len(THINGS), home.language.faults) == (200, {})
    assert len(home.language.entries) == sum(
        len(data["sentences"]) for intent in get_intents("en")["intents"].values() for data in intent["data"]
    )


def test_its_own_examples_mean_what_hassil_says(home, oracle):
    combinations = [
        one for info in get_intent_info().values() for one in info.get("slot_combinations", {}).values()
    ]
    examples = [
        text
        for one in combinations
        for text in (one["example"] if isinstance(one["example"], list) else [one["example"]])
    ]
    matched = [text.lower() for text in examples if oracle(text)]
    assert len(matched) > 100
    wrong = [
        text for text in matched if not (ours := first(home, text)) or (ours.name, ours.slots) != oracle(text)
    ]
    # A timer's command must be a command itself, and a wildcard holds the words and not their numerals.
    assert [text for text in wrong if "conversation_command" not in oracle(text)[1]] == []


def test_a_sentence_of_each_template_is_spelled_so_that_hassil_gives_its_meaning(home, oracle):
    rng, sentences, tried = random.Random(0), home.language.sentences, 0
    for state in list(home.language.entries.values())[::3]:
        position, words = (state,), []
        while position != (0,) and (following := sentences.following(position)):
            word = rng.choice(sorted(following))
            position = rng.choice(following[word])[0]
            words += ["pizza"] if word == "*" else word.split()
        if (meaning := home.meaning(words, "office")) and len(meaning.commands) == 1:
            (ours,), tried = meaning.commands, tried + 1
            assert (ours.name, ours.slots) == oracle(ours.sentence), ours.sentence
    assert tried > 200


def test_a_name_wins_over_an_area(home):
    assert first(home, "turn off the bedroom lamp").slots == {"name": "bedroom lamp"}


def test_and_joins_commands_but_not_names(home):
    def names(text):
        return (meaning := home.meaning(text.split(), "office")) and [one.name for one in meaning.commands]

    assert names("play jazz and turn off the lights") == ["HassMediaSearchAndPlay", "HassTurnOff"]
    assert names("add salt and pepper to the shopping list") == ["HassShoppingListAddItem"]
    assert names("turn off the tv and the office plug") is None


@pytest.mark.parametrize(
    ("text", "is_guarded"),
    [
        *(
            (text, True)
            for text in (
                "unlock front door",
                "open side",
                "set big one to 50%",
                "open the doors in the office",
            )
        ),
        *(
            (text, True)
            for text in ("turn on gate relay", "run unlock all", "unlock the front door in 5 minutes")
        ),
        *(
            (text, False)
            for text in ("lock front door", "close big one", "open the office blind", "open the curtains")
        ),
        *(
            (text, False)
            for text in ("turn off front door light", "is the front door unlocked", "play open the door")
        ),
    ],
)
def test_locks_and_doors_get_a_challenge_and_blinds_do_not(home, text, is_guarded):
    assert first(home, text).confirm == is_guarded


@pytest.mark.parametrize(
    ("text", "may"),
    [
        *((text, True) for text in ("turn off the front door", "get big one up", "let me in", "open sesame")),
        *(
            (text, True)
            for text in ("shut off the alarm", "is the door shut then open it", "turn off everything")
        ),
        *(
            (text, False)
            for text in ("lock the back door", "is the garage door open", "open the blinds a bit")
        ),
        *((text, False) for text in ("set an alarm for seven", "turn on the garage lights", "turn it off")),
    ],
)
def test_free_text_that_may_let_somebody_in(home, text, may):
    assert entry.may_let_in(text, home.entry_names) == may


def test_it_may_be_the_lock_that_was_last_spoken_of():
    texts = ("turn it off", "is it going to rain", "turn it up", "could you lock the gate and the door")
    assert [entry.may_let_in(text, (), follows_entry=True) for text in texts] == [True, False, False, False]


def test_a_wildcard_keeps_its_last_word(home):
    assert first(home, "play don't stop me now").slots["search_query"] == "don't stop me now"


def write(folder, files):
    for name, fields in files.items():
        (path := Path(folder, name)).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(yaml.safe_dump({"language": "en", **fields}))
    return folder


def intent(*sentences, **fields):
    return {"intents": {"Do": {"data": [{"sentences": list(sentences), **fields}]}}}


def test_a_folder_is_merged_over_the_built_in_rules_and_lists(tmp_path):
    files = {
        "en/a.yaml": intent("<turn> [<the>] wall {color}"),
        "en/more/b.YML": intent("paint it {color}") | {"lists": {"color": {"values": ["mauve"]}}},
        "de/a.yaml": {"language": "de"},
    }
    (write(tmp_path, files) / "en/empty.yaml").write_text("# later\n")
    catalogue = Catalogue.load(tmp_path)
    assert [first(catalogue, text).slots["color"] for text in ("switch my wall mauve", "paint it red")] == [
        "mauve",
        "red",
    ]
    assert first(catalogue, "what time is it") is None


def test_one_file_keeps_its_own_lists(tmp_path):
    write(tmp_path, {"a.yaml": intent("paint it {color}") | {"lists": {"color": {"values": ["mauve"]}}}})
    assert first(Catalogue.load(tmp_path / "a.yaml"), "paint it red") is None


def test_the_sources_of_the_built_in_sentences_load(tmp_path):
    names = [{"in": "porch", "context": {"domain": "light"}}, {"in": "back", "context": {"domain": "lock"}}]
    files = {
        "HassTurnOff/name_only.yaml": {
            "data": [
                {"sentences": ["kill {name}"], "name_domains": "default"},
                {"sentences": ["free {name}"], "name_domains": ["lock"]},
            ]
        },
        "HassTurnOn/domain_only.yaml": {"data": [{"sentences": ["<light> on"], "inferred_domain": "light"}]},
        "house.yaml": {"lists": {"name": {"values": names}}},
    }
    catalogue = Catalogue.load(write(tmp_path, files))
    assert first(catalogue, "lamps on").slots == {"domain": "light", "area": "office"}
    assert (first(catalogue, "kill porch").name, first(catalogue, "kill back")) == ("HassTurnOff", None)
    assert first(catalogue, "free back").confirm


def test_the_built_set_loads_from_a_file_and_can_be_checked(tmp_path):
    built = get_intents("en")
    built["lists"]["name"] = {"values": [{"in": "desk lamp", "context": {"domain": "light"}}]}
    (tmp_path / "en.json").write_text(json.dumps(built))
    catalogue = Catalogue.load(tmp_path / "en.json")
    assert first(catalogue, "please turn on the desk lamp").slots == {"name": "desk lamp"}
    (line,) = review(catalogue)
    assert "Home Assistant's own" in line


@pytest.mark.parametrize("bad", ["go {nowhere}", "(go", "открой"])
def test_a_sentence_that_cannot_be_used_is_named_and_left_out_unless_it_has_confirm(tmp_path, caplog, bad):
    assert first(Catalogue.load(write(tmp_path, {"a.yaml": intent(bad, "stay")})), "stay").name == "Do"
    assert bad in caplog.text
    with pytest.raises(StreamdefError, match="Do: "):
        Catalogue.load(write(tmp_path, {"a.yaml": intent(bad, "stay", metadata={"confirm": True})}))


def test_a_risky_sentence_that_is_left_out_still_guards_its_intent(tmp_path):
    assert first(
        Catalogue.load(write(tmp_path, {"a.yaml": intent("unlock {x}", "let us go")})), "let us go"
    ).confirm


@pytest.mark.parametrize("text", ["turn off the front floor", "turn off the frontdoor", "raise big ones"])
def test_nearly_the_name_of_a_lock_is_enough(home, text):
    assert entry.mentions(text, home.entry_names)


@pytest.mark.parametrize(
    ("things", "text"),
    [
        ([Thing("Gate", "lock"), Thing("Gate", "cover")], "close the gate"),
        ([Thing("Gate", "lock"), Thing("Gate", "cover")], "lock the gate"),
        ([Thing("Doorlock", "switch")], "turn off doorlock"),
        ([Thing("Garage door", "cover", "shutter")], "open the shutters"),
    ],
)
def test_an_entry_is_guarded_under_any_name_that_reaches_it(things, text):
    assert first(Catalogue.of(Document(), House(tuple(things))), text).confirm


def test_a_timer_does_not_settle_the_risk_of_the_users_own_sentence():
    catalogue = Catalogue.of(Document(parts=[intent("let me in")]), House())
    assert not first(catalogue, "let me in in five seconds").is_known


def test_a_guarded_sentence_waits_for_its_house_and_one_that_is_left_out_leaves_its_words():
    parts = [intent("boost {name}", metadata={"confirm": True}), intent("buy the {message}")]
    assert Catalogue.of(Document(parts=parts), House()).language.unguarded_words == {"buy"}
