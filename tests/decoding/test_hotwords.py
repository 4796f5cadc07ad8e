from types import SimpleNamespace

import pytest

from streamdef.decoding.biasing import biased, favoured
from streamdef.decoding.hotwords import MAX_HOTWORDS, Hotwords
from streamdef.decoding.words import join
from streamdef.errors import StreamdefError
from tests.support import timed


def listed(*lines):
    return Hotwords((f"names:{n}", line) for n, line in enumerate(lines, 1))


def heard(text, hotwords, lead):
    words, judge = (
        timed(text),
        SimpleNamespace(leads=lambda groups: [lead for group in groups for _ in group]),
    )
    return join(hotwords.spelled(biased(words, favoured(hotwords, words, judge))))


@pytest.mark.parametrize(
    ("line", "text", "expected"),
    [
        ("nginx = engine x", "restart Engine X, now", "restart nginx, now"),
        ("nginx = engine x", "Nginx's log", "nginx's log"),
        ("nginx = engine x", "the engine. X marks it", "the engine. X marks it"),
        ("Zoë", "ask zoe", "ask Zoë"),
        ("C#", "c sharp and c", "C# and c"),
        ("C++", "c plus plus and c", "C++ and c"),
        ("GPT-4", "use gpt four", "use GPT-4"),
        ("New   York", "new york new", "New York new"),
        ("Müller", "Herr Muller.", "Herr Müller."),
    ],
)
def test_a_hot_word_is_spelled_as_given(line, text, expected):
    assert join(listed(line).spelled(timed(text))) == expected


def test_it_wins_only_where_the_model_finds_it_nearly_as_likely():
    hotwords = listed("PostgreSQL")
    assert heard("use poster sql now", hotwords, lead=-8) == "use PostgreSQL now"
    assert heard("use poster sql now", hotwords, lead=-25) == "use poster sql now"
    assert heard("use anything else now", hotwords, lead=0) == "use anything else now"


def test_it_spoils_no_word_that_was_right():
    assert heard("two teslas and an iphone", listed("Tesla", "iPhones"), lead=0) == "two Teslas and an iphone"
    nouns = listed("lights", "timer", "Bill", "hand")
    for text in ("my shopping list", "all timers", "we had bills", "Lights on"):
        assert heard(text, nouns, lead=0) == text
    assert heard("the lightz", nouns, lead=-2) == "the lights"


def test_it_takes_no_negation_and_a_long_list_has_less_pull():
    assert heard("i cannot go", listed("Carnot"), lead=0) == "i cannot go"
    assert heard("doesn't sixty", listed("Dozent", "Sixt"), lead=0) == "doesn't sixty"
    assert heard("use gbt four", listed("GPT-4"), lead=0) == "use GPT-4"
    assert heard("ask archie", listed("Archy"), lead=-9) == "ask Archy"
    assert heard("ask archie", listed("Archy", *(f"zz {n}" for n in range(2000))), lead=-9) == "ask archie"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_file_as_people_save_it(tmp_path, encoding):
    (tmp_path / "a.txt").write_bytes("# ours\r\n\r\n Zoë\t=  ZO EE # a name\r\n".encode(encoding))
    assert join(Hotwords.load(tmp_path / "a.txt").spelled(timed("zo ee"))) == "Zoë"


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (["a", "nginx ="], "names:2: 'nginx =' cannot be said"),
        (["= engine"], "cannot be said"),
        (["a, b, c"], "a line of its own"),
        (["???"], "cannot be said"),
        (["a\x1b[2J = a"], "control characters"),
        (["a" * 101], "at most 100 letters"),
        (["a"] * (MAX_HOTWORDS + 1), "at most 5000"),
    ],
)
def test_a_bad_list_names_its_line(lines, message):
    with pytest.raises(StreamdefError, match=message):
        listed(*lines)
