import json
import os
import subprocess
from itertools import groupby, product
from pathlib import Path

import numpy as np
import pytest
import soundfile
import torch

import streamdef
from streamdef.audio.noise import add_noise
from streamdef.decoding import graph
from streamdef.decoding.ctc import CtcReading
from streamdef.decoding.grammar import digit_strings, phrases
from streamdef.decoding.sounds import sound_of
from streamdef.options import load_options
from streamdef.settings import Decoder
from tests.support import SECOND_SENTENCE, THIRD_SENTENCE, ToneModel, json_lines, say

K2_PYTHON = os.environ.get("STREAMDEF_K2_PYTHON")
IN_K2 = """
import json, sys, numpy, k2_search
for arcs, finals, tokens, table in json.load(sys.stdin):
    print(k2_search.best_path(arcs, finals, tokens, numpy.array(table, "float32")))
"""


@pytest.mark.parametrize("seed", range(5))
def test_the_search_finds_the_best_of_all_paths_in_the_grammar(seed):
    lines, vocabulary = ("one one", "one two", "three", "two one two"), ToneModel.vocabulary
    table = np.log(np.random.default_rng(seed).dirichlet(np.ones(6), 5)).astype(np.float32)
    best = {}
    for path in product(range(6), repeat=5):
        if (text := "".join(vocabulary.pieces[token] for token, _ in groupby(path)).strip()) in lines:
            best[text] = max(best.get(text, -np.inf), table[range(5), path].sum())
    match = CtcReading(table, vocabulary, float).match(phrases(lines))
    assert " ".join(word.text for word in match.words) == max(best, key=best.get)
    assert match.regret == pytest.approx(table.max(1).sum() - max(best.values()), abs=1e-4)


@pytest.mark.skipif(not K2_PYTHON, reason="`make test-k2` runs this")
def test_k2_and_kaldi_give_the_same_best_path(model, sentence, prose):
    rng = np.random.default_rng(0)
    noisy = add_noise(sentence, rng.standard_normal(len(sentence)), 0, rng)
    tables = [model.read(torch.from_numpy(x)).numpy() for x in (sentence, noisy, prose, sentence[:4000])]
    grammars = [
        digit_strings(),
        digit_strings(7),
        digit_strings(6, True),
        phrases((THIRD_SENTENCE, "call 9 1 1")),
    ]
    cases = list(product([graph.Graph.of(grammar, model.vocabulary) for grammar in grammars], tables))
    folder = Path(K2_PYTHON).parents[1]
    result = subprocess.run(
        [K2_PYTHON, "-c", IN_K2],
        input=json.dumps([(g.arcs, g.finals, g.tokens, table.tolist()) for g, table in cases]),
        env={"PYTHONPATH": str(Path(graph.__file__).parent), "LD_LIBRARY_PATH": str(folder / "lib")},
        stdout=subprocess.PIPE,
        text=True,
        check=True,
    )
    ours = [g.best_path(table, Decoder.KALDI) for g, table in cases]
    assert sum(map(bool, ours)) == 13  # three grammars need more frames than the last clip has
    for (g, _), one, other in zip(cases, ours, json_lines(result.stdout), strict=True):
        assert [g.tokens[state] for state in one] == [g.tokens[state] for state in other]


def test_a_missing_k2_gets_one_line(tones, cli, spoken):
    result = cli("transcribe", spoken("one"), "--decoder", "k2")
    assert (result.code, result.err.count("\n")) == (1, 1)
    assert "needs a k2" in result.err


@pytest.mark.parametrize("defense", ["off", "guard"])
def test_only_whole_phrases_are_committed(tones, defense):
    stream = streamdef.Recognizer(phrases=["One, two!", "3 4"], defense=defense, seed=0).stream()
    events = stream.push(say("one two, one five, three four, three")) + stream.close()
    assert [event.text for event in events if event.type == "commit"] == ["one two", "three four"]
    utterances = [event for event in events if event.type == "utterance"]
    assert [u.rejected_text for u in utterances] == [None, "one five", None, "three"]
    assert utterances[2].start == pytest.approx(6.25, abs=0.15)
    assert "draft" not in [event.type for event in events]


@pytest.mark.parametrize(
    ("line", "text"),
    [
        (SECOND_SENTENCE, SECOND_SENTENCE),
        (SECOND_SENTENCE.replace("cut", "uncut"), ""),
        (SECOND_SENTENCE.replace("secret ", ""), ""),
    ],
)
def test_real_speech_one_word_off_a_phrase_is_rejected(model, cli, prose, tmp_path, line, text):
    soundfile.write(tmp_path / "a.wav", prose, 16_000)
    (tmp_path / "g.txt").write_text(f"lights on\n{line}\n")
    result = cli(
        "transcribe", tmp_path / "a.wav", "--grammar", tmp_path / "g.txt", "--format", "json", "--seed", 0
    )
    row = json.loads(result.out)
    assert (row["text"], row["rejected_text"]) == (text, None if text else SECOND_SENTENCE)
    assert ("not in the grammar" in result.err) == (not text)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_grammar_as_users_save_it(tmp_path, encoding):
    (tmp_path / "g.txt").write_bytes("# doors\r\n\r\n Open the Café.\r\nroom 20\r\n".encode(encoding))
    grammar = phrases(load_options(grammar=tmp_path / "g.txt").phrases)
    assert all(grammar.accepts(text.split()) for text in ("open the cafe", "room two oh", "room two zero"))
    assert not any(grammar.accepts(text.split()) for text in ("doors", "open the", "room two"))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("\n", "1 to 5000"),
        ("a\n" * 5001, "1 to 5000"),
        ("a\n" + "b" * 201, ":2: a phrase may"),
        ("?!", "cannot be said"),
        ("[please]", "not optional"),
        ("a\nlights on|off", ":2: 'lights on|off' is ambiguous: put the choices in brackets"),
        ("play {song}", "need --commands"),
        ("play *", "as a word"),
        ("go [on", "check its brackets"),
        ("set to 1,5", "write '1,5' in English words"),
        ("book 1/2/24", "write '1/2/24' in English words"),
        ("stop # at once", "a comment on a line of its own"),
        ("(a|b) " * 30, "over 64 wordings"),
    ],
    ids=range(13),
)
def test_a_bad_grammar_gets_one_line(cli, tmp_path, content, cause):
    (tmp_path / "g.txt").write_text(content)
    result = cli("transcribe", "a.wav", "--grammar", tmp_path / "g.txt")
    assert (result.code, result.err.count("\n")) == (1, 1)
    assert cause in result.err


@pytest.mark.parametrize(
    ("line", "said", "not_said"),
    [
        ("2nd floor", "second floor", "two nd floor"),
        ("set to -5", "set to minus five", "set to five"),
        ("set to 2.5", "set to two point five", "set to two five"),
        ("set to -0.5", "set to minus zero point five", "set to minus"),
        ("dose .5", "dose zero point five", "dose five"),
        ("volume 50%", "volume fifty percent", "volume fifteen percent"),
        ("Rock & Roll", "rock and roll", "rock"),
        ("(lock|unlock) the door", "lock the door", "lock unlock the door"),
        ("lights on/off", "lights off", "lights on off"),
        ("play AC/DC", "play ac dc", "play ac"),
        ("[please] dim the light(s)", "dim the light", "dim the light s"),
        ("call (555) 12", "call five five five twelve", "call twelve"),
        ("pay $5", "pay five dollars", "pay dollars five"),
        ("pay $5.50", "pay five dollars and fifty cents", "pay fifty dollars"),
        ("pay 20€", "pay twenty euros", "pay twenty dollars"),
        ("pay -$2 million", "pay minus two million dollars", "pay two million dollars"),
        ("add 12,500", "add twelve thousand five hundred", "add twelve five hundred"),
        ("wake at 7:30", "wake at half past seven", "wake at seven"),
        ("wake at 07:05", "wake at seven oh five", "wake at seven five"),
        ("wake at 7:00", "wake at seven o'clock", "wake at seven zero zero"),
        ("add 3/4", "add three quarters", "add three"),
        ("add 1½", "add one and a half", "add eleven two"),
        ("show 16:9", "show sixteen by nine", "show sixteen"),
        ("test 1,2,3", "test one two three", "test one hundred twenty three"),
        ("room #12", "room number twelve", "room sharp twelve"),
        ("play C#", "play c sharp", "play c"),
        ("heat to 20°C", "heat to twenty degrees celsius", "heat to twenty degrees fahrenheit"),
        ("dial *69", "dial star six nine", "dial six nine"),
        ("1. lights on", "lights on", "one lights on"),
    ],
)
def test_a_phrase_is_heard_as_it_was_meant(line, said, not_said):
    grammar = phrases(load_options(phrases=[line]).phrases)
    assert [grammar.accepts(text.split()) for text in (said, not_said)] == [True, False]


def test_a_sign_that_changes_no_number_may_go_unsaid():
    grammar = phrases(("volume 50%", "call +1 555.123"))
    assert all(
        grammar.accepts(text.split()) for text in ("volume five oh", "call one five five five one two three")
    )


@pytest.mark.parametrize(
    "pair", ["back big", "ted dad", "gate cat", "heat it", "tom dom", "lock like", "on off"]
)
def test_other_words_do_not_sound_the_same(pair):
    assert len({sound_of([word]) for word in pair.split()}) == 2


def test_a_numeral_is_a_number_or_its_digits():
    grammar = phrases(("heating to 21", "call 555-1212"))
    for text in ("heating to twenty one", "heating to two one", "call five five five one two one two"):
        assert grammar.accepts(text.split())
