"""Devices that the virtual microphone cannot imitate, behind a stand-in for PortAudio."""

import builtins
import sys
import tempfile
import weakref
from contextlib import closing
from itertools import islice
from types import SimpleNamespace

import numpy as np
import pytest
import soxr

import streamdef
from streamdef.audio import microphone
from streamdef.audio.backlog import Backlog
from streamdef.audio.devices import NoMicrophoneError, find_again, find_input, list_inputs
from streamdef.audio.microphone import Microphone
from streamdef.errors import StreamdefError
from streamdef.models import loading
from tests.support import ToneModel, say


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


def test_an_overflow_is_damage_before_the_audio_that_follows_it(plug):
    plug(say("one"), overflow=True)
    source = Microphone()
    with closing(source.blocks()) as blocks:
        next(blocks), next(blocks)
        assert [found[:2] for found in source.damage] == [(0, 0)]


def test_the_time_that_a_device_was_away_is_one_stretch_of_damage(plug):
    device, source = plug(say("one")[:480]), Microphone()
    plugged, device.plugged = device.plugged, []
    with closing(source.blocks()) as blocks:
        given = sum(len(next(blocks)) for _ in range(6))
        assert [found[:2] for found in source.damage] == [(0.03, given / 16_000)]
        device.plugged, device.audio = plugged, device.audio[:0]
        given += len(next(blocks))
        assert len(device.streams) == 2
        assert [found[:2] for found in source.damage] == [(0.03, given / 16_000)]


def test_capture_begins_after_the_model_has_loaded(plug, cli, monkeypatch):
    device, open_at_load = plug(say("one,")), []
    monkeypatch.setattr(loading, "ENGINE", loading.Engine())
    monkeypatch.setattr(
        loading, "load_conformer", lambda *_: open_at_load.append(len(device.streams)) or ToneModel()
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


def listing(*names, host_apis=None):
    return [
        {"name": name, "max_input_channels": 2, "default_samplerate": 48_000, "hostapi": host_api}
        for name, host_api in zip(names, host_apis or [0] * len(names), strict=True)
    ]


@pytest.mark.parametrize(
    ("before", "after", "found"),
    [
        (["mic (hw:1,0)", "mic (hw:2,0)"], ["mic (hw:1,0)"], None),
        (["mic (hw:1,0)", "mic (hw:2,0)"], ["mic (hw:1,0)", "mic (hw:2,0)"], 1),
        (["mic (hw:1,0)", "mic (hw:2,0)"], ["mic (hw:0,0)", "mic (hw:1,0)"], 0),
        (["mic", "mic"], ["mic"], None),
        (["mic", "mic"], ["other", "mic", "mic"], 2),
        (["mic two", "mic"], ["mic two"], None),
    ],
)
def test_of_two_like_microphones_only_the_lost_one_is_opened_again(plug, before, after, found):
    portaudio = plug(say("one"))
    portaudio.listed = listing(*before)
    listed = list_inputs()
    portaudio.listed = listing(*after)
    assert getattr(find_again(listed[1], listed), "index", None) == found


def test_a_device_under_several_host_apis_is_one_device(plug):
    names = ("Mapper", "Microphone (USB Audio Device, cut", "Microphone (USB Audio Device, cut short)")
    plug(say("one")).listed = listing(*names, host_apis=[0, 0, 2])
    assert [find_input(wanted).index for wanted in ("usb", "short", 2)] == [1, 2, 2]


def test_reconnecting_leaves_our_other_microphone_open(plug, caplog):
    portaudio = plug(say("one"))
    portaudio._terminate = lambda: pytest.fail("this closes every stream")
    with closing(Microphone().blocks()) as other, closing(Microphone().blocks()) as lost:
        next(other)
        while "is back" not in caplog.text:
            next(lost)
        assert [stream.closed for stream in portaudio.streams] == [False, True, False]


def test_a_backlog_past_what_memory_holds_loses_no_word(plug, tones, caplog, monkeypatch):
    monkeypatch.setattr(microphone, "MEMORY_S", 1)
    plug(say("one, two, three, four"))
    assert (heard(8.2), caplog.text) == ("one two three four", "")


def fill(queue, numbers):
    """Gives weak references to the blocks, once the disk has had its turn."""
    references = []
    for n in numbers:
        queue.put(block := np.full((3, 2), n, np.float32), n % 3 == 0)
        references.append(weakref.ref(block))
        queue._spiller.submit(int).result()
    return references


def drain(queue, count):
    return [(block.tolist(), flag) for block, flag in (queue.get(0) for _ in range(count))]


@pytest.mark.parametrize(("folder", "in_memory"), [(".", 5), ("missing", 32)])
def test_a_backlog_keeps_its_order_on_disk_or_without_one(tmp_path, monkeypatch, caplog, folder, in_memory):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / folder))
    queue = Backlog(10)
    references = fill(queue, range(25))
    taken = drain(queue, 13)
    references += fill(queue, range(25, 45))
    assert (len(queue), sum(block() is not None for block in references)) == (32, in_memory)
    assert list(tmp_path.iterdir()) == []
    assert taken + drain(queue, 32) == [([[n, n]] * 3, n % 3 == 0) for n in range(45)]
    assert (queue.get(0), "stays in memory" in caplog.text) == (None, folder == "missing")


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
