"""No command destroys a file, and none loses words that it has."""

import json
import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest
import soundfile
import soxr

from streamdef.audio.files import read_audio
from streamdef.audio.saving import to_pcm16
from streamdef.cli.listen import SAMPLE
from streamdef.common.storage import write_keeping_backup
from streamdef.outputs.json import EventWriter
from streamdef.stream.pipeline import Pipeline
from streamdef.ui.status import Tally
from tests.cli import toy
from tests.support import json_lines, say, write_manifest


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def files():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def test_listening_keeps_what_its_files_held(tones, cli, spoken):
    Path("notes.txt").write_text("old notes")
    talk = spoken("five", "talk.wav").read_bytes()
    for word in ("one", "two"):
        result = cli("listen", "--replay", spoken(word), "--output", "notes.txt", "--record", "talk.wav")
    assert [Path(f"notes.txt{end}").read_text() for end in (".~1~", ".~2~", "")] == [
        "old notes",
        "one\n",
        "two\n",
    ]
    assert Path("talk.wav.~1~").read_bytes() == talk
    assert "kept as notes.txt.~2~" in result.err


@pytest.mark.parametrize(
    "flags",
    [["--replay", "gone.wav"], *(["--replay", SAMPLE, "--record", name] for name in ("a.mp3", "no/a.wav"))],
)
def test_a_run_that_cannot_begin_touches_nothing(tones, cli, flags):
    Path("notes.txt").write_text("old notes")
    before = files()
    assert cli("listen", "--output", "notes.txt", *flags).code == 1
    assert files() == before


@pytest.mark.parametrize("old", ["old notes", "old notes\n"])
def test_notes_are_added_to(tones, cli, spoken, old):
    Path("notes.txt").write_text(old)
    cli("listen", "--replay", spoken("one"), "--output", "notes.txt", "--append")
    assert Path("notes.txt").read_text() == "old notes\none\n"
    assert not Path("notes.txt.~1~").exists()
    assert "--append needs" in cli("listen", "--replay", SAMPLE, "--output", "a.srt", "--append").err


@pytest.fixture
def meanwhile(cli, monkeypatch):
    """Run a second command just before the first one ends. The list gets its result."""

    def arrange(*arguments):
        close, results = Pipeline.close, []

        def run_it_and_close(pipeline):
            monkeypatch.setattr(Pipeline, "close", close)
            results.append(cli(*arguments))
            return close(pipeline)

        monkeypatch.setattr(Pipeline, "close", run_it_and_close)
        return results

    return arrange


@pytest.mark.parametrize("flags", [["--output", "notes.txt"], ["--output", "b.txt", "--record", "talk.wav"]])
def test_a_second_listener_into_the_same_file_is_refused(tones, cli, spoken, meanwhile, flags):
    second = meanwhile("listen", "--replay", spoken("five", "b.wav"), *flags)
    own = ["--output", "notes.txt", "--record", "talk.wav", "--seed", 0]
    assert cli("listen", "--replay", spoken("one, two", "a.wav"), *own).code == 0
    assert (second[0].code, "another run is writing to it" in second[0].err) == (1, True)
    assert {path.name for path in files()} == {"a.wav", "b.wav", "notes.txt", "talk.wav"}
    assert Path("notes.txt").read_text() == "one\ntwo\n"


@pytest.mark.parametrize(("name", "text"), [("call.flac", "five"), ("call.wav", "one two")])
def test_a_second_run_into_the_same_folder_gets_another_name(tones, cli, spoken, meanwhile, name, text):
    flags = ["--out-dir", "out", "--defense", "off"]
    second = meanwhile("transcribe", spoken(text, name), *flags)
    assert cli("transcribe", spoken("one two", "call.wav"), *flags).code == second[0].code == 0
    texts = {path.name: path.read_text() for path in Path("out").iterdir()}
    assert texts == {"call.txt": "one two\n", "call-2.txt": f"{text}\n"}


def test_edited_subtitles_are_kept(tones, cli, spoken):
    Path("talk.srt").write_text("edited")
    assert cli("transcribe", spoken("one", "talk.wav"), "--format", "srt", "--out-dir", ".").code == 0
    assert Path("talk.srt.~1~").read_text() == "edited"
    assert "one" in Path("talk.srt").read_text()


def test_a_profile_is_kept(cli):
    Path("me").write_text("an older profile")
    assert cli("speaker", "enroll", SAMPLE, "--out", "me").code == 0
    assert Path("me.~1~").read_text() == "an older profile"


@pytest.mark.parametrize(
    "command",
    [
        "listen --replay a.wav --grammar a.txt --output a.txt",
        "listen --replay a.wav --grammar a.txt --output link.txt",
        "listen --replay a.wav --grammar a.txt --output hard.txt --append",
        "listen --replay a.wav --config c.toml --output ./c.toml",
        "listen --replay a.wav --record a.wav",
        "listen --replay a.wav --record new.wav --output new.wav",
        "transcribe a.wav --grammar a.txt --out-dir .",
        "digits adapt m.jsonl --out m.jsonl",
        "digits train m.jsonl --out a.wav",
        "speaker train m.jsonl --out m.jsonl",
        "speaker enroll --out a.wav b.wav",
    ],
)
def test_an_output_that_is_an_input_is_refused(tones, cli, spoken, command):
    spoken("one", "a.wav"), spoken("one", "b.wav")
    Path("a.txt").write_text("one")
    Path("c.toml").write_text("seed = 1")
    Path("link.txt").symlink_to("a.txt")
    Path("hard.txt").hardlink_to("a.txt")
    write_manifest(Path("m.jsonl"), [{"audio_filepath": "a.wav", "text": "one", "speaker": "a"}])
    before, result = files(), cli(*command.split())
    assert (result.code, result.err.count("\n")) == (1, 1)
    assert "this is also" in result.err or "would replace a recording" in result.err
    assert files() == before


def test_saving_keeps_links_and_permissions_and_makes_no_backup_of_the_same():
    Path("real").write_bytes(b"old")
    Path("real").chmod(0o600)
    Path("link").symlink_to("real")
    for _ in range(2):
        write_keeping_backup(Path("link"), b"new")
    assert files() == {Path("real"): b"new", Path("link"): b"new", Path("link.~1~"): b"old"}
    assert {path.stat().st_mode & 0o777 for path in files()} == {0o600}


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_during_transcribe_saves_the_words_so_far(tones, cli, spoken, monkeypatch, number):
    def add(tally, event):
        if event.type == "utterance":
            signal.raise_signal(number)

    monkeypatch.setattr(Tally, "add", add)
    assert cli("transcribe", spoken("one two, three"), "--out-dir", ".").code != 0
    assert Path("speech.txt").read_text() == "one two\n"


def test_a_terminal_that_closes_under_the_screen_leaves_whole_files(spoken):
    terminal, screen = os.openpty()
    speech = spoken("one two three four five, " * 20)
    flags = ["--replay", speech, "--seed", 0, "--output", "a.json", "--record", "a.wav"]
    command = toy.command("listen", *flags)
    own_terminal = "import os, sys; os.login_tty(1); os.execv(sys.argv[1], sys.argv[1:])"
    command, env = [sys.executable, "-c", own_terminal, *command], os.environ | {"TERM": "xterm"}
    with subprocess.Popen(command, stdout=screen, env=env) as process:
        os.close(screen)
        shown = b""
        while b"three" not in shown:
            shown += os.read(terminal, 4096)
        os.close(terminal)
        process.wait(120)
    assert json.loads(Path("a.json").read_text())["text"].startswith("one two three")
    assert soundfile.info("a.wav").duration > 1


@pytest.fixture
def pipe(monkeypatch):
    """Standard input, which stays open."""
    reading, writing = os.pipe()
    with os.fdopen(reading) as stdin, os.fdopen(writing, "wb", buffering=0) as feed:
        monkeypatch.setattr(sys, "stdin", stdin)
        yield feed


@pytest.mark.real_time
def test_push_to_talk_gets_each_verdict_while_the_pipe_is_open(tones, cli, pipe, monkeypatch):
    commands = ["one two", "three four"]

    def send():
        audio = soxr.resample(say(commands.pop(0))[4000:-4000], 16_000, 8000)  # no silence around it
        pipe.write(to_pcm16(audio).tobytes())

    def add(writer, event, add=EventWriter.add):
        if event.type == "utterance":
            send() if commands else pipe.close()
        return add(writer, event)

    monkeypatch.setattr(EventWriter, "add", add)
    send()
    flags = ["--input", "-", "--rate", 8000, "--withhold", "--format", "jsonl", "--seed", 0, "--duration", 60]
    events = json_lines(cli("listen", *flags).out)
    assert [event["text"] for event in events if event["type"] == "commit"] == ["one two", "three four"]


def test_a_duration_ends_on_a_pipe_that_sends_nothing(tones, cli, pipe):
    assert cli("listen", "--input", "-", "--duration", 0.5).code == 0


@pytest.mark.real_time
def test_a_recorder_that_writes_in_bursts_is_not_taken_to_pause(tones, cli, pipe, spoken):
    def record():
        audio = to_pcm16(read_audio(spoken("one two three four five one")))
        for start in range(0, len(audio), 24_000):
            pipe.write(audio[start : start + 24_000].tobytes())
            time.sleep(1.2)
        pipe.close()

    threading.Thread(target=record).start()
    assert cli("listen", "--input", "-", "--seed", 0).out == "one two three four five one\n"
