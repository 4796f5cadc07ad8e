import importlib.metadata
import io
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import soxr

from streamdef.audio.files import read_audio
from streamdef.audio.saving import to_pcm16
from streamdef.options import load_options
from tests.support import json_lines, run, write_manifest

ROOT = Path(__file__).parents[2]


def test_help_imports_no_torch():
    code = "import sys, streamdef.__main__ as m; m.cli.app(['--help'], standalone_mode=False)"
    code += "; sys.exit('torch' in sys.modules)"
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert result.returncode == 0
    assert "transcribe" in result.stdout


def test_transcribe_goes_on_past_bad_files(tones, cli, spoken, tmp_path):
    (tmp_path / "[bold]notes.wav").write_text("not audio")
    names = [
        spoken("one two", "a.wav"),
        tmp_path / "[bold]notes.wav",
        tmp_path / "gone.mp3",
        tmp_path,
        spoken("three"),
    ]
    result = cli("transcribe", *names, "--format", "json", "--seed", 0)
    rows = json_lines(result.out)
    assert result.code == 1
    assert [(row["file"], row["text"]) for row in rows] == [
        (str(names[0]), "one two"),
        (str(names[4]), "three"),
    ]
    assert set(rows[0]) == {
        *("file", "text", "words", "suspect", "score", "rejected_text", "withheld_text", "digits"),
        *("speaker_score", "other_voice", "cleared", "verdict", "checks", "utterances", "complete"),
        *("outcomes", "intents"),
    }
    assert set(rows[0]["words"][0]) == {"text", "start", "end", "confidence", "doubted", "rival"}
    causes = ["[bold]notes.wav: not an audio file", "gone.mp3: No such file", "Is a directory"]
    assert all(cause in line for cause, line in zip(causes, result.err.splitlines(), strict=True))


@pytest.mark.parametrize(
    ("format", "start"), [("text", "one two\n"), ("srt", "1\n00:00:00,"), ("vtt", "WEBVTT\n\n00")]
)
def test_transcribe_formats(tones, cli, spoken, tmp_path, format, start):
    printed = cli("transcribe", spoken("one two"), "--format", format, "--seed", 1).out
    cli("transcribe", spoken("one two"), "--format", format, "--seed", 1, "--out-dir", tmp_path / "out")
    assert printed.startswith(start)
    assert [path.read_text() for path in (tmp_path / "out").iterdir()] == [printed]


def test_listen_replays_into_events_and_files(tones, cli, spoken, tmp_path):
    files = ["--output", tmp_path / "words.srt", "--record", tmp_path / "audio.wav"]
    options = ["--format", "jsonl", "--duration", 2, "--seed", 0]
    result = cli("listen", "--replay", spoken("one two three, four"), *options, *files)
    events = json_lines(result.out)
    assert [events[0]["type"], events[1]["type"], events[-1]["type"]] == ["ready", "draft", "utterance"]
    assert (events[-1]["text"], events[-1]["suspect"]) == ("one two three", False)
    assert "one two three" in (tmp_path / "words.srt").read_text()
    assert len(read_audio(tmp_path / "audio.wav")) == 32_000


def test_listen_reads_raw_pcm_and_prints_plain_lines(model, sentence):
    stereo = np.repeat(to_pcm16(soxr.resample(sentence, 16_000, 44_100)), 2).tobytes()
    result = run(
        "listen",
        "--input",
        "-",
        "--rate",
        44_100,
        "--channels",
        2,
        "--seed",
        0,
        input=stereo + b"\0",
        text=False,
    )
    assert (result.returncode, result.stdout.decode()) == (0, "Call 555-1212.\n")


def test_bench_gives_a_row_for_each_defense_and_chunk(tones, cli, spoken, tmp_path):
    rows = [{"audio_filepath": spoken("one two three four").name, "text": "One, two, three, five."}]
    command = [
        "bench",
        write_manifest(tmp_path / "m.jsonl", rows),
        "--chunk",
        0.4,
        "--chunk",
        1,
        "--out",
        tmp_path,
    ]
    assert "guard 0.4 s" in cli(*command).out
    tones.reads.clear()
    results = json.loads(cli(*command, "--format", "json").out)
    assert tones.reads == []  # it resumed
    assert results == json.loads((tmp_path / "results.json").read_text())
    assert [row["defense"] for row in results["benign"]] == [
        "off",
        *sorted(["fixed", "random"] * 2),
        "guard",
        "guard",
    ]
    for row in results["benign"]:
        assert row["wer"] == 25
        assert (
            row["draft_delay_s"]["median"] <= row["commit_delay_s"]["median"] <= row["commit_delay_s"]["p95"]
        )
        assert row["peak_memory_mb"] > 0


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("chunks = 1", "chunks: unknown setting"),
        ("chunk_s = nan", "chunk_s"),
        ("chunk_s = 99", "chunk_s"),
        ("version = 2", "format version 2"),
        ("defense = guard", "not valid TOML"),
        ('defense = "off"\nwithhold = true', "withhold needs"),
    ],
)
def test_a_bad_config_gets_one_line(cli, tmp_path, content, cause):
    (tmp_path / "c.toml").write_text(content)
    result = cli("transcribe", "a.wav", "--config", tmp_path / "c.toml")
    assert (result.code, result.err.count("\n")) == (1, 1)
    assert cause in result.err


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_flags_override_a_config_as_windows_saves_it(tmp_path, encoding):
    (tmp_path / "c.toml").write_bytes('defense = "fixed"\r\n\r\nchunk_s = 2\r\n'.encode(encoding))
    settings = load_options(tmp_path / "c.toml", chunk_s=1, defense=None)
    assert (settings.defense, settings.chunk_s) == ("fixed", 1)


def test_the_shipped_profiles_load():
    assert {load_options(path).device for path in ROOT.glob("devices/*.toml")} == {"cpu", "cuda"}


def test_an_output_that_cannot_be_opened_gets_one_line(tones, cli, spoken, tmp_path):
    result = cli("listen", "--replay", spoken("one"), "--output", tmp_path / "no" / "such.txt")
    assert (result.code, result.err.count("\n")) == (1, 1)
    assert "such.txt: No such file" in result.err


def test_a_name_that_the_terminal_cannot_encode_is_escaped(tones, cli, spoken, monkeypatch):
    terminal = io.TextIOWrapper(io.BytesIO(), "ascii", write_through=True)
    terminal.isatty = lambda: True
    monkeypatch.setattr(sys, "stdout", terminal)
    assert cli("replay", spoken("one", "café.wav"), "--draws", "1").code == 0
    assert rb"caf\xe9" in terminal.buffer.getvalue()


def test_the_version(cli):
    assert cli("--version").out == f"streamdef {importlib.metadata.version('streamdef')}\n"


def test_the_threads(tones, cli, spoken, monkeypatch):
    asked = []
    monkeypatch.setattr("torch.set_num_threads", asked.append)
    assert cli("transcribe", spoken("one"), "--threads", 1).out == "one\n"
    assert set(asked) == {1}
