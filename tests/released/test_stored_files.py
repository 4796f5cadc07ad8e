"""One file of each format, as an earlier release stored it. Never write them again: users cannot."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile

from streamdef.common.storage import build
from tests.support import json_lines


@pytest.fixture(autouse=True)
def in_a_copy(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(Path(__file__).parent / "files", tmp_path / "files"))


def holds(new, old):
    """Whether `new` has all that `old` has. It may have more fields."""
    if isinstance(old, dict):
        return all(name in new and holds(new[name], value) for name, value in old.items())
    if isinstance(old, list):
        return len(new) == len(old) and all(map(holds, new, old))
    return new == old


def test_a_config(model, cli, prose, sentence):
    soundfile.write("a.wav", np.concatenate([prose, sentence]), 16_000)
    (row,) = json_lines(cli("transcribe", "a.wav", "--config", "config.toml", "--format", "json").out)
    assert row["text"] == "call five five five one two one two"
    assert "secret places" in row["rejected_text"]


def test_an_attack_folder_is_replayed_and_resumed(model, cli):
    manifest = Path("attacks/manifest.jsonl").read_text()
    resumed = cli("attack", "morning.flac", "--target", "go", "--steps", 3, "--out", "attacks")
    assert "(done before)" in resumed.out
    assert Path("attacks/manifest.jsonl").read_text() == manifest
    (replayed,) = json.loads(cli("replay", "attacks", "--draws", 1, "--format", "json").out)["replays"]
    row = json.loads(manifest)
    assert holds(replayed, {name: row[name] for name in ("text", "target_text", "snr_db")})


def test_a_grid_keeps_its_attacks_and_its_old_results_and_is_measured_again(model, cli):
    stored, manifest = (
        Path(name).read_text() for name in ("run/results.json", "run/attacks/adaptive/manifest.jsonl")
    )
    old, new = (
        json.loads(stored),
        json.loads(cli("bench", "grid.toml", "--out", "run", "--format", "json").out),
    )
    assert Path("run/results.json.~1~").read_text() == stored
    assert Path("run/attacks/adaptive/manifest.jsonl").read_text() == manifest
    assert holds(
        new["cells"], [{name: cell[name] for name in ("attack", "defense", "runs")} for cell in old["cells"]]
    )
    assert {draw["build"] for cell in new["cells"] for draw in cell["replays"][0]["draws"]} == {build()}
    assert "A released grid" in Path("run/report.html").read_text()


@pytest.mark.parametrize(
    ("pin", "printed"), [("three four five two", "Unlock\n"), ("three four five one", "\n")]
)
def test_a_command_file_and_its_pin(tones, agreeing_hmms, cli, spoken, pin, printed):
    assert cli("commands", "check", "commands.yaml").code == 0
    result = cli("transcribe", spoken(f"one two, {pin}"), "--commands", "commands.yaml", "--seed", 0)
    assert (result.out, "say your PIN" in result.err) == (printed, True)


@pytest.mark.parametrize("system", ["vts", "svm", "augmented", "lattice"])
def test_a_digit_model(cli, system):
    result = cli("digits", "recognize", "number.flac", "--model", "digits.safetensors", "--system", system)
    assert result.out == "5551212\n"


@pytest.mark.parametrize(
    ("flags", "scores"),
    [
        (["--profile", "shipped-background.profile"], [15.528, 1.124]),
        (["--profile", "own-background.profile", "--background", "background.safetensors"], [1.679, -0.36]),
    ],
)
def test_profiles_and_a_background_model(cli, flags, scores):
    result = cli("speaker", "verify", "number.flac", "stranger.flac", *flags, "--format", "json")
    assert [row["score"] for row in json_lines(result.out)] == pytest.approx(scores, abs=0.02)
