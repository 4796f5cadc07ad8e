"""Files as people have them. FFmpeg's own command makes them, and its reading of them is the reference."""

import os
import shutil
import subprocess
import threading

import numpy as np
import pytest
import soundfile

import streamdef
from streamdef.audio.files import read_audio
from streamdef.audio.saving import to_pcm16
from tests.support import json_lines, say

pytestmark = pytest.mark.skipif(not shutil.which("ffmpeg"), reason="there is no ffmpeg command")

VIDEO = ["-f", "lavfi", "-i", "color=s=64x64:r=5:d=8"]
LONG = "one two three four five, five four three two one, one three five"


@pytest.fixture
def ffmpeg(tmp_path):
    def make(name, *arguments):
        subprocess.run(["ffmpeg", "-nostdin", "-v", "error", *arguments, tmp_path / name], check=True)
        return tmp_path / name

    return make


@pytest.fixture
def hear(tones, cli):
    def transcribe(path, *flags):
        result = cli("transcribe", path, "--format", "json", "--seed", 0, *flags)
        assert result.code == 0
        (row,) = json_lines(result.out)
        return row["text"], [word["start"] for word in row["words"]], result.err

    return transcribe


@pytest.mark.parametrize("suffix", ["mp3", "m4a", "aac", "ts"])
def test_a_damaged_packet_gets_a_warning_and_the_rest_is_read_on_time(hear, spoken, ffmpeg, suffix):
    path = ffmpeg(f"a.{suffix}", "-i", spoken(LONG))
    _, starts, warning = hear(path)
    assert warning == ""
    data = bytearray(path.read_bytes())
    data[len(data) // 4 : len(data) // 4 + 600] = bytes(600)
    path.write_bytes(data)
    text, damaged_starts, warning = hear(path)
    assert text.startswith("[incomplete: one")
    assert text.endswith("five four three two one] one three five")
    assert damaged_starts[-1] == pytest.approx(starts[-1], abs=0.2)
    assert (warning.count("\n"), "damaged" in warning, path.name in warning) == (1, True, True)


@pytest.mark.parametrize("second_rate", ["16000", "44100"])
def test_joined_mp3s_are_read_to_the_end(hear, spoken, ffmpeg, tmp_path, second_rate):
    first = ffmpeg("a.mp3", "-i", spoken("one two"))
    second = ffmpeg("b.mp3", "-i", spoken("three four"), "-ar", second_rate)
    (tmp_path / "joined.mp3").write_bytes(first.read_bytes() + second.read_bytes())
    assert hear(tmp_path / "joined.mp3")[::2] == ("one two three four", "")


def test_trailing_zeros_are_no_damage(hear, spoken, ffmpeg):
    path = ffmpeg("a.mp3", "-i", spoken("one two"))
    path.write_bytes(path.read_bytes() + bytes(20_000))
    assert hear(path)[::2] == ("one two", "")


def test_audio_that_starts_late_keeps_the_films_clock(hear, spoken, ffmpeg):
    text, starts, _ = hear(ffmpeg("a.mkv", *VIDEO, "-itsoffset", "4", "-i", spoken("one two"), "-c:a", "aac"))
    assert (text, starts[0]) == ("one two", pytest.approx(4.25, abs=0.15))


def test_a_gap_keeps_the_files_clock(hear, spoken, ffmpeg):
    gap = "asetpts='PTS+gte(T,2)*5/TB'"
    text, starts, _ = hear(ffmpeg("a.webm", "-i", spoken("one, two"), "-af", gap, "-c:a", "libopus"))
    assert (text, starts[1]) == ("one two", pytest.approx(7.75, abs=0.15))


def test_surround_sound_is_mixed_as_ffmpeg_mixes_it(ffmpeg, tmp_path):
    soundfile.write(tmp_path / "six.wav", np.random.default_rng(0).normal(0, 0.1, (16_000, 6)), 16_000)
    film = ffmpeg("film.flac", "-channel_layout", "5.1", "-i", tmp_path / "six.wav")
    np.testing.assert_allclose(
        read_audio(film), read_audio(ffmpeg("a.wav", "-i", film, "-ac", "1")), atol=1e-3
    )


def test_the_default_track_is_read_unless_another_is_named(hear, cli, spoken, ffmpeg):
    inputs = [*VIDEO, "-i", spoken("one two", "a.wav"), "-i", spoken("three", "b.wav")]
    defaults = ["-disposition:a:0", "0", "-disposition:a:1", "default"]
    path = ffmpeg("a.mkv", *inputs, "-map", "0", "-map", "1", "-map", "2", "-c:a", "aac", *defaults)
    assert (hear(path)[0], hear(path, "--track", 1)[0]) == ("three", "one two")
    assert cli("listen", "--replay", path, "--track", 1, "--seed", 0).out == "one two\n"
    refused = cli("transcribe", path, "--track", 3)
    assert (refused.code, "it has 2" in refused.err) == (1, True)


def test_channels_in_opposite_phase_do_not_cancel(hear, tones, tmp_path):
    stereo = np.stack([say("one two"), -say("one two")], 1)
    soundfile.write(tmp_path / "a.wav", stereo, 16_000)
    assert hear(tmp_path / "a.wav")[::2] == ("one two", "")
    stream = streamdef.Recognizer(seed=0).stream()
    assert (stream.push(stereo) + stream.close())[-1].text == "one two"


def test_a_speaker_on_each_channel_gets_a_warning_live_and_each_can_be_read(hear, cli, tmp_path):
    left, right = say("one two three"), np.roll(say("four five four"), 4000)
    soundfile.write(path := tmp_path / "call.wav", np.stack([left, right], 1), 16_000)
    assert "--channel" in cli("listen", "--replay", path).err
    assert hear(path)[::2] == ("one two three four five four", "")
    assert hear(path, "--channel", 1)[::2] == ("one two three", "")
    assert hear(path, "--channel", 2)[::2] == ("four five four", "")
    assert streamdef.Recognizer(seed=0).transcribe(path, channel=2).text == "four five four"
    refused = cli("transcribe", path, "--channel", 3)
    assert (refused.code, "has 2" in refused.err) == (1, True)


def test_a_mono_file_has_no_second_channel(tones, cli, spoken):
    refused = cli("transcribe", spoken("one"), "--channel", 2)
    assert (refused.code, refused.out, "has 1" in refused.err) == (1, "", True)


def test_a_file_whose_length_was_not_known_is_not_called_cut_off(hear, spoken, ffmpeg, tmp_path):
    piped = subprocess.run(["ffmpeg", "-i", spoken(LONG), "-f", "wav", "-"], capture_output=True).stdout
    (tmp_path / "piped.wav").write_bytes(piped)
    os.mkfifo(tmp_path / "fifo")
    threading.Thread(target=(tmp_path / "fifo").write_bytes, args=[piped], daemon=True).start()
    headless = ffmpeg("vbr.mp3", "-i", spoken(LONG), "-af", "adelay=2000", "-q:a", "2", "-write_xing", "0")
    for path in (tmp_path / "piped.wav", tmp_path / "fifo", headless):
        assert hear(path)[::2] == (LONG.replace(",", ""), "")


def test_tags_that_are_not_utf_8(hear, spoken, ffmpeg):
    path = ffmpeg("a.wav", "-i", spoken("one two"), "-metadata", "title=cafX")
    path.write_bytes(path.read_bytes().replace(b"cafX", b"caf\xe9"))
    assert hear(path)[::2] == ("one two", "")


def test_one_absurd_sample_costs_no_words(hear, tmp_path):
    audio = say("one two three")
    audio[9000] = 1e9
    soundfile.write(tmp_path / "a.wav", audio, 16_000, "FLOAT")
    text, _, warning = hear(tmp_path / "a.wav")
    assert (text, "a.wav holds" in warning) == ("one two three", True)


def test_a_list_of_16_bit_integers(tones):
    assert (
        streamdef.Recognizer(seed=0).transcribe(to_pcm16(say("one two")).tolist(), 16_000).text == "one two"
    )
