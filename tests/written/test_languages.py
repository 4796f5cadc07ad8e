"""With no language named, on real people and the real models."""

import json

import numpy as np
import pytest
import soundfile

from streamdef import Commit, Language, Recognizer, Utterance
from streamdef.audio.files import read_audio
from tests.support import espeak, hush

GERMAN = "Die Höhle befindet sich auf der Spitze"
INDONESIAN = "Cuaca hari ini sangat panas, jadi kami tinggal di rumah."


@pytest.fixture
def fault(reader, data):
    return lambda name: next((data / "faults").glob(f"{name}.*"))


@pytest.fixture
def written(fault):
    return lambda name, **options: Recognizer(seed=0, written=True, **options).transcribe(fault(name))


def test_the_plain_command_writes_german(cli, fault, reader):
    result = cli("transcribe", fault("german"), "--seed", 0, "--format", "json")
    transcript = json.loads(result.out)
    assert transcript["written"].startswith(GERMAN)
    assert (transcript["language"], transcript["suspect"]) == ("de", False)


@pytest.mark.parametrize("options", [{}, {"language": "auto", "defense": "off"}])
def test_no_sentence_is_lost_where_the_language_changes(written, options):
    text = written("two-languages", **options).written
    assert all(part in text for part in ("New York", "la chambre", "the office", "du bureau"))


def test_a_live_stream_switches_over_and_back_and_says_so(fault, prose):
    german, stream = read_audio(fault("german"))[:80_000], Recognizer(seed=0).stream(written=True)
    events = stream.push(np.concatenate([german, hush(3), prose])) + stream.close()
    assert [event.code for event in events if isinstance(event, Language)] == ["de", "en"]
    commits = []
    for event in events:
        if isinstance(event, Utterance):
            assert tuple(commits) == event.words
        commits = [*commits, *event.words] if isinstance(event, Commit) else commits
        commits = [] if isinstance(event, Language | Utterance) else commits
    first, *_, last = (event for event in events if isinstance(event, Utterance))
    assert (first.language, last.language, last.checks[-1]) == ("de", "en", "written")


def test_speech_cannot_choose_the_coarser_checks_for_a_stream_that_acts(cli, fault, reader):
    result = cli("transcribe", fault("german"), "--seed", 0, "--withhold")
    assert (result.code, result.out.strip()) == (3, "[another language]")
    assert "--language de" in result.err


def test_a_language_that_we_lack_gets_a_message_and_no_gibberish(cli, reader, tmp_path):
    soundfile.write(tmp_path / "a.wav", espeak(INDONESIAN, "id"), 16_000)
    result = cli("transcribe", tmp_path / "a.wav", "--seed", 0)
    assert result.out.strip() == "[another language]"
    assert "none of the 25 languages" in result.err


def test_strong_accents_stay_on_the_english_path(reader, data):
    rows = [json.loads(line) for line in (data / "people/learners-tune.jsonl").read_text().splitlines()]
    hard = [row for row in rows if row["text"].lower() in ("mark lived in new york", "with my own hand")]
    assert len(hard) == 2
    for row in hard:
        transcript = Recognizer(seed=0, written=True).transcribe(data / "people" / row["audio_filepath"])
        assert (transcript.language, transcript.written.isascii()) == ("en", True)


def test_a_lone_word_is_written_and_music_is_not(written):
    assert written("stop", defense="off").written == "Stop."
    assert written("hold-music").written == ""


def test_what_the_reader_passes_over_is_read_again(reader, data):
    meeting = data / "people/meetings/EN2006a.flac"
    assert "you guys" in Recognizer(written=True, defense="off").transcribe(meeting).written


def test_the_better_reading_stands_and_hot_words_leave_plurals_alone(written):
    assert "corpus" in written("rumble").written.lower().partition("cold")[0]
    assert "two Teslas and three iPhones" in written("plural", hotwords=["Tesla", "iPhone"]).written


def test_a_call_has_both_speakers_in_order(reader, prose, sentence, tmp_path):
    left, right = np.concatenate([prose, hush(2)]), np.concatenate([hush(3.3), sentence])
    soundfile.write(tmp_path / "call.wav", np.stack([left + 0.1 * right, right + 0.1 * left], 1), 16_000)
    assert Recognizer(seed=0, written=True).transcribe(tmp_path / "call.wav").written.splitlines() == [
        "Speaker 1: The sound is cut at secret places before the model hears it.",
        "Speaker 2: Call 555-1212.",
    ]
