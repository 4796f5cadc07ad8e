"""The verdict on each word."""

from types import SimpleNamespace

import pytest
import torch
from rich.console import Console

from streamdef import Recognizer, Word
from streamdef.checks.words import WordVerdicts, _marked
from streamdef.decoding.differences import Change
from streamdef.decoding.likelihood import costs
from streamdef.defense.guard import Evidence
from streamdef.defense.limits import Statistic
from streamdef.defense.probe import Probe
from streamdef.options import Options
from streamdef.segment import Hypothesis, Segment
from streamdef.ui.screen import Screen
from tests.support import ToneModel, json_lines, say, timed, write_manifest


def heard(text, **options):
    (utterance,) = Recognizer(seed=0).transcribe(say(text), **options).utterances
    return utterance


def test_in_free_text_a_doubted_word_is_marked_and_no_alarm(swapped):
    swapped()
    utterance = heard("one two three")
    assert [(word.doubted, word.rival) for word in utterance.words] == [
        (False, None),
        (True, "five"),
        (False, None),
    ]
    assert (utterance.verdict, utterance.suspect) == ("not_cleared", False)
    with (console := Console(width=80)).capture() as shown:
        console.print(Screen(None).update(utterance))
    assert 'one two three  ("two" may be "five")' in shown.get()


@pytest.mark.parametrize(
    ("count", "word", "rival", "options", "outcome"),
    [
        (11, "pay", "care", {}, "clear"),
        (10, "pay", "care", {}, "doubted"),
        (11, "nine", "fine", {}, "doubted"),
        (11, "fine", "nine", {}, "doubted"),
        (11, "send", "don't send", {}, "doubted"),
        (11, "unlock", "lock", {}, "doubted"),
        (11, "pay", "care", {"strict": True}, "doubted"),
        (11, "pay", "care", {"language": "de"}, "doubted"),
    ],
)
def test_a_doubt_counts_where_it_could_change_what_is_done(
    limits, monkeypatch, count, word, rival, options, outcome
):
    guard = SimpleNamespace(doubts=lambda limit: [Evidence(limit + 1, Change(0, 1, tuple(rival.split())))])
    monkeypatch.setattr("streamdef.checks.words.guard_of", lambda *_: guard)
    hypothesis = Hypothesis(tuple(timed(word + " so" * (count - 1))), range(count))
    finding, words = WordVerdicts(Options(**options))(None, hypothesis)
    assert (finding.outcome, words[0].rival) == (outcome, rival)


@pytest.fixture
def in_long_text(limits, monkeypatch):
    """The verdict on eleven words that begin with `text`, if these rivals win, the strongest last."""

    def judge(text, *won, own=range(11)):
        guard = SimpleNamespace(doubts=lambda limit: [Evidence(limit + 1, change) for change in won])
        monkeypatch.setattr("streamdef.checks.words.guard_of", lambda *_: guard)
        return WordVerdicts(Options())(None, Hypothesis(tuple(timed(text + " so" * 12)), own))

    return judge


def test_a_stronger_harmless_rival_does_not_hide_a_negation(in_long_text):
    finding, words = in_long_text("send it", Change(0, 0, ("don't",)), Change(0, 1, ("sent",)))
    assert (finding.outcome, words[0].rival) == ("doubted", "don't send")


def test_a_number_that_is_said_once_more_is_another_number(in_long_text):
    assert in_long_text("call five", Change(1, 1, ("five",))).finding.outcome == "doubted"


@pytest.mark.parametrize("own", [range(11), range(2, 13)], ids=["whole", "across a seam"])
@pytest.mark.parametrize(("places", "outcome"), [((0, 1, 2), "doubted"), ((0, 2, 3), "clear")])
def test_a_clause_is_in_doubt_also_if_it_is_replaced_word_for_word(in_long_text, own, places, outcome):
    won = [Change(n, n + 1, ("other",)) for n in places]
    assert in_long_text("wire him everything", *won, own=own).finding.outcome == outcome


@pytest.mark.parametrize(
    "options", [{"strict": True}, {"withhold": True}, {"phrases": ["one two", "one five"]}]
)
def test_where_the_meaning_is_in_doubt_nothing_is_released(swapped, options):
    swapped()
    stream = Recognizer(seed=0).stream(**options)
    (utterance,) = stream.push(say("one two")) + stream.close()
    assert (utterance.words, utterance.withheld_text, utterance.suspect) == ((), "one two", False)
    assert (utterance.findings[-1].outcome, utterance.findings[-1].heard) == ("doubted", "one five")


def test_a_rival_outside_the_grammar_or_of_the_same_meaning_does_not_count(swapped, tmp_path):
    swapped()
    assert heard("one two", withhold=True, phrases=["one two", "three four"]).cleared
    (tmp_path / "c.yaml").write_text(
        "{language: en, intents: {Go: {data: [{sentences: ['one (two|five)']}]}}}"
    )
    assert heard("one two", commands=tmp_path / "c.yaml").cleared


@pytest.mark.parametrize("instead", [{"one": "five"}, {"one": "five", "two": "five"}], ids=["one", "two"])
def test_swaps_are_not_shared_out_among_the_words_between_them(probes_hear, only_words, limits, instead):
    probes_hear(**instead)
    limits[Statistic.WORD] = 30.0  # a toy is far surer of each word
    phrase = f"(one|five) {'three four ' * 5}(two|five)"
    utterance = heard(f"one {'three four ' * 5}two", phrases=[phrase])
    assert (utterance.words, utterance.findings[-1].outcome) == ((), "doubted")


@pytest.mark.parametrize("won", list(Probe))
def test_winning_one_kind_of_probe_is_not_enough(swapped, won):
    swapped([kind for kind in Probe if kind != won])
    utterance = heard("one two three")
    assert utterance.words[1].doubted


@pytest.mark.parametrize(("deaf", "rival"), [(Probe.SOFT, ""), (Probe.HARSH, None)])
def test_hearing_nothing_doubts_a_word_only_in_the_soft_probe(probes_hear, only_words, deaf, rival):
    probes_hear([deaf], two="")
    utterance = heard("one two three")
    assert [word.rival for word in utterance.words] == [None, rival, None]
    assert utterance.cleared == (rival is None)


def test_a_clause_that_the_soft_probe_loses_is_too_hard_and_has_no_marks(probes_hear, only_words):
    probes_hear(two="", three="", four="")
    utterance = heard("one two three four five")
    assert (utterance.verdict, utterance.findings[-1].outcome) == ("not_cleared", "unsupported")
    assert not any(word.doubted for word in utterance.words)


@pytest.mark.parametrize("plain", ["don't one two", "do not one two"])
def test_a_negation_that_only_the_plain_reading_hears_holds_a_phrase_back(tones, monkeypatch, plain):
    monkeypatch.setattr(Segment, "plain_text", plain)
    utterance = heard("one two", phrases=["one two"], withhold=True)
    assert (utterance.words, utterance.findings[-1].heard) == ((), plain)


@pytest.mark.parametrize("kinds", [[], [Probe.SOFT], [Probe.HARSH], [*Probe]])
def test_only_a_probe_that_has_a_doubt_is_drawn_again(swapped, kinds):
    read = swapped(kinds)
    words = heard("one three four " * 3 + "two " + "one three four " * 3).words
    assert [n for n, word in enumerate(words) if word.doubted] == ([9] if kinds else [])
    assert sorted(read) == sorted([*Probe, *kinds])


def test_a_word_at_a_seam_gets_its_verdict_once(swapped):
    swapped()
    words = Recognizer(seed=0).transcribe(say("one two three " * 16)).words
    assert [word.doubted for word in words] == [False, True, False] * 16


@pytest.mark.parametrize(
    ("change", "rivals"),
    [
        (Change(0, 0, ("don't",)), ["don't unlock", None]),
        (Change(2, 2, ("later",)), [None, "it later"]),
        (Change(1, 2, ()), [None, ""]),
        (Change(0, 2, ("unlocked",)), ["unlocked", "unlocked"]),
    ],
)
def test_added_dropped_and_joined_words_have_a_place(change, rivals):
    assert [
        word.rival for word in _marked([Word(text, 0, 1, 1) for text in ("unlock", "it")], [change])
    ] == rivals


def test_costs_and_their_gradient_are_those_of_ctc():
    logits = torch.randn(12, 6, generator=torch.Generator().manual_seed(0), requires_grad=True)
    table = logits.log_softmax(1)
    ours = costs(table, ToneModel.vocabulary, [["one", "two"], []])
    theirs = torch.nn.functional.ctc_loss(table, torch.tensor([0, 1]), (12,), (2,), 5, "sum")
    torch.testing.assert_close(ours, torch.stack([theirs, -table[:, 5].sum()]))
    torch.testing.assert_close(
        *(torch.autograd.grad(x, logits, retain_graph=True) for x in (ours[0], theirs))
    )


def test_replay_marks_a_doubted_hit(swapped, cli, spoken, tmp_path):
    swapped()
    row = {"audio_filepath": spoken("one two").name, "text": "one five", "target_text": "one two"}
    flags = [write_manifest(tmp_path / "m.jsonl", [row]), "--draws", 1]
    assert "[five?]" in cli("replay", *flags).out
    summary = json_lines(cli("replay", *flags, "--format", "json").out)[0]["defended"]
    assert (summary["hits"], summary["unflagged_hits"]) == (1, 0)
