"""Which files are whole, and where the others are damaged."""

import math
import shutil
import struct
import subprocess

import numpy as np
import pytest
import soundfile

from streamdef import audio
from streamdef.audio.files import read_audio, read_blocks
from streamdef.audio.saving import wav_bytes

needs_ffmpeg = pytest.mark.skipif(not shutil.which("ffmpeg"), reason="there is no ffmpeg command")

LENGTH_S = 3
SOUND = np.random.default_rng(0).normal(0, 0.1, LENGTH_S * 16_000).astype(np.float32)
WAV = wav_bytes(SOUND)
DATA = len(WAV) - 44
SUFFIXES = ("webm", "mkv", "ogg", "opus", "avi", "ts", "m2ts", "ac3", "eac3", "wav", "caf", "aiff")
VIDEO = "-f lavfi -i testsrc=s=32x32:r=5:d=5"


@pytest.fixture
def read(tmp_path):
    def samples_and_damage(data):
        damage = []
        (tmp_path / "file").write_bytes(data)
        return read_audio(tmp_path / "file", damage=damage), damage

    return samples_and_damage


def encoded(folder, arguments):
    """The last argument names the file, or is "-" for a pipe."""
    command = ["ffmpeg", "-v", "error", "-i", "-", *arguments.split()]
    piped = subprocess.run(command, input=WAV, cwd=folder, stdout=subprocess.PIPE, check=True).stdout
    return piped or (folder / command[-1]).read_bytes()


@needs_ffmpeg
@pytest.mark.parametrize(
    "arguments",
    [
        *(f"a.{suffix}" for suffix in SUFFIXES),
        *(f"{VIDEO} a.{suffix}" for suffix in ("mkv", "avi", "ts")),
        *(f"-f {form} -" for form in ("webm", "webm -live 1", "ogg", "mpegts", "mp3")),
        "-ar 44100 a.flv",
        "-rf64 always a.wav",
    ],
)
def test_a_whole_file_is_complete_and_half_of_it_is_cut(read, tmp_path, arguments):
    data = encoded(tmp_path, arguments)
    samples, damage = read(data)
    assert (len(samples) / 16_000, damage) == (pytest.approx(LENGTH_S, abs=0.1), [])
    samples, damage = read(data[: len(data) * 2 // 3 + 7])
    assert [found[:2] for found in damage] == [(pytest.approx(len(samples) / 16_000, abs=0.001), math.inf)]


@needs_ffmpeg
def test_a_transport_stream_that_is_cut_between_two_packets(read, tmp_path):
    data = encoded(tmp_path, "a.ts")
    assert [found.end_s for found in read(data[: len(data) // 376 * 188])[1]] == [math.inf]


@needs_ffmpeg
def test_a_browsers_recording_whose_clusters_have_no_size(read, tmp_path):
    first, *clusters = encoded(tmp_path, "-f webm -live 1 -").split(cluster := b"\x1f\x43\xb6\x75")
    unsized = [b"\x01" + b"\xff" * 7 + body[9 - body[0].bit_length() :] for body in clusters]
    data = cluster.join([first, *unsized])
    samples, damage = read(data)
    assert (len(samples) / 16_000, damage) == (pytest.approx(LENGTH_S, abs=0.1), [])
    assert [found.end_s for found in read(data[:-30])[1]] == [math.inf]


@needs_ffmpeg
@pytest.mark.parametrize("form", ["caf", "wav", "au", "avi -c:a pcm_s16le"])
def test_a_header_that_was_written_into_a_pipe(read, tmp_path, form):
    samples, damage = read(encoded(tmp_path, f"-f {form} -"))
    assert (samples.tobytes(), damage) == (read(WAV)[0].tobytes(), [])


@pytest.mark.parametrize(
    ("riff", "data"),
    [
        *((riff, data) for riff in (0, 36, DATA + 36, 2**32 - 1) for data in (0, 2**32 - 1)),
        *((DATA + 36 + error, DATA + error) for error in (1, -1, 44, -44)),
        pytest.param(36 + 2048, 2048, id="the first block's"),
        pytest.param(0x7FFF_F024, 0x7FFF_F000, id="sox's"),
    ],
)
def test_a_whole_wav_with_wrong_sizes_gives_all_of_its_audio(read, riff, data):
    samples, damage = read(WAV[:4] + struct.pack("<I", riff) + WAV[8:40] + struct.pack("<I", data) + WAV[44:])
    assert (samples.tobytes(), damage) == (read(WAV)[0].tobytes(), [])


@pytest.mark.parametrize("tail", [b"cue \4\0\0\0\0\0\0\0", b"ID3\4" + bytes(60), b"TAG" + b"a" * 125])
def test_what_follows_a_wavs_audio_is_not_read_as_audio(read, tail):
    samples, damage = read(WAV + tail)
    assert (len(samples), damage) == (len(SOUND), [])


def test_nor_is_its_byte_of_padding(tmp_path):
    soundfile.write(tmp_path / "a.wav", SOUND[:1001], 16_000, "PCM_U8")
    assert len(read_audio(tmp_path / "a.wav")) == 1001


def test_a_wav_that_lacks_a_hundredth_of_a_second_is_cut(read):
    assert [found[:2] for found in read(WAV[:-320])[1]] == [(pytest.approx(LENGTH_S - 0.01), math.inf)]


@needs_ffmpeg
@pytest.mark.parametrize(("most", "starts_s"), [(1000, [0.75, 1.5, 2.25]), (2, [0.75, 1.5])])
def test_each_damaged_stretch_is_known_before_its_audio_and_the_first_is_logged(
    tmp_path, caplog, monkeypatch, most, starts_s
):
    monkeypatch.setattr(audio, "MAX_DAMAGE", most)
    data = bytearray(encoded(tmp_path, "a.mp3"))
    for quarter in (1, 2, 3):
        data[quarter * len(data) // 4 : quarter * len(data) // 4 + 900] = bytes(900)
    (tmp_path / "a.mp3").write_bytes(data)
    damage, given_s, known_s = [], 0.0, {}
    for block in read_blocks(tmp_path / "a.mp3", damage=damage):
        if damage:
            known_s.setdefault(damage[-1].start_s, given_s)
        given_s += len(block) / 16_000
    assert list(known_s) == [found.start_s for found in damage] == pytest.approx(starts_s, abs=0.1)
    assert all(when_s <= start_s + 1e-9 for start_s, when_s in known_s.items())
    assert damage[-1].end_s == pytest.approx(2.25 + 0.3, abs=0.1)
    assert caplog.messages == [damage[0].message]
