"""What goes wrong around a running transcription. Each keeps the words so far, and gets one line."""

import json
import os
import signal
import struct
import subprocess
import sys
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
import soundfile

from streamdef.audio.saving import to_pcm16
from streamdef.cli.listen import SAMPLE
from streamdef.lab.wer import wer
from streamdef.models.ctc import PARAKEET_CTC
from tests.cli import toy
from tests.support import SECOND_SENTENCE, json_lines, run, say

needs_dev_full = pytest.mark.skipif(not os.access("/dev/full", os.W_OK), reason="there is no /dev/full")


@pytest.fixture
def speech(spoken):
    """Far longer than any test waits."""
    return spoken("one two three four five, " * 20)


@contextmanager
def listening(*arguments):
    command = toy.command("listen", "--format", "jsonl", "--seed", 0, *arguments)
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(command, text=True, **pipes) as process:
        try:
            yield process
        finally:
            process.kill()


def until_a_commit(process):
    events = []
    while not events or events[-1]["type"] != "commit":
        events.append(json.loads(process.stdout.readline()))
    return events


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_finishes_the_words_and_the_file(speech, tmp_path, number):
    with listening("--replay", speech, "--output", tmp_path / "a.json") as process:
        events = until_a_commit(process)
        process.send_signal(number)
        events += json_lines(process.stdout.read())
        assert (process.wait(), process.stderr.read()) == (0, "")
    committed = " ".join(event["text"] for event in events if event["type"] == "commit")
    assert events[-1]["type"] == "utterance"
    assert json.loads((tmp_path / "a.json").read_text())["text"] == committed


@pytest.mark.parametrize("name", ["a.txt", "a.json", "a.srt"])
def test_a_closed_pipe_keeps_the_output_file(speech, tmp_path, name):
    with listening("--replay", speech, "--output", tmp_path / name) as process:
        first = until_a_commit(process)[-1]["text"]
        process.stdout.close()
        assert process.wait() == 1
        assert process.stderr.read() == "streamdef: cannot write the output: Broken pipe\n"
    assert first in (tmp_path / name).read_text()


@pytest.mark.real_time
def test_a_competing_load_loses_no_words(model, prose):
    hogs = [
        subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(min(os.cpu_count(), 4))
    ]
    try:
        result = run("listen", "--input", "-", "--seed", 0, input=to_pcm16(prose).tobytes(), text=False)
    finally:
        for hog in hogs:
            hog.kill()
            hog.wait()
    assert wer(SECOND_SENTENCE, result.stdout.decode()) <= 10


@needs_dev_full
def test_a_full_disk_under_the_output_still_shows_the_words(tones, cli, spoken):
    result = cli(
        "listen", "--replay", spoken("one two three four five"), "--output", "/dev/full", "--seed", 0
    )
    assert result.code == 1
    assert result.out.startswith("one")
    assert result.err.splitlines()[1:] == ["streamdef: /dev/full: No space left on device"]


def test_a_disk_that_fills_under_the_recording_keeps_the_words(speech, tmp_path):
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, [40_000] * 2)"
    flags = ["--replay", speech, "--seed", 0, "--record", tmp_path / "a.wav"]
    result = subprocess.run(toy.command("listen", *flags, setup=limit), capture_output=True, text=True)
    assert result.returncode == 1
    assert result.stdout.startswith("one two")
    assert len(result.stderr.splitlines()) == 2
    assert "is the disk full?" in result.stderr


def test_a_download_that_was_cut_off_gets_one_line_and_is_not_kept(tmp_path):
    class Hub(BaseHTTPRequestHandler):
        def do_HEAD(self, length=1000):
            self.send_response(200)
            for name, value in {
                "ETag": '"abc"',
                "X-Repo-Commit": PARAKEET_CTC.revision,
                "Content-Length": length,
            }.items():
                self.send_header(name, str(value))
            self.end_headers()

        def do_GET(self):
            self.do_HEAD(length=10)
            self.wfile.write(bytes(10))

    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        where = {"HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}", "HF_HOME": str(tmp_path)}
        result = run("transcribe", SAMPLE, env={"PATH": os.environ["PATH"], **where})
        server.shutdown()
    assert (result.returncode, result.stderr.count("\n")) == (1, 1)
    assert "cannot download" in result.stderr
    assert not list(tmp_path.rglob("tokenizer.json"))


@pytest.mark.parametrize("value", [np.nan, np.inf, -1e38])
def test_samples_that_are_no_numbers_get_one_line(tones, cli, tmp_path, value):
    audio = say("one two three")
    audio[::4001] = value
    soundfile.write(tmp_path / "a.wav", audio, 16_000, "FLOAT")
    result = cli("transcribe", tmp_path / "a.wav", "--seed", 0)
    assert (result.code, result.out, result.err.count("\n")) == (0, "one two three\n", 1)
    assert "a.wav" in result.err


def test_clipped_samples_get_one_line(tones, cli, tmp_path):
    soundfile.write(tmp_path / "a.wav", np.clip(5 * say("four five"), -1, 1), 16_000)
    result = cli("transcribe", tmp_path / "a.wav", "--defense", "off")
    assert (result.code, result.out, result.err.count("\n")) == (0, "four five\n", 1)
    assert "clipped" in result.err


@pytest.mark.parametrize("suffix", ["wav", "flac", "mp3"])
def test_a_truncated_file_keeps_its_words_and_gets_one_line(tones, cli, spoken, suffix):
    path = spoken("one two, three four five one two three four five", f"a.{suffix}")
    assert cli("transcribe", path, "--seed", 0).err == ""
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    result = cli("transcribe", path, "--seed", 0)
    assert result.out.startswith("one two")
    assert result.err.count("\n") == 1
    assert path.name in result.err


@pytest.mark.parametrize(
    ("offset", "form", "value", "out"),
    [
        (24, "I", 2**31 - 1, ""),
        (24, "I", 0, ""),
        (22, "H", 60_000, ""),
        (22, "H", 0, ""),
        (40, "I", 2**30, "[incomplete: one two]\n"),
    ],
    ids=["rate", "no rate", "channels", "no channels", "length"],
)
def test_an_absurd_header_gets_one_line(tones, cli, spoken, offset, form, value, out):
    data = bytearray((path := spoken("one two")).read_bytes())
    struct.pack_into(f"<{form}", data, offset, value)
    path.write_bytes(data)
    result = cli("transcribe", path, "--seed", 0)
    assert (result.out, result.err.count("\n"), result.code) == (out, 1, int(not out))
