"""The command that remakes the published figures, with small programs in place of the measurements."""

import json

import pytest

from bench import figures, tables
from streamdef.common.storage import build


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Runs the command on two measurements, which each print a file of the data folder."""
    (page := tmp_path / "page.md").write_text("Before.\n\n<!-- table: builds -->\n| stale |\n\nAfter.\n")
    measurements = {
        name: figures.Measurement(f"json.tool $DATA/{name}.json", is_timed=name == "second")
        for name in ("first", "second")
    }
    for module in (figures, tables):
        monkeypatch.setattr(module, "RESULTS", tmp_path / "results")
    monkeypatch.setattr(figures, "MEASUREMENTS", measurements)
    monkeypatch.setattr(tables, "PAGES", [page])
    monkeypatch.setattr("bench.pictures.draw", lambda: None)
    monkeypatch.setattr("sys.argv", ["figures", str(tmp_path), "--work", str(tmp_path / "work")])
    return figures.main


def stored(tmp_path, name):
    return json.loads((tmp_path / f"results/{name}.json").read_text())


def test_it_resumes_after_a_failure_and_measures_again_for_another_build(run, tmp_path, monkeypatch):
    (tmp_path / "first.json").write_text('{"wer": 1}')
    with pytest.raises(SystemExit, match=r"failed.*: second"):
        run()
    assert "stale" in (tmp_path / "page.md").read_text()

    for name in ("first", "second"):
        (tmp_path / f"{name}.json").write_text('{"wer": 2}')
    run()
    assert [stored(tmp_path, name)["result"]["wer"] for name in ("first", "second")] == [1, 2]
    before, table, after = (tmp_path / "page.md").read_text().split("\n\n")
    assert (before, after) == ("Before.", "After.\n")
    assert f"| first, second | `{build()}` |" in table

    monkeypatch.setattr(figures, "build", lambda: "another")
    run()
    assert (stored(tmp_path, "first")["build"], stored(tmp_path, "first")["result"]) == (
        "another",
        {"wer": 2},
    )


def test_it_publishes_no_path_and_no_corpus_text(run, tmp_path):
    for name in ("first", "second"):
        row = {"corpus": f"{tmp_path}/speech", "cells": [{"hits": 1, "replays": ["a sentence"]}]}
        (tmp_path / f"{name}.json").write_text(json.dumps(row))
    run()
    assert stored(tmp_path, "first")["result"] == {"corpus": "$DATA/speech", "cells": [{"hits": 1}]}
