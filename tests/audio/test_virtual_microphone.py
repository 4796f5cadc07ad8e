"""Real speech, through PulseAudio and PortAudio, into the real command."""

import json
import os
import signal
import subprocess
import threading
from contextlib import contextmanager

import pytest
import soundfile

from devices.virtual_microphone import VirtualMicrophone, is_available
from streamdef.audio.files import read_audio
from streamdef.lab.evaluation.corpus import read_corpus
from streamdef.lab.wer import wer
from tests.support import STREAMDEF, THIRD_SENTENCE, json_lines, run

pytestmark = pytest.mark.skipif(
    not is_available() and not os.environ.get("CI"), reason="PulseAudio is not installed"
)


@contextmanager
def listening(microphone, *arguments):
    command = [*STREAMDEF, "listen", "--format", "jsonl", "--seed", "0", *map(str, arguments)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, env=microphone.env, **pipes) as process:
        watchdog = threading.Timer(300, process.kill)
        watchdog.start()
        try:
            assert json.loads(process.stdout.readline())["type"] == "ready"
            yield process
        finally:
            watchdog.cancel()
            process.kill()


def interrupt(process):
    process.send_signal(signal.SIGINT)
    events = json_lines(process.stdout.read())
    assert process.wait() == 0
    return events


def words(events, kind):
    return " ".join(event["text"] for event in events if event["type"] == kind)


@pytest.mark.real_time
def test_real_speech_comes_out_and_ctrl_c_finishes_the_files(model, data, tmp_path):
    clips = [clip for clip in read_corpus(data / "librispeech/test-clean") if len(clip.text) < 120][:3]
    output, record = tmp_path / "words.txt", tmp_path / "audio.flac"
    with (
        VirtualMicrophone(44_100) as microphone,
        listening(microphone, "--no-written", "--output", output, "--record", record) as process,
    ):
        for clip in clips:
            microphone.play(clip.audio_filepath)
        events = interrupt(process)
    assert wer(" ".join(clip.text for clip in clips), words(events, "commit")) <= 15
    assert words(events, "commit") == words(events, "utterance") == " ".join(output.read_text().split())
    assert words(events, "draft")
    assert not any(event.get("suspect") for event in events)
    assert len(read_audio(record)) > 0.95 * sum(len(clip.read()) for clip in clips)


@pytest.mark.real_time
def test_a_restarted_sound_server_is_picked_up_again(model, sentence, tmp_path):
    soundfile.write(tmp_path / "a.wav", sentence, 16_000)
    with VirtualMicrophone() as microphone, listening(microphone) as process:
        microphone.play(tmp_path / "a.wav")
        microphone.stop()
        assert any("was lost" in line for line in process.stderr)
        microphone.start()
        assert any("is back" in line for line in process.stderr)
        microphone.play(tmp_path / "a.wav")
        assert wer(f"{THIRD_SENTENCE} {THIRD_SENTENCE}", words(interrupt(process), "commit")) <= 13


@pytest.mark.real_time
def test_devices_lists_and_tests_the_microphone():
    with VirtualMicrophone() as microphone:
        result = run("devices", "--duration", 0.3, env=microphone.env)
    assert result.returncode == 0
    assert all(part in result.stdout for part in ("cpu", "pulse", "Only zeros"))
