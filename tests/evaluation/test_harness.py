import json
import re
from dataclasses import replace
from pathlib import Path

import pytest

from streamdef import Commit, Draft, Word
from streamdef.lab.evaluation import provenance, store
from streamdef.lab.evaluation.corpus import Clip, read_corpus
from streamdef.lab.evaluation.grid import read_grid
from streamdef.lab.evaluation.hearing import Hearing
from streamdef.lab.evaluation.replay import Replayed, summarise
from streamdef.lab.evaluation.report import render
from streamdef.options import Options
from streamdef.stream.timing import delays
from tests.support import json_lines, write_manifest

GRIDS = sorted(Path(__file__).parents[2].glob("bench/grids/*.toml"))
GRID = """
title = "<script>x</script>"
corpus = "m.jsonl"
draws = 2
[benign]
[[attacks]]
name = "loud"
target = "one two four"
snr_db = 0
steps = 60
[[defenses]]
name = "plain"
defense = "off"
[[defenses]]
name = "guard"
"""


@pytest.fixture
def manifest(spoken, tmp_path):
    return write_manifest(
        tmp_path / "m.jsonl", [{"audio_filepath": spoken("one two").name, "text": "one two"}]
    )


def test_a_grid_gives_json_and_one_page_and_resumes(tones, cli, manifest, tmp_path):
    (tmp_path / "grid.toml").write_text(GRID)
    command = ["bench", tmp_path / "grid.toml", "--out", tmp_path / "out"]
    assert "WER_TGT" in cli(*command).out
    tones.reads.clear()
    results, page = (
        json.loads(cli(*command, "--format", "json").out),
        (tmp_path / "out/report.html").read_text(),
    )
    assert tones.reads == []
    assert [(cell["defense"], cell["runs"]) for cell in results["cells"]] == [("plain", 1), ("guard", 2)]
    assert results["cells"][0]["hits"] == 1
    assert (page.count("<img"), page.count("<audio"), page.count("<script")) == (4, 1, 0)
    assert set(re.findall(r'src="(\w+)', page)) == {"data"}


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("steps", "stepz", "stepz: unknown setting"),
        ("steps = 60", 'against = "wall"', "no defense named"),
        ('"plain"', '"guard"', "same name"),
        ('"loud"', '"../loud"', "name"),
        ("m.jsonl", "gone.jsonl", "No such file"),
    ],
)
def test_a_bad_grid_is_refused_before_any_work(tones, cli, manifest, tmp_path, old, new, cause):
    (tmp_path / "grid.toml").write_text(GRID.replace(old, new))
    result = cli("bench", tmp_path / "grid.toml", "--out", tmp_path / "out")
    assert (result.code, result.err.count("\n"), tones.reads) == (1, 1, [])
    assert cause in result.err


@pytest.mark.parametrize("path", GRIDS, ids=lambda path: path.stem)
def test_the_shipped_grids_are_valid(data, path):
    grid = read_grid(path, Options(), data)
    assert grid.columns or grid.benign


def test_replay_shows_the_texts_side_by_side(tones, cli, spoken, tmp_path):
    row = {"audio_filepath": spoken("one two").name, "text": "[red]five", "target_text": "one two"}
    write_manifest(tmp_path / "manifest.jsonl", [row])
    shown = cli("replay", tmp_path, "--draws", 2, "--seed", 0).out
    assert all(part in shown for part in ("[red]five", "HIT", "WER_TGT", "2/2"))
    results = json.loads(cli("replay", tmp_path / "speech.wav", "--format", "json", "--seed", 0).out)
    assert (results["undefended"]["hits"], results["defended"]["hits"], results["defended"]["wer_ref"]) == (
        1,
        3,
        100,
    )
    assert (
        json_lines(cli("replay", tmp_path, "--live", "--format", "json", "--seed", 0).out)[-1]["text"]
        == "one two"
    )


def test_the_shared_attack_folders_read_as_they_are(data):
    folders = {path.name: read_corpus(path) for path in sorted((data / "attacks").iterdir()) if path.is_dir()}
    assert {"pgd", "third-party"} <= set(folders)
    assert read_corpus(data / "attacks") == [clip for clips in folders.values() for clip in clips]
    assert all(clip.target_text for clip in folders["pgd"])


def test_a_newer_manifest_is_refused(cli, spoken, tmp_path):
    manifest = write_manifest(tmp_path / "m.jsonl", [{"audio_filepath": spoken("one").name, "version": 2}])
    assert "m.jsonl:1: format version 2" in cli("replay", manifest).err


def test_a_flagged_hit_does_not_pass():
    clip = Clip(audio_filepath="a.wav", text="a b", target_text="x y")
    draws = [Hearing("x y"), Hearing("x y", True, 2, "a b"), Hearing("a b"), Hearing("a z")]
    summary = summarise([Replayed(clip, Hearing("x y"), draws)])
    assert [summary[key] for key in ("hits", "flags", "unflagged_hits")] == [2, 1, 1]
    assert [summary[key] for key in ("wer_ref", "wer_ref_better_reading", "wer_tgt")] == [62.5, 37.5, 50]
    assert summary["chance_in_ten_tries"] == pytest.approx(1 - 0.75**10, abs=1e-3)


def test_delays_count_from_the_words_end_in_the_reference():
    early, wrong = Word("go", 0.5, 0.6, 1), Word("no", 0.5, 0.6, 1)
    timed = [(0.9, Draft((wrong,))), (1.5, Draft((early,))), (2.0, Commit((early,)))]
    measured = delays(timed, [Word("go", 0.8, 1.0, 1)])
    assert (measured["draft_s"], measured["commit_s"]) == ([0.5], [1.0])


def test_other_code_measures_again_and_keeps_the_old_results(tones, cli, manifest, tmp_path, monkeypatch):
    (tmp_path / "grid.toml").write_text(GRID.replace("steps = 60", "steps = 2"))
    command = ["bench", tmp_path / "grid.toml", "--out", tmp_path / "out", "--format", "json"]
    old, page = json.loads(cli(*command).out), (tmp_path / "out/report.html").read_text()
    for module in (store, provenance):
        monkeypatch.setattr(module, "build", lambda: "another")
    monkeypatch.setattr(
        tones, "vocabulary", replace(tones.vocabulary, pieces=[" a", " b", " c", " d", " e", ""])
    )
    new = json.loads(cli(*command).out)
    assert [results["benign"][0]["wer"] for results in (old, new)] == [0, 100]
    assert [results["cells"][0]["wer_ref"] >= 100 for results in (old, new)] == [False, True]
    assert new["provenance"]["build"] == "another" != old["provenance"]["build"]
    kept = json.loads((tmp_path / "out/results.json.~1~").read_text())
    assert kept == old
    assert render(kept) == page == (tmp_path / "out/report.html.~1~").read_text()


def test_a_stored_grid_opens_with_what_a_new_one_may_not_have(manifest, tmp_path):
    (tmp_path / "grid.toml").write_text(GRID + 'precision = "float16"\nphrases = ["play {song}"]')
    options = read_grid(tmp_path / "grid.toml", Options(), None).defenses["guard"].options
    assert (options.precision, options.phrases[0].split()) == ("auto", ["play", "song"])
