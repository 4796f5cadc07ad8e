"""`transcribe` on many files: resuming, and a cluster."""

import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile
from distributed import LocalCluster

from streamdef import Speaker
from streamdef.cli.listen import SAMPLE
from streamdef.digits.model import SHIPPED
from streamdef.stream.pipeline import Pipeline
from tests.support import SECOND_SENTENCE, THIRD_SENTENCE, say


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


@pytest.fixture(params=["folders", "channels"])
def namesakes(request, archive, spoken, tmp_path):
    """The arguments for two recordings that share their name, their size and their time."""
    if request.param == "channels":
        soundfile.write(path := tmp_path / "call.wav", np.stack([say("one"), say("two")], 1), 16_000)
        return [[path, "--channel", n] for n in (1, 2)]
    for word in ("one", "two"):
        (tmp_path / word).mkdir()
        os.utime(spoken(word, f"{word}/call.wav"), (0, 0))
    return [[tmp_path / word / "call.wav"] for word in ("one", "two")]


def test_other_audio_of_the_same_name_gets_an_output_of_its_own(namesakes, cli, tmp_path):
    flags = ["--out-dir", out := tmp_path / "out", "--seed", 0]
    for arguments in namesakes:
        assert "done before" not in cli("transcribe", *arguments, *flags, "--resume").err
    for arguments in reversed(namesakes):
        assert "1 of 1 files were done before" in cli("transcribe", *arguments, *flags, "--resume").err
    assert len(list(out.iterdir())) == 2
    assert cli("transcribe", *namesakes[1], *flags).code == 0
    assert texts(out) == {"call.txt": "one", "call-2.txt": "two"}
    assert [path.name for path in out.glob("*~")] == ["call-2.txt.~1~"]


@pytest.mark.parametrize("has_cache", [True, False])
@pytest.mark.parametrize("namesakes", ["folders"], indirect=True)
def test_so_it_does_in_one_run(namesakes, cli, tmp_path, has_cache):
    if not has_cache:
        (tmp_path / "cache").touch()
    (first,), (second,) = namesakes
    flags = ["--out-dir", out := tmp_path / "out", "--seed", 0]
    assert cli("transcribe", first, second, *flags).code == 0
    assert (texts(out), len(list(out.iterdir()))) == ({"call.txt": "one", "call-2.txt": "two"}, 2)
    if has_cache:
        assert "2 of 2" in cli("transcribe", second, first, *flags, "--resume").err


def test_resuming_needs_a_folder(cli):
    assert "--resume needs --out-dir" in cli("transcribe", "a.wav", "--resume").err


@pytest.fixture(scope="module")
def cluster(model):
    """Its worker is another process."""
    with LocalCluster(
        n_workers=1, threads_per_worker=1, host="127.0.0.1", dashboard_address=None, memory_limit=0
    ) as cluster:
        yield cluster


def test_a_cluster_gives_what_this_machine_gives(cluster, prose, cli, tmp_path):
    soundfile.write(tmp_path / "a.flac", prose, 16_000)
    (tmp_path / "bad.wav").write_text("no audio")
    (tmp_path / "hot.txt").write_text("SeCret")
    files = [tmp_path / name for name in ("bad.wav", "missing.wav", "a.flac")]
    command = ["transcribe", *files, "--seed", 0, "--format", "json", "--hotwords", tmp_path / "hot.txt"]
    tasks = cluster.scheduler.n_tasks
    far = cli(*command, "--scheduler", cluster.scheduler_address)
    assert cluster.scheduler.n_tasks == tasks + 2
    near = cli(*command)
    assert far.code == near.code == 1
    assert all(line in far.err for line in near.err.splitlines())
    for result in (far, near):
        assert json.loads(result.out)["text"] == SECOND_SENTENCE.replace("secret", "SeCret")
        assert json.loads(result.out)["cleared"]


def test_commands_digits_and_a_speaker_reach_a_worker_without_their_files(
    cluster, sentence, cli, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)  # which is not the worker's folder
    soundfile.write("call.flac", sentence, 16_000)
    soundfile.write("number.flac", sentence[14_400:], 16_000)
    Speaker.enroll(SAMPLE).save("me")
    shutil.copy(SHIPPED, "digits")
    Path("c.yaml").write_text(
        f"language: en\nintents: {{Call: {{data: [{{sentences: [{THIRD_SENTENCE}]}}]}}}}"
    )
    flags = ["--seed", 0, "--format", "json", "--scheduler", cluster.scheduler_address]
    command = json.loads(cli("transcribe", "call.flac", "--commands", "c.yaml", *flags).out)
    assert [intent["name"] for intent in command["intents"]] == ["Call"]
    flags += ["--digits", "--length", 7, "--digit-model", "digits", "--speaker", "me"]
    number = json.loads(cli("transcribe", "number.flac", *flags).out)
    assert (number["digits"], "speaker" in number["checks"]) == ("5551212", True)


def test_a_file_that_changes_while_it_is_read_is_not_finished(archive, cli, spoken, tmp_path, monkeypatch):
    close = Pipeline.close
    with monkeypatch.context() as patch:
        patch.setattr(Pipeline, "close", lambda self: spoken("four four", "a.wav") and close(self))
        cli(*archive)
    assert "2 of 3" in cli(*archive, "--resume").err
    assert texts(tmp_path / "out")["a.txt"] == "four four"
