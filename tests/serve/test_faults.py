"""What real clients and real machines do to a server."""

import errno
import io
import signal
import socket
import time
from contextlib import ExitStack

import httpx
import numpy as np
import openai
import pytest
import soundfile

from streamdef.serve import uploads
from streamdef.ui.signals import stopping_on_signal
from tests.serve.clients import pcm, until, wav
from tests.serve.test_server import TOKEN
from tests.serve.test_wyoming import request
from tests.support import hush, say


@pytest.fixture
def slow(serve, monkeypatch):
    """A server whose work takes three times as long as its client waits for a byte."""
    parts = uploads.Upload.parts

    def late_parts(self, job, **given):
        job.rest(3.0)
        return parts(self, job, **given)

    monkeypatch.setattr(uploads.Upload, "parts", late_parts)
    server = serve(limits={"silence_s": 0.1})
    server.openai = server.openai.with_options(timeout=1.0)
    return server


def test_a_reply_that_outlasts_the_clients_timeout_arrives(slow):
    assert slow.transcribe(wav("one two")).text == "One two."
    assert slow.transcribe(wav("one two"), response_format="vtt").startswith("WEBVTT\n\n00:00:00")
    assert [*slow.transcribe(wav("one two"), stream=True)][-1].text == "One two."


def test_and_one_that_then_fails_is_no_text(slow):
    with pytest.raises(httpx.TransportError):
        slow.post(wav("one two four")[:-20_000], withhold="true", response_format="text")


def test_a_list_of_languages_is_held_to_or_refused(serve):
    server = serve()
    for languages, code in ((["en-US", "en-GB"], "en"), (["en", "de"], "en"), (["de", "de-AT"], "de")):
        assert [one.code for one in server.transcribe(wav("one"), languages=languages).languages] == [code]
    assert server.transcribe(wav("one two"), languages=["de", "nl"]).languages[0].code in ("de", "nl")
    with pytest.raises(openai.BadRequestError, match="ja,zh"):
        server.transcribe(wav("one"), languages=["ja", "zh"])
    with pytest.raises(openai.PermissionDeniedError):
        serve({"withhold": True}).transcribe(wav("one"), languages=["en", "de"])


def test_logprobs_come_when_they_are_asked_for(serve):
    server = serve()
    reply = server.transcribe(wav("one two"), include=["logprobs"])
    assert [(one.token, -1 < one.logprob <= 0) for one in reply.logprobs] == [(" One", True), (" two.", True)]
    assert server.transcribe(wav("one")).logprobs is None


def test_each_speakers_channel_is_read(serve):
    one, two = say("one two"), say("four five")
    call = np.stack([np.concatenate([one, hush(1.25)]), np.concatenate([hush(1.25), two])], 1)
    soundfile.write(file := io.BytesIO(), call, 16_000, format="WAV")
    reply = serve().transcribe(file.getvalue(), response_format="verbose_json")
    assert (reply.text, reply.duration) == ("Speaker 1: One two.\nSpeaker 2: Four five.", 2.5)
    assert [segment.channel for segment in reply.segments] == [1, 2]


def test_a_burst_keeps_to_the_limit_and_cannot_fill_it_without_a_token(serve):
    server, token = serve(token=TOKEN, limits={"connections": 10}), {"Authorization": f"Bearer {TOKEN}"}
    with server.socket(additional_headers=token) as live, ExitStack() as stack:
        burst = [
            stack.enter_context(socket.create_connection(("127.0.0.1", server.port), 30)) for _ in range(20)
        ]
        assert all(b" 503 " in one.recv(20) for one in burst[:11])
        assert server.http.get("/health").status_code == 200
        live.send(pcm("one,"))
        until(lambda: '"utterance"' in live.recv(60))


@pytest.mark.parametrize("kind", ["WAV", "MP3", "AIFF"])
def test_a_file_on_the_socket_is_named_as_one(serve, kind):
    soundfile.write(file := io.BytesIO(), say("one two"), 16_000, format=kind)
    assert serve().stream(file.getvalue())[-1]["code"] == "invalid_audio"


def test_a_wyoming_client_that_half_closes_gets_its_transcript(serve):
    server = serve()
    with socket.create_connection(("127.0.0.1", server.wyoming_port), 30) as client:
        free = server.hold()
        client.sendall(request(pcm("four")) + b'{"type": "audio-stop"}\n')
        client.shutdown(socket.SHUT_WR)
        until(lambda: server.metric("busy_streams"))
        server.service.worker.post(lambda: time.sleep(0.3))
        free.set()
        assert b"Four." in client.makefile("rb").read()


def test_a_full_disk_is_named_in_the_log(serve, monkeypatch, caplog):
    async def fail(*_):
        raise OSError(errno.ENOSPC, "anything")

    monkeypatch.setattr(uploads, "_read_form", fail)
    assert serve().post(wav("one")).status_code == 500
    assert "No space left on device" in caplog.text


def test_an_upload_is_closed_before_it_is_deleted(serve, monkeypatch):
    existed, read = [], uploads.read_blocks

    def watched(path, *given, **more):
        try:
            yield from read(path, *given, **more)
        finally:
            existed.append(path.exists())

    monkeypatch.setattr(uploads, "read_blocks", watched)
    monkeypatch.setattr(uploads, "duration_s", lambda *_, **__: None)
    assert serve(limits={"file_s": 2}).post(wav("one,,,,,,,,,,")).status_code == 413
    assert existed == [True]


def test_a_second_signal_of_any_kind_stops_at_once():
    stops = []
    with stopping_on_signal(lambda: stops.append(True)):
        signal.raise_signal(signal.SIGTERM)
        with pytest.raises(KeyboardInterrupt):
            signal.raise_signal(signal.SIGINT)
    assert stops == [True]
