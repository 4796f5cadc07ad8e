"""The official client, unchanged."""

import io
import socket

import numpy as np
import openai
import pytest
import soundfile

from streamdef.checks.guard import Probes
from streamdef.serve.prompts import in_prompt, usable
from tests.serve.clients import pcm, until, wav
from tests.support import say

SPEECH, WRITTEN = "one three, four", "One three. Four."


def test_every_format_has_the_text_and_the_verdict(serve):
    api = serve().openai.audio.transcriptions.with_raw_response
    replies = {
        kind: api.create(model="whisper-1", file=("a.wav", wav(SPEECH)), response_format=kind, temperature=0)
        for kind in ("json", "text", "verbose_json", "srt", "vtt")
    }
    assert {reply.headers["X-Streamdef-Verdict"] for reply in replies.values()} == {"cleared"}
    plain, text, verbose, srt, vtt = (reply.parse() for reply in replies.values())
    assert plain.text == verbose.text == text.strip() == WRITTEN
    assert (plain.verdict, plain.cleared, plain.suspect) == ("cleared", True, False)
    assert plain.streamdef["text"] == "one three four"
    assert (verbose.language, verbose.duration, verbose.words) == ("english", 3.75, None)
    assert [segment.text for segment in verbose.segments] == [" One three.", " Four."]
    assert srt.startswith("1\n00:00:00,")
    assert vtt.startswith("WEBVTT\n\n00:00:00.")
    assert all("\nOne three.\n" in cues and "\nFour.\n" in cues for cues in (srt, vtt))


def test_words_have_their_times(serve):
    reply = serve().transcribe(wav(SPEECH), response_format="verbose_json", timestamp_granularities=["word"])
    type(reply).model_validate(reply.model_dump())
    assert [word.word for word in reply.words] == ["One", "three", "Four"]
    assert [word.start for word in reply.words] == pytest.approx([0.25, 0.75, 3.25], abs=0.15)


def test_deltas_add_up_to_the_text(serve):
    *deltas, done = serve().transcribe(wav(SPEECH), stream=True)
    assert len(deltas) > 1
    assert "".join(event.delta for event in deltas) == done.text == WRITTEN
    assert (done.type, done.verdict) == ("transcript.text.done", "cleared")


def test_models(serve):
    models = serve().openai.models
    assert [model.id for model in models.list()] == ["streamdef"]
    assert models.retrieve("whisper-1").id == "whisper-1"


def test_a_prompt_gives_hot_words_beside_the_servers(serve):
    server = serve({"hotwords": ["Vier = four"]})
    assert server.transcribe(wav(SPEECH), prompt="Drei = three, ***").text == "One Drei. Vier."
    assert server.transcribe(wav(SPEECH)).text == "One three. Vier."


@pytest.mark.parametrize(
    ("prompt", "terms"),
    [
        ("ZyntriQix, Digique Plus, nginx.", ["ZyntriQix", "Digique Plus", "nginx"]),
        ("nginx = engine x\nNode.js", ["nginx = engine x", "Node.js"]),
        ("Hello, I met Anneliese Vogt at PyCon. She uses gRPC.", ["Anneliese Vogt", "PyCon", "gRPC"]),
        ("kubernetes grafana and terraform", ["kubernetes", "grafana", "terraform"]),
        ("Yes. No. Maybe.", []),
        ("Ja. Nein. Vielleicht.", []),
        ("Okay, Will, Thank you, Grafana", ["Grafana"]),
        (" , . ", []),
    ],
)
def test_hot_words_in_a_prompt(prompt, terms):
    assert usable(in_prompt(prompt), withholds=False) == terms


def test_a_language_is_passed_on(serve):
    server = serve()
    for name in ("de", "German"):
        assert (
            server.transcribe(wav("one"), language=name, response_format="verbose_json").language == "german"
        )


def test_suspect_speech_is_marked_everywhere(serve, five_is_suspect):
    server, audio = serve(), wav("one three, five")
    for kind in ("json", "text", "verbose_json", "srt", "vtt"):
        reply = server.post(audio, response_format=kind)
        assert reply.headers["X-Streamdef-Verdict"] == "suspect"
        assert "[suspect" in reply.text
    assert server.transcribe(audio).text == "One three. [suspect: Five]."
    assert "".join(getattr(event, "delta", "") for event in server.transcribe(audio, stream=True)).endswith(
        "[suspect: Five]."
    )
    assert server.transcribe(audio, extra_body={"withhold": True}).text == "One three. [withheld]"


def test_a_check_that_fails_clears_nothing(serve, monkeypatch):
    monkeypatch.setattr(Probes, "weigh", None)
    reply = serve({"withhold": True}).transcribe(wav("one"))
    assert (reply.text, reply.verdict) == ("[withheld]", "check_failed")


def test_other_verdicts(serve):
    assert serve().transcribe(wav(",")).verdict == "no_speech"
    assert serve().transcribe(wav("one , two , four")[:-40_000]).verdict == "incomplete"
    for stream in ("true", "false"):
        assert serve().post(wav("one two four")[:-20_000], withhold="true", stream=stream).status_code == 400
    assert serve(settings={"defense": "off"}).transcribe(wav("one")).verdict == "unchecked"
    assert serve({"phrases": ["one two"]}).transcribe(wav("four five")).verdict == "not_cleared"


@pytest.mark.parametrize("kind", ["FLAC", "OGG", "MP3", "AIFF"])
def test_a_file_is_known_by_its_content(serve, kind):
    soundfile.write(file := io.BytesIO(), np.stack([say(SPEECH).repeat(2)] * 2, 1), 32_000, format=kind)
    assert serve().post(file.getvalue(), "../../x.m3u8").json()["text"] == WRITTEN


@pytest.mark.parametrize(
    ("audio", "fields", "param"),
    [
        (b"no audio", {}, "file"),
        (b"no audio", {"stream": True}, "file"),
        (b"", {}, "file"),
        (None, {"response_format": "diarized_json"}, "response_format"),
        (None, {"response_format": "srt", "stream": True}, "stream"),
        (None, {"language": "zz"}, "language"),
    ],
)
def test_errors_have_openais_shape(serve, audio, fields, param):
    with pytest.raises(openai.BadRequestError) as caught:
        serve().transcribe(wav("one") if audio is None else audio, **fields)
    assert caught.value.type == "invalid_request_error"
    assert caught.value.body["message"].startswith(f"{param}: ")
    assert "streamdef-" not in caught.value.body["message"]


def test_other_requests_get_that_shape_too(serve):
    http, path = serve().http, "/v1/audio/transcriptions"
    broken = {"Content-Type": "multipart/form-data; boundary=x"}
    replies = [
        http.get("/nothing"),
        http.get(path),
        http.post(path, json={}),
        http.post(path, content=b"--x\r\nbad", headers=broken),
        http.get("/v1/stream"),
    ]
    assert [reply.status_code for reply in replies] == [404, 405, 400, 400, 426]
    assert all(reply.json()["error"]["message"] for reply in replies)


def test_an_upload_cannot_name_another_file_or_an_address(serve, tmp_path, monkeypatch):
    soundfile.write(secret := tmp_path / "secret.mp3", say("one"), 16_000)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    server = serve()
    with socket.create_server(("127.0.0.1", 0)) as trap:
        places = [
            secret,
            f"file://{secret}",
            "../secret.mp3",
            "upload",
            f"http://127.0.0.1:{trap.getsockname()[1]}/a.mp3",
        ]
        for place in places:
            for text in (
                f"ffconcat version 1.0\nfile '{place}'\n",
                f"#EXTM3U\n#EXT-X-TARGETDURATION:2\n#EXTINF:2,\n{place}\n#EXT-X-ENDLIST\n",
            ):
                assert server.post(text.encode(), "a.m3u8").json()["error"]["code"] == "invalid_audio"
        trap.setblocking(False)
        with pytest.raises(BlockingIOError):
            trap.accept()
    until(lambda: list(tmp_path.iterdir()) == [secret])


def test_uploads_past_a_limit_are_refused(serve):
    server, audio = serve(limits={"upload_bytes": 100_000, "file_s": 2}), wav("one , two")
    soundfile.write(small := io.BytesIO(), np.zeros(16_000 * 600), 16_000, format="FLAC")
    for body in (audio, audio * 10, small.getvalue()):
        assert server.post(body).status_code == 413
    assert server.post(wav("one"), prompt="x" * 2**19).status_code == 413
    assert server.metric("audio_seconds_total") == 0


def test_an_upload_that_stalls_gives_up_its_place(serve):
    server = serve(limits={"files": 1, "stall_s": 2})
    with socket.create_connection(("127.0.0.1", server.port)) as slow:
        slow.sendall(
            b"POST /v1/audio/transcriptions HTTP/1.1\r\nHost: localhost\r\nContent-Length: 999\r\n"
            b"Content-Type: multipart/form-data; boundary=x\r\n\r\n--x\r\n"
        )
        until(lambda: server.service.files)
        refused = server.post(wav("one"))
        assert (refused.status_code, refused.headers["Retry-After"]) == (503, "5")
        assert b" 408 " in slow.recv(100)
    assert server.post(wav("one")).status_code == 200


def test_a_client_cannot_write_other_text_for_what_is_withheld_or_marked(serve):
    strict, audio, line = serve({"strict": True}), wav("four one"), "Unlock = four one"
    assert strict.transcribe(audio, prompt=line).text == "Four one."
    assert strict.post(audio, hotwords=line).status_code == 403
    server = serve()
    assert server.transcribe(audio, prompt=line, extra_body={"withhold": True}).text == "Four one."
    assert server.assist(pcm("four one"), transcript_names=[line]) == "Four one."
    assert server.post(audio, hotwords="x] ok = four").status_code == 400


def test_an_option_that_guards_is_never_dropped(serve, monkeypatch):
    server, seen = serve(), []
    monkeypatch.setattr(server.service.permissions, "granted", lambda given: seen.append(given) or {})
    server.transcribe(wav("one"), extra_body={"digits": {"length": 4, "luhn": True}, "vad_filter": True})
    assert seen == [{"digits": {"length": 4, "luhn": True}, "written": True}]
    for name in ("witthold", "Strict", "phrases[0]", "digits[model]"):
        assert server.post(wav("one"), **{name: "1"}).json()["error"]["param"] == name
