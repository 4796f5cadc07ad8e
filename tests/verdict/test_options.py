import gc
from concurrent.futures import ThreadPoolExecutor

import pytest

from streamdef import Recognizer, StreamdefError, StreamOptions
from streamdef.options import Options
from streamdef.settings import Settings
from tests.audio.test_microphone import plug  # noqa: F401
from tests.support import say


def texts(events):
    return [event.text for event in events if event.type == "utterance"]


def test_an_option_holds_for_one_call_and_the_recognizers_are_the_default(tones):
    recognizer, audio = Recognizer(seed=0, phrases=["one"]), say("one, two")
    assert recognizer.transcribe(audio, phrases=["two"]).text == "two"
    assert recognizer.transcribe(audio, phrases=None).text == "one two"
    assert recognizer.transcribe(audio, withhold=True, grammar=None).text == "one"


def test_an_open_stream_changes_from_its_next_utterance_on(tones):
    stream, audio = Recognizer(seed=0).stream(), say("one two three four five, one, three,")
    events = stream.push(audio[:32_000])
    stream.update(phrases=["three"])
    stream.update(withhold=True)
    events += stream.push(audio[32_000:])
    assert texts(events) == ["one two three four five", "", "three"]
    assert [event.type for event in events[-4:]] == ["utterance", "utterance", "commit", "utterance"]


def test_a_listener_changes_too_and_is_released_with_its_loop(tones, plug):  # noqa: F811
    device, heard = plug(say("one, two, two,")), []
    listener = Recognizer(seed=0).listen(phrases=["one"])
    for event in listener:
        if event.type == "utterance" and len(heard := [*heard, event.text]) == 2:
            listener.update(phrases=None)
        if len(heard) == 3:
            break
    assert heard == ["one", "", "two"]
    gc.disable()
    del listener
    gc.enable()
    assert device.streams[0].closed


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"seed": 1}, "not an option of a stream"),
        ({"phrases": "one"}, "phrases"),
        ({"phrases": ["one"], "digits": True}, "not both"),
        ({"digits": 4}, "Digits"),
        ({"speaker": "gone.profile"}, "No such file"),
        ({"speaker": False}, "Speaker"),
        ({"grammar": "gone.txt"}, "No such file"),
    ],
)
def test_a_bad_option_is_refused_and_changes_nothing(tones, options, cause):
    stream = Recognizer(seed=0).stream(phrases=["two"])
    with pytest.raises(StreamdefError, match=cause):
        stream.update(**options)
    assert texts(stream.push(say("one, two,"))) == ["", "two"]


def test_a_stream_cannot_withhold_without_a_verdict(tones):
    with pytest.raises(StreamdefError, match="withhold needs"):
        Recognizer(defense="off").stream(withhold=True)


def test_threads_share_a_recognizer_and_nothing_else(tones):
    recognizer, words = Recognizer(seed=0), ["one", "two", "three", "four"] * 2
    with ThreadPoolExecutor(4) as pool:
        found = pool.map(
            lambda word: recognizer.transcribe(say("one, two, three, four"), phrases=[word]), words
        )
    assert [transcript.text for transcript in found] == words


def test_every_option_of_a_stream_is_a_typed_keyword():
    own = Options.model_fields.keys() - Settings.model_fields.keys()
    assert set(StreamOptions.__annotations__) == {*own, "grammar"}
