"""Devices that the virtual microphone cannot imitate, behind a stand-in for PortAudio."""

import builtins
import sys
from itertools import islice
from types import SimpleNamespace

import numpy as np
import pytest
import soxr

import streamdef
from streamdef.audio import microphone
from streamdef.audio.microphone import Microphone, NoMicrophoneError, find_input
from streamdef.errors import StreamdefError
from tests.support import say


class PortAudio:
    """One device, which has a single form, and delivers all of `audio` when it is started."""

    PortAudioError = type("PortAudioError", (Exception,), {})
    default = SimpleNamespace(device=(0, 0))

    def __init__(self, audio, rate=48_000, channels=2, claimed_rate=16_000, overflow=False):
        self.audio, self.form, self.overflow = audio, (rate, channels), overflow
        self.plugged = [
            {"name": "USB mic (hw:1,0)", "max_input_channels": channels, "default_samplerate": claimed_rate}
        ]
        self.listed, self.streams = list(self.plugged), []

    def query_devices(self):
        return self.listed

    def _terminate(self):
        self.listed = []

    def _initialize(self):
        self.listed = list(self.plugged)

    def InputStream(self, device, samplerate, channels, blocksize, callback, **_):
        if (samplerate, channels) != self.form:
            raise self.PortAudioError("Invalid sample rate")

        def start():
            audio = np.zeros((len(self.audio) * samplerate // 16_000, channels), np.float32)
            audio[:, -1] = channels * soxr.resample(self.audio, 16_000, samplerate)[: len(audio)]
            for n in range(0, len(audio), blocksize):
                callback(
                    audio[n : n + blocksize],
                    blocksize,
                    None,
                    SimpleNamespace(input_overflow=self.overflow and not n),
                )

        stream = SimpleNamespace(samplerate=samplerate, start=start, closed=False, active=False)
        stream.close = lambda: setattr(stream, "closed", True)
        self.streams.append(stream)
        return stream


@pytest.fixture
def plug(monkeypatch):
    monkeypatch.setattr(microphone, "STALL_S", 0.2)
    monkeypatch.setattr(microphone, "RETRY_S", 0.01)

    def plug(*arguments, **options):
        monkeypatch.setitem(sys.modules, "sounddevice", PortAudio(*arguments, **options))
        return sys.modules["sounddevice"]

    return plug


def heard(seconds):
    events = streamdef.Recognizer(seed=0).listen(duration=seconds)
    return " ".join(event.text for event in events if event.type == "utterance")


@pytest.mark.parametrize(("rate", "channels"), [(44_100, 1), (48_000, 2), (48_000, 4), (44_100, 6)])
def test_a_device_with_one_form_and_speech_on_one_channel(plug, tones, rate, channels):
    device = plug(say("one two three,"), rate, channels)
    assert heard(3) == "one two three"
    assert all(stream.closed for stream in device.streams)


def test_a_denied_permission_that_shows_as_a_bad_rate(plug, tones):
    plug(say("one"), rate=1)
    with pytest.raises(StreamdefError, match="permission"):
        heard(1)


def test_a_denied_permission_that_shows_as_zeros(plug, tones, caplog):
    plug(np.zeros(7 * 16_000, np.float32))
    assert heard(6) == ""
    assert caplog.text.count("only zeros") == 1
    assert "permission" in caplog.text


def test_an_overflow_is_reported(plug, tones, caplog):
    plug(say("one,"), overflow=True)
    heard(1)
    assert "audio was lost" in caplog.text


def test_capture_begins_after_the_model_has_loaded(plug, tones, cli, monkeypatch):
    device, open_at_load = plug(say("one,")), []
    monkeypatch.setattr(
        "streamdef.models.loading.ENGINE.model", lambda *_: open_at_load.append(len(device.streams)) or tones
    )
    assert cli("listen", "--duration", 2, "--seed", 0).out == "one\n"
    assert open_at_load == [0]


def test_a_device_that_comes_back_on_another_port_is_found(plug, caplog):
    device, source = plug(say("one")), Microphone("usb")
    blocks, (entry,) = source.blocks(), device.plugged
    device.plugged = []
    while "was lost" not in caplog.text:
        next(blocks)
    assert not any(block.any() for block in islice(blocks, 3))
    device.plugged = [entry | {"name": "USB mic (hw:2,0)"}]
    assert any(block.any() for block in islice(blocks, 30))
    assert "(hw:2,0) is back" in caplog.text


def test_a_backlog_past_its_limit_is_not_dropped_silently(plug, tones, caplog, monkeypatch):
    monkeypatch.setattr(microphone, "MAX_BACKLOG_S", 4)
    plug(say("one, two, three, four"))
    assert heard(8.2) == "four"
    assert "skipping" in caplog.text
    assert "only zeros" not in caplog.text


def test_an_unknown_name_lists_the_choices(plug):
    plug(say("one"))
    assert find_input("0") == find_input("Usb MIC")
    with pytest.raises(StreamdefError, match=r"choose from 0 \(USB mic"):
        find_input("headset")


def test_no_microphone_names_the_fix_and_the_demo_goes_on(plug, tones, cli):
    plug(say("one")).listed = []
    refused, demo = cli("listen"), cli("listen", "--demo", "--duration", 0.2)
    assert (refused.code, refused.err.count("\n")) == (1, 1)
    assert "plug one in" in refused.err
    assert demo.code == 0
    assert "plug one in" in demo.err
    assert "listening to the bundled sample" in demo.err


def test_no_portaudio_names_the_package(monkeypatch):
    def load(name, *rest, real=builtins.__import__):
        if name == "sounddevice":
            raise OSError("PortAudio library not found")
        return real(name, *rest)

    monkeypatch.setattr(builtins, "__import__", load)
    with pytest.raises(NoMicrophoneError, match="libportaudio2"):
        Microphone()
