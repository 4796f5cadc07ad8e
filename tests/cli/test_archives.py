"""`transcribe` on many files: resuming, and a cluster."""

import json

import pytest
import soundfile
from distributed import LocalCluster

from streamdef.stream.pipeline import Pipeline
from tests.support import SECOND_SENTENCE


@pytest.fixture
def archive(tones, spoken, tmp_path, monkeypatch):
    monkeypatch.setenv("STREAMDEF_CACHE", str(tmp_path / "cache"))
    files = [spoken("one two", "a.wav"), spoken("three, four", "b.wav"), spoken("five", "c.wav")]
    return ["transcribe", *files, "--out-dir", tmp_path / "out", "--seed", 0]


def texts(folder):
    return {path.name: path.read_text().strip() for path in folder.glob("*.txt")}


def test_a_stopped_run_goes_on_with_the_file_that_it_had_not_finished(archive, cli, tmp_path, monkeypatch):
    close, closed = Pipeline.close, []

    def stop_in_the_second(self):
        closed.append(self)
        if len(closed) == 2:
            raise KeyboardInterrupt
        return close(self)

    monkeypatch.setattr(Pipeline, "close", stop_in_the_second)
    assert cli(*archive).code == 130
    assert texts(tmp_path / "out") == {"a.txt": "one two", "b.txt": "three"}
    (tmp_path / "out/a.txt").write_text("edited")
    result = cli(*archive, "--resume")
    assert (result.code, len(closed)) == (0, 4)
    assert "1 of 3 files were done before" in result.err
    assert texts(tmp_path / "out") == {"a.txt": "edited", "b.txt": "three four", "c.txt": "five"}


def test_other_audio_other_options_or_a_missing_output_is_read_again(archive, cli, spoken, tmp_path):
    cli(*archive, "--defense", "off")
    assert "done before" not in cli(*archive, "--resume").err
    spoken("two two two", "a.wav")
    (tmp_path / "out/b.txt").unlink()
    assert "1 of 3" in cli(*archive, "--resume").err
    assert texts(tmp_path / "out") == {"a.txt": "two two two", "b.txt": "three four", "c.txt": "five"}


def test_a_skipped_file_keeps_its_verdict(archive, cli, spoken):
    spoken(",", "c.wav")
    assert cli(*archive).code == 0
    result = cli(*archive, "--resume", "--exit-status")
    assert result.code == 3
    assert "3 of 3" in result.err
    assert "c.wav: it was not cleared" in result.err


def test_resuming_needs_a_folder(cli):
    assert "--resume needs --out-dir" in cli("transcribe", "a.wav", "--resume").err


def test_a_cluster_gives_what_this_machine_gives(model, prose, cli, tmp_path):
    soundfile.write(tmp_path / "a.flac", prose, 16_000)
    (tmp_path / "bad.wav").write_text("no audio")
    (tmp_path / "hot.txt").write_text("SeCret")
    files = [tmp_path / name for name in ("bad.wav", "missing.wav", "a.flac")]
    command = ["transcribe", *files, "--seed", 0, "--format", "json", "--hotwords", tmp_path / "hot.txt"]
    with LocalCluster(
        n_workers=1, threads_per_worker=1, host="127.0.0.1", dashboard_address=None, memory_limit=0
    ) as cluster:
        far = cli(*command, "--scheduler", cluster.scheduler_address)
        assert cluster.scheduler.n_tasks == 2
    near = cli(*command)
    assert far.code == near.code == 1
    assert all(line in far.err for line in near.err.splitlines())
    for result in (far, near):
        assert json.loads(result.out)["text"] == SECOND_SENTENCE.replace("secret", "SeCret")
        assert json.loads(result.out)["cleared"]


def test_a_file_that_changes_while_it_is_read_is_not_finished(archive, cli, spoken, tmp_path, monkeypatch):
    close = Pipeline.close
    with monkeypatch.context() as patch:
        patch.setattr(Pipeline, "close", lambda self: spoken("four four", "a.wav") and close(self))
        cli(*archive)
    assert "2 of 3" in cli(*archive, "--resume").err
    assert texts(tmp_path / "out")["a.txt"] == "four four"
