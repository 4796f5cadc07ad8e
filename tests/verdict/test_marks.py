"""What is in doubt or missing keeps its mark, whatever form the text takes."""

from dataclasses import replace

import pytest

from streamdef import Recognizer
from streamdef.audio import Damage
from streamdef.decoding.digit_string import DigitString
from streamdef.digits.crosscheck import CrossCheck
from streamdef.options import Options
from streamdef.outputs.formats import FORMATS
from streamdef.stream.pipeline import Pipeline
from tests.support import say


def test_a_doubt_about_a_dictated_mark_is_not_lost_with_its_word(tones, tone_reader, swapped):
    words = ["send", "comma", "it", "now", "cancel"]
    tones.vocabulary = replace(
        tones.vocabulary,
        pieces=[*(f" {word}" for word in words), ""],
        encode=lambda text: [words.index(word) for word in text.split() if word in words],
    )
    tone_reader.pieces = (*(f" {word}" for word in [*words, *map(str.title, words)]), ".", "")
    tone_reader.vocabulary = replace(tone_reader.vocabulary, pieces=tone_reader.pieces)
    swapped()
    heard = Recognizer(seed=0).transcribe(say("one two three four"), spoken_punctuation=True)
    assert (heard.text, heard.written) == ("send [comma?] it now", "[Send, it now?].")


@pytest.mark.parametrize("format", ["srt", "vtt"])
def test_every_cue_marks_its_doubted_words(swapped, format):
    swapped()
    heard = Recognizer(seed=0).transcribe(say(f"one {'two ' * 30}three"))
    text = FORMATS[format](Options()).whole(heard.utterances)
    assert text.count("two") == text.count("[two?]") == 30


def test_a_group_of_digits_that_is_rejected_leaves_a_mark(tones, agreeing_hmms, monkeypatch):
    def combined(self, samples, reading):
        return DigitString(tuple(word for word in reading.words() if word.text != "five"))

    monkeypatch.setattr(CrossCheck, "combined", combined)
    heard = Recognizer(seed=0).transcribe(say("one two, five, three four"), digits=True)
    assert heard.digits == "12 [withheld] 34"


@pytest.mark.parametrize("format", ["text", "srt", "vtt"])
def test_a_file_that_is_cut_in_a_pause_says_so(tones, cli, spoken, format):
    path = spoken("one two , , , , three four")
    path.write_bytes(path.read_bytes()[:200_000])
    text = cli("transcribe", path, "--seed", 0, "--format", format).out
    assert (text.count("one two"), text.count("["), text.split()[-1]) == (1, 1, "[incomplete]")


@pytest.mark.parametrize(
    ("lost_s", "lines"),
    [(3.0, ["One two.", "[incomplete]", "Four."]), (8.0, ["One two.", "[incomplete: Four]."])],
)
def test_audio_that_is_lost_in_a_pause_has_one_mark_in_its_place(tone_reader, lost_s, lines):
    pipeline = Pipeline(options := Options(seed=0, written=True))
    pipeline.damage.append(Damage(lost_s, lost_s, "lost"))
    events = [*pipeline.feed(say("one two , , , , four")), *pipeline.close()]
    assert FORMATS["text"](options).whole(events).splitlines() == lines
