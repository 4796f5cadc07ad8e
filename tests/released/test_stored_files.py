"""One file of each format, as commit 2db7c56 stored it. Never write them again: users cannot."""

import json
import shutil
from pathlib import Path

import pytest

from tests.support import json_lines

SAMPLE = Path(__file__).parents[2] / "streamdef/data/sample.flac"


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


def test_a_config(model, cli):
    (row,) = json_lines(cli("transcribe", SAMPLE, "--config", "config.toml", "--format", "json").out)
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


def test_a_grid_resumes_to_its_results(model, cli):
    stored = json.loads(Path("run/results.json").read_text())
    del stored["machine"]
    result = cli("bench", "grid.toml", "--out", "run", "--format", "json")
    assert holds(json.loads(result.out), stored)
    assert "A released grid" in Path("run/report.html").read_text()


@pytest.mark.parametrize("system", ["vts", "svm", "augmented"])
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
