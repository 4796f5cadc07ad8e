"""Text files as users save them, and stored files as crashes leave them."""

import io
import sys

import numpy as np
import pytest
import torch

from streamdef.audio.files import read_audio
from streamdef.common.archive import load_arrays, save_arrays
from streamdef.common.userfiles import read_text
from streamdef.decoding.hotwords import Hotwords
from streamdef.decoding.phrases import read_phrases
from streamdef.errors import StreamdefError
from streamdef.lab.evaluation import plots
from streamdef.lab.evaluation.corpus import read_corpus
from streamdef.lab.evaluation.store import Store
from streamdef.options import load_options
from tests.support import write_manifest


@pytest.mark.parametrize("text", ["20 °C", "£5", "a\u200bb", "é", "", '<meta charset="koi8-r"> é'])
def test_valid_utf_8_is_utf_8(tmp_path, text):
    (tmp_path / "a.txt").write_text(text, "utf-8")
    assert read_text(tmp_path / "a.txt") == text


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-32", "cp1252"])
def test_what_windows_saves(tmp_path, encoding):
    (tmp_path / "a.txt").write_text("20 °C for 5 €, caf\u00e9\u2019s", encoding)
    assert read_text(tmp_path / "a.txt") == "20 °C for 5 €, caf\u00e9\u2019s"


@pytest.mark.parametrize(
    "form",
    [
        *("- {x}", "* {x}", "•\t{x}", "- [ ] {x}", "{n}. {x}", "1. {x}", "({n}) {x}", "{n} - {x}"),
        *("{n}\t{x}", "{x},", "{x};;", '"{x}",', "  - '{x}'", "“{x}”", "- **{x}**", "`{x}`"),
    ],
)
def test_hot_words_and_phrases_pasted_as_a_list(tmp_path, form):
    items = ["Grass", "3-way switch", "O'Neil", "7 Eleven", ".NET", "C++"]
    lines = [form.format(n=n, x=item) for n, item in enumerate(items, 1)]
    (tmp_path / "a.txt").write_text("\n".join(["# ours", *lines]), "utf-8")
    assert Hotwords.load(tmp_path / "a.txt").lines == items
    assert read_phrases(tmp_path / "a.txt") == items


def test_a_number_that_counts_the_lines_needs_no_space(tmp_path):
    (tmp_path / "a.txt").write_text("1.stop\n2)go\n3.5 litres")
    assert read_phrases(tmp_path / "a.txt") == ["stop", "go", "3.5 litres"]


def test_what_only_looks_like_a_list_is_kept(tmp_path):
    lines = [
        "-5 Club",
        "2001: A Space Odyssey = two thousand one",
        "01.AI",
        "1,000 Islands",
        "Acme, Inc. = acme",
    ]
    (tmp_path / "a.txt").write_text("\n".join([*lines, '"1. FC Koln"', '"nginx" = "engine x", # ours']))
    assert Hotwords.load(tmp_path / "a.txt").lines == [*lines, "1. FC Koln", "nginx = engine x"]


@pytest.mark.parametrize(
    "line",
    [
        "nginx: engine x",
        "nginx\tengine x",
        "nginx -> engine x",
        "nginx (engine x)",
        "Al, Bo",
        "Al:2",
        "Names:",
    ],
)
def test_a_hot_word_with_another_separator_names_its_line(tmp_path, line):
    (tmp_path / "a.txt").write_text(f"Grass\n{line}\n")
    with pytest.raises(StreamdefError, match=r"a\.txt:2: .*`spelling = how it sounds`"):
        Hotwords.load(tmp_path / "a.txt")


def test_audio_is_no_text(spoken):
    with pytest.raises(StreamdefError, match="not a text file"):
        read_text(spoken("one"))


def test_a_config_in_any_letter_case_and_with_its_version_in_quotes(tmp_path):
    (tmp_path / "c.toml").write_text('version = "1"\ndefense = "Fixed"\ndevice = "CPU"')
    settings = load_options(tmp_path / "c.toml")
    assert (settings.defense, settings.device) == ("fixed", "cpu")


@pytest.mark.parametrize(
    ("row", "stretch_s"),
    [
        ({"duration": 1}, (0, 1)),
        ({"duration": 1.7}, (0, 1.75)),  # the file's own length, rounded
        ({"duration": 0}, (0, 1.75)),
        ({"offset": 0.5}, (0.5, 1.75)),
        ({"offset": 0.5, "duration": 1.2}, (0.5, 1.7)),
    ],
)
def test_a_manifest_is_read_as_nemo_reads_it(spoken, tmp_path, monkeypatch, row, stretch_s):
    monkeypatch.setenv("HOME", str(tmp_path))
    audio = read_audio(spoken("one two three", "a.wav"))
    (tmp_path / "a.txt").write_text("one two\nthree\n")
    names = {"audio_filename": "~/a.wav", "text_filepath": "a.txt"}
    (clip,) = read_corpus(write_manifest(tmp_path / "m.jsonl", [names | row]))
    assert clip.text == "one two three"
    np.testing.assert_array_equal(clip.read(), audio[slice(*(round(s * 16_000) for s in stretch_s))])


@pytest.mark.parametrize("left", [b"", b'{"a', b"\0\0\0", b"[]"])
def test_a_damaged_measurement_is_made_again(tmp_path, left):
    Store(tmp_path).get(("key",), lambda: {"n": 1})
    next(tmp_path.iterdir()).write_bytes(left)
    assert [Store(tmp_path).get(("key",), lambda n=n: {"n": n}) for n in (2, 3)] == [{"n": 2}] * 2


def test_a_model_whose_types_were_altered_is_damaged(tmp_path):
    save_arrays(tmp_path / "a", "thing", 1, {"x": np.ones(3)})
    (tmp_path / "a").write_bytes((tmp_path / "a").read_bytes().replace(b'"F32"', b'"I32"'))
    with pytest.raises(StreamdefError, match="damaged"):
        load_arrays(tmp_path / "a", "thing", 1)


def test_names_in_plots_are_no_formulas():
    rows = [{"set": "$a_b_c$", "epsilon": epsilon, "wer": 1} for epsilon in (0, 1)]
    plots.digits_against_epsilon({"epsilons": rows}).savefig(picture := io.BytesIO(), format="svg")
    assert b"a_b_c" in picture.getvalue()


def test_a_closed_standard_input_gets_one_line(cli, monkeypatch):
    monkeypatch.setattr(sys, "stdin", None)
    result = cli("listen", "--input", "-")
    assert (result.code, result.err.count("\n")) == (1, 1)


def test_an_absurd_duration_is_no_limit(tones, cli, spoken):
    assert cli("listen", "--replay", spoken("one"), "--duration", 1e308).out == "one\n"


def test_a_full_gpu_gets_one_line(tones, cli, spoken, monkeypatch):
    def full(_):
        raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 20 MiB")

    monkeypatch.setattr(tones, "read", full)
    result = cli("transcribe", spoken("one"))
    assert (result.code, result.err.count("\n")) == (1, 1)
    assert "--device cpu" in result.err
