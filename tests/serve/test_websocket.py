import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from websockets.exceptions import InvalidStatus

from streamdef import Recognizer, to_json
from streamdef.audio.saving import to_pcm16
from tests.serve.clients import END, pcm, rest_of, said, until, wav
from tests.support import say


def test_the_events_are_those_of_the_library_however_the_frames_are_cut(serve):
    audio, stream = pcm("one two, three"), Recognizer(seed=0).stream()
    expected = [to_json(event) for event in stream.push(np.frombuffer(audio, "<i2")) + stream.close()]
    server = serve()
    for size in (len(audio), 641):
        ready, *events = server.stream(*(audio[n : n + size] for n in range(0, len(audio), size)))
        assert ready == {"type": "ready", "source": "websocket", "device": "cpu float32", "defense": "guard"}
        assert events == expected
    assert said(expected) == ["one two", "three"]


def test_another_rate_and_two_channels(serve):
    audio = to_pcm16(np.stack([say("one two").repeat(3)] * 2, 1)).tobytes()
    assert said(serve().stream(audio, query="rate=48000&channels=2")) == ["one two"]


def test_options_hold_from_where_they_are_sent(serve):
    events = serve().stream(
        pcm("one,"),
        {"type": "options", "written": True},
        pcm("four,"),
        {"phrases": ["two"]},
        pcm("five five"),
    )
    one, two, three = (event for event in events if event["type"] == "utterance")
    assert ("written" in one, two["written"], three["rejected_text"]) == (False, "Four.", "five five")


def test_a_sender_that_falls_silent_gets_its_verdict(serve):
    with serve().socket() as socket:
        socket.send(pcm("one two"))
        assert next(event for event in map(json.loads, socket) if event["type"] == "utterance")["cleared"]


@pytest.mark.parametrize(
    ("chosen", "options", "code"),
    [
        *(
            ({}, {name: 1}, "forbidden_option")
            for name in ("seed", "defense", "false_alarm_rate", "model", "config", "pause_s")
        ),
        *(({}, {name: "README.md"}, "forbidden_option") for name in ("grammar", "commands", "speaker")),
        ({}, {"hotwords": "README.md"}, "invalid_value"),
        ({}, {"phrases": "README.md"}, "invalid_value"),
        ({}, {"digits": {"model": "README.md"}}, "invalid_value"),
        ({}, {"witthold": True}, "invalid_value"),
        ({}, {"type": "stop"}, "invalid_value"),
        ({}, {"language": "de", "phrases": ["one"]}, "invalid_value"),
        ({}, "[", "invalid_value"),
        ({}, {"phrases": ["1234 " * 30] * 20}, "invalid_value"),
        ({}, {"phrases": [f"{n} {'(on|off) ' * 6}" for n in range(9)]}, "invalid_value"),
        ({}, {"phrases": []}, "invalid_value"),
        ({"phrases": ["one"]}, {"hotwords": ["two"]}, "invalid_value"),
        ({"withhold": True}, {"withhold": False}, "forbidden_option"),
        ({"withhold": True}, {"withhold": 0}, "invalid_value"),
        ({"withhold": True}, {"language": "auto"}, "forbidden_option"),
        ({"strict": True}, {"strict": False}, "forbidden_option"),
        ({"phrases": ["one"]}, {"phrases": None}, "forbidden_option"),
        ({"phrases": ["one"]}, {"digits": True}, "forbidden_option"),
    ],
)
def test_a_refused_option_ends_the_stream_after_its_words(serve, chosen, options, code):
    events = serve(chosen).stream(pcm("one,"), options, pcm("two"))
    assert said(events) == ["one"]
    assert (events[-1]["type"], events[-1]["code"]) == ("error", code)


def test_words_that_a_refusal_cuts_short_are_shown_and_not_acted_on(serve):
    for withhold, text in ((False, "one"), (True, "")):
        *_, utterance, error = serve({"withhold": withhold}).stream(pcm("one"), {"seed": 1}, pcm("two"))
        assert (utterance["text"], utterance["verdict"], error["type"]) == (text, "incomplete", "error")


def test_a_phrase_past_the_limit_is_refused_before_it_is_expanded(serve, monkeypatch):
    server = serve()
    monkeypatch.setattr("streamdef.serve.permissions.wordings", None)
    for phrase in ("a" * 500_000, "a" * 201):
        assert server.stream({"phrases": [phrase]})[-1]["code"] == "invalid_value"


def test_a_form_cannot_weaken_the_server_either(serve):
    server = serve({"withhold": True})
    for name, value in {
        "seed": "1",
        "defense": "off",
        "withhold": "false",
        "speaker": "a",
        "language": "de",
    }.items():
        assert server.post(wav("one"), **{name: value}).json()["error"]["param"] == name


def test_a_withholding_server_gives_no_word_before_its_verdict(serve, five_is_suspect):
    events = serve({"withhold": True}).stream({"withhold": None, "written": True}, pcm("five, , , one"))
    assert [event["text"] for event in events if event.get("text")] == ["one", "one"]


@pytest.mark.parametrize("query", ["rate=1", "rate=x", "channels=0", "seed=1"])
def test_a_bad_address_is_refused(serve, query):
    with pytest.raises(InvalidStatus, match="400"):
        serve().stream(query=query)


def test_a_frame_past_the_limit_and_an_idle_stream_are_closed(serve):
    server = serve(limits={"frame_bytes": 50_000, "idle_s": 1})
    with server.socket() as socket:
        socket.send(pcm("one"))
        socket.send(bytes(50_001))
        rest_of(socket)
        assert socket.close_code == 1009
    with server.socket() as socket:
        assert rest_of(socket)[-1]["code"] == "timeout"


def test_a_sender_that_runs_ahead_waits_and_loses_nothing(serve):
    events = serve(limits={"backlog_bytes": 100_000}).stream(*[pcm("one two,")] * 8)
    assert said(events) == ["one two"] * 8


def test_streams_do_not_mix(serve):
    server, texts = serve(), ["one two one", "three four", "five five two", "four one"]
    with ThreadPoolExecutor(len(texts)) as pool:
        heard = pool.map(lambda text: said(server.stream(pcm(f"{text}, {text}"))), texts)
    assert list(heard) == [[text, text] for text in texts]


def test_only_speech_counts_against_the_capacity(serve, monkeypatch):
    monkeypatch.setattr("streamdef.serve.service.BUSY_S", 60)
    server = serve(limits={"streams": 1})
    with server.socket() as silent, server.socket() as speaking:
        silent.send(bytes(3200))
        speaking.send(pcm("one two"))
        until(lambda: server.service.busy_streams)
        with pytest.raises(InvalidStatus) as caught:
            server.stream()
        assert (caught.value.response.status_code, caught.value.response.headers["Retry-After"]) == (503, "5")
        assert server.post(wav("one")).status_code == 503
        assert server.assist(pcm("one"))[0]["code"] == "over_capacity"
        silent.send(pcm("four"))  # it was accepted, so it is served
        for socket, text in ((silent, "four"), (speaking, "one two")):
            socket.send(END)
            assert said(rest_of(socket)) == [text]
    assert said(server.stream(pcm("five"))) == ["five"]


def test_the_work_of_a_client_that_has_gone_is_dropped(serve):
    server = serve()
    with server.socket() as socket:
        socket.recv()
        free = server.hold()
        socket.send(pcm("one two, " * 8))
    until(lambda: not server.metric("open_streams"))
    free.set()
    until(lambda: not server.service.worker.jobs)
    assert server.metric("utterances_total") == 0


def test_a_failing_model_costs_one_stream(serve, tones, monkeypatch):
    server = serve()
    with monkeypatch.context() as patch:
        patch.setattr(tones, "read", None)
        assert server.stream(pcm("one two"))[-1]["code"] == "server_error"
        assert server.post(wav("one")).status_code == 500
    assert said(server.stream(pcm("one two"))) == ["one two"]


def test_a_file_in_the_place_of_pcm_is_named(serve):
    assert serve().stream(b"OggS" + bytes(100))[-1]["code"] == "invalid_audio"
