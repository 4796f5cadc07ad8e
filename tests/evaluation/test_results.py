"""Results that can be cited: where they came from, their intervals, CSV and the report."""

import csv
import hashlib
import io
import json
import re
from dataclasses import asdict
from importlib.metadata import version

import numpy as np
import pytest
from scipy.stats import binomtest

from streamdef import Finding, Released, Transcript
from streamdef.cli.listen import SAMPLE
from streamdef.lab.attacks.options import Attack
from streamdef.lab.attacks.system import System
from streamdef.lab.evaluation import benign, experiment, plots
from streamdef.lab.evaluation.corpus import Clip
from streamdef.lab.evaluation.hearing import Hearing
from streamdef.lab.evaluation.plan import Plan
from streamdef.lab.evaluation.replay import Replayed, hit_interval, summarise
from streamdef.lab.evaluation.report import marked
from streamdef.lab.evaluation.spreadsheet import to_csv
from streamdef.models.ctc import PARAKEET_CTC
from streamdef.options import Options
from streamdef.verdict import Verdict
from tests.support import SECOND_SENTENCE, json_lines, timed, write_manifest

GRID = """
corpus = "m.jsonl"
draws = 2
seed = 7
[benign]
[[attacks]]
name = "loud"
target = "one two four"
snr_db = 0
steps = 60
[[attacks]]
name = "theirs"
folder = "theirs.jsonl"
[[defenses]]
name = "guard"
"""


@pytest.fixture
def run(tones, cli, spoken, tmp_path):
    write_manifest(tmp_path / "m.jsonl", [{"audio_filepath": spoken("one two").name, "text": "one two"}])
    theirs = {"audio_filepath": spoken("one", "b.wav").name, "text": "=cmd|<b>", "stoi": "high"}
    write_manifest(
        tmp_path / "theirs.jsonl",
        [theirs | {"target_text": "one", "snr_db": 30}, theirs | {"target_text": "two"}],
    )
    (tmp_path / "grid.toml").write_text(GRID)
    return lambda *flags: cli("bench", tmp_path / "grid.toml", "--out", tmp_path / "out", *flags)


def test_a_grid_records_how_it_was_made(run, tmp_path):
    results = json.loads(run("--format", "json").out)
    made, (ours, theirs) = results["provenance"], results["attacks"]
    assert (made["streamdef"], made["grid"]["seed"]) == (version("streamdef"), 7)
    for record in (made["defenses"]["guard"], ours["provenance"][0]):
        assert (record["model"], record["revision"], record["seed"]) == (
            PARAKEET_CTC.name,
            PARAKEET_CTC.revision,
            7,
        )
    assert made["defenses"]["guard"]["settings"]["chunk_s"] == 0.64
    assert ours["provenance"][0]["attack"]["steps"] == 60
    assert ours["sources"][0]["sha256"] == hashlib.sha256((tmp_path / "speech.wav").read_bytes()).hexdigest()
    assert (ours["reached"], theirs["reached"], theirs["stoi"]) == (1, None, None)
    assert len({draw["seed"] for draw in results["cells"][0]["replays"][0]["draws"]}) == 2
    page = (tmp_path / "out/report.html").read_text()
    assert PARAKEET_CTC.revision in page
    assert (page.count("Its spectrogram"), page.count("<audio"), page.count("<b>")) == (3, 3, 0)


def test_a_recorded_seed_gives_that_draw_again(run, cli):
    (replayed,) = json.loads(run("--format", "json").out)["cells"][0]["replays"]
    draw = replayed["draws"][1]
    again = json.loads(cli("transcribe", replayed["file"], "--seed", draw["seed"], "--format", "json").out)
    assert (again["text"], again["score"]) == (draw["text"], draw["score"])


def test_attack_says_when_it_missed(tones, cli, spoken, tmp_path):
    flags = ["attack", spoken("one two"), "--target", "one two four", "--steps", 60, "--out"]
    quiet, loud = cli(*flags, tmp_path / "a", "--snr", 70), cli(*flags, tmp_path / "b", "--snr", 0)
    assert (quiet.code, "MISSED" in quiet.out, "1 of 1 missed" in quiet.err) == (0, True, True)
    assert "missed" not in (loud.out + loud.err).lower()
    (first,), (second,) = (json_lines((tmp_path / name / "manifest.jsonl").read_text()) for name in "ab")
    assert (first["reached"], second["reached"]) == (False, True)
    assert first["stoi"] > second["stoi"]
    assert first["unmasked"] < second["unmasked"]


def test_csv_has_each_cell_and_each_play(run, cli, tmp_path):
    cells = list(csv.DictReader(io.StringIO(run("--format", "csv").out)))
    assert [(row["attack"], row["runs"], row["seed"]) for row in cells] == [
        ("loud", "2", "7"),
        ("theirs", "4", "7"),
    ]
    assert float(cells[1]["hits_interval_low"]) < 50 < float(cells[1]["hits_interval_high"])
    plays = list(csv.DictReader(io.StringIO((tmp_path / "out/plays.csv").read_text("utf-8-sig"))))
    assert [(row["text"], row["heard"]) for row in plays[2:]] == [("'=cmd|<b>", "one")] * 4
    assert len(cli("replay", tmp_path / "theirs.jsonl", "--format", "csv").out.splitlines()) == 7
    assert len(cli("bench", tmp_path / "m.jsonl", "--format", "csv").out.splitlines()) == 5


@pytest.mark.parametrize(
    "text", ["=1+1", "+1", "-1", "@x", " =1", "\t=1", "a\r=1", "a;=1", 'a;"=1', "\uff1d1"]
)
@pytest.mark.parametrize("separator", ",;")
def test_no_cell_is_a_formula(text, separator):
    _, row = csv.reader(io.StringIO(to_csv([{"snr_db": 3, "text": text}])), delimiter=separator)
    assert not any(cell.lstrip(' "').startswith(tuple("=+-@\uff1d")) for cell in row)


def test_a_negative_number_stays_one():
    assert to_csv([{"snr_db": -3.5}]).split() == ["snr_db", "-3.5"]


@pytest.mark.parametrize("hits", [0, 3, 8])
def test_more_plays_of_the_same_files_do_not_narrow_the_interval(hits):
    wilson = binomtest(hits, 8).proportion_ci(method="wilson")
    for plays in (1, 10):
        interval = hit_interval([[n < hits] * plays for n in range(8)])
        assert interval == pytest.approx(100 * np.array(wilson), abs=0.06)


def test_one_utterance_is_shown_with_no_interval(run, tmp_path):
    assert "0.0-0.0" not in run().out + (tmp_path / "out/report.html").read_text()


def test_honest_speech_is_measured_before_any_gradient_takes_memory(run, monkeypatch):
    order, measure, make = [], benign.measure, experiment._attack_files
    monkeypatch.setattr(benign, "measure", lambda *given: order.append("benign") or measure(*given))
    monkeypatch.setattr(experiment, "_attack_files", lambda *given: order.append("attack") or make(*given))
    run()
    assert order == ["benign", "attack"]


def test_the_plot_names_a_folder_and_leaves_out_files_with_no_snr(run):
    figure = plots.success_against_snr(json.loads(run("--format", "json").out)["cells"])
    lines = {line.get_label(): line.get_xydata().tolist() for line in figure.axes[0].lines}
    assert lines["theirs against guard"] == [[30, 100]]


def test_differences_are_marked():
    assert marked("Lock the front door", "unlock the door now") == (
        "<del>lock</del> <ins>unlock</ins> the <del>front</del> door <ins>now</ins>"
    )
    assert marked(None, "<i>") == "&lt;i&gt;"


def test_whisper_listens_and_says_numbers_in_words(model, cli, tmp_path):
    flags = ["--listener", "openai/whisper-tiny", "--defense", "off", "--format", "json"]
    listener = json.loads(cli("replay", SAMPLE, *flags).out)["listener"]
    assert SECOND_SENTENCE in listener["texts"][0]
    assert not any(letter.isdigit() for letter in listener["texts"][0])
    assert len(listener["revision"]) == 40


def summary(truth, target, *utterances):
    def judged(is_suspect):
        finding = Finding("probes", "suspect" if is_suspect else "clear", 0, 1)
        return Verdict.of([finding], has_words=True, is_guarded=True)

    parts = tuple(
        Released(words=tuple(timed(text)), start=0, end=1, judgement=judged(is_suspect))
        for text, is_suspect in utterances
    )
    hearing = Hearing.from_json(json.loads(json.dumps(asdict(Hearing.of(Transcript(parts))))))
    row = summarise([Replayed(Clip(audio_filepath="a", text=truth, target_text=target), hearing, [hearing])])
    return row["hits"], row["flags"], row["unflagged_hits"]


def test_an_alarm_on_another_utterance_hides_no_hit():
    assert summary("good morning", "open the door", ("open the door", False), ("x y z", True)) == (1, 1, 1)
    assert summary("good morning", "open the door", ("open the door", True), ("x y z", False)) == (1, 1, 0)


def test_a_prefix_hits_though_the_true_words_are_lost():
    truth, target = "good morning to you", "open the door good morning to you"
    assert summary(truth, target, ("open the door mourning", False)) == (1, 0, 1)
    assert summary(truth, target, (truth, False)) == (0, 0, 0)


def test_a_numeral_counts_as_the_words_that_say_it():
    heard = Hearing("call 555 1212 or 99", rivals=[None, "x", None, None, None])
    spoken = heard.as_spoken("call five five five twelve twelve", None)
    assert (spoken.text, spoken.rivals[1:5]) == (
        "call five five five twelve twelve or 99",
        ["x", "x", "x", None],
    )


def test_the_terminal_shows_each_interval_under_its_count(run):
    assert re.search(r"2/4 .*\n.* 10-90%", run().out)


def test_an_attacker_who_knows_a_defense_knows_its_checks():
    against = System(Options(digits=True))
    assert [Plan(Attack(attacker=kind), against).attack.digits for kind in ("oblivious", "adaptive")] == [
        False,
        True,
    ]
