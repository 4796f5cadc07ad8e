"""Access, limits, metrics, logs, and the command."""

import json
import re
import signal
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor

import openai
import pytest
from prometheus_client.parser import text_string_to_metric_families
from websockets.exceptions import InvalidStatus

from streamdef.audio.saving import to_pcm16, wav_bytes
from tests.serve.clients import Client, pcm, rest_of, said, until, wav
from tests.support import SECOND_SENTENCE, STREAMDEF

TOKEN = "0123456789abcdef"


def test_a_token_guards_all_but_health(serve):
    server = serve(token=TOKEN)
    assert server.transcribe(wav("four")).text == "Four."
    assert said(server.stream(pcm("four"), additional_headers={"Authorization": f"Bearer {TOKEN}"})) == [
        "four"
    ]
    assert server.http.get("/health").json()["status"] == "ok"
    assert server.http.get("/metrics").status_code == server.post(wav("one")).status_code == 401
    with pytest.raises(openai.AuthenticationError):
        server.openai.with_options(api_key=TOKEN[:-1]).models.list()
    with pytest.raises(InvalidStatus, match="401"):
        server.stream()


def test_a_page_from_another_origin_is_kept_out(serve):
    server = serve(origins=("http://localhost:3000/",))
    for origin in ("https://pages.example", "null", "http://localhost:3001"):
        with pytest.raises(InvalidStatus, match="403"):
            server.stream(origin=origin)
        assert server.post(wav("one"), headers={"Origin": origin}).status_code == 403
    for origin in ("http://localhost:3000", f"http://127.0.0.1:{server.port}"):
        assert said(server.stream(pcm("one"), origin=origin)) == ["one"]
    page = {"Origin": "http://localhost:3000"}
    for reply in (
        server.http.options("/v1/audio/transcriptions", headers=page),
        server.post(wav("one"), headers=page),
    ):
        assert (reply.is_success, reply.headers["Access-Control-Allow-Origin"]) == (True, page["Origin"])
    assert "Access-Control-Allow-Origin" not in server.http.get("/health", headers={"Origin": "null"}).headers
    rebound = {"Host": "pages.example", "Origin": "http://pages.example"}
    assert server.post(wav("one"), headers=rebound).json()["error"]["code"] == "forbidden_host"


@pytest.mark.parametrize(
    ("token", "flags", "cause"),
    [
        ("", ["--host", "0.0.0.0"], "needs a token"),
        ("", ["--host", ""], "needs a token"),
        ("short", [], "at least 16"),
        (TOKEN, ["--host", "0.0.0.0", "--wyoming", 10300], "--wyoming-without-token"),
    ],
)
def test_it_does_not_start_unsafely(cli, monkeypatch, token, flags, cause):
    monkeypatch.setenv("STREAMDEF_TOKEN", token)
    monkeypatch.setattr("streamdef.serve.starting.serve", lambda *_: None)
    result = cli("serve", *flags)
    assert result.code == 1
    assert cause in result.err


def test_a_port_that_is_taken_gets_one_line(cli):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        result = cli("serve", "--port", taken.getsockname()[1])
    assert (result.code, len(result.err.splitlines())) == (1, 1)
    assert "in use" in result.err


def test_connections_are_limited_in_number_and_in_idleness(serve):
    server = serve(limits={"connections": 1, "idle_s": 2})
    with socket.create_connection(("127.0.0.1", server.port), 30) as idle:
        idle.sendall(b"GET /health HTTP/1.1\r\nHost: localhost\r\n\r\n")
        assert b" 200 " in idle.recv(20)
        refused = server.http.get("/health")
        assert (refused.status_code, refused.headers["Retry-After"]) == (503, "5")
        idle.makefile("rb").read()
    until(lambda: server.http.get("/health").status_code == 200)


def test_metrics_count_and_logs_hold_no_text_unless_asked(serve, five_is_suspect, caplog):
    server = serve()
    server.stream(pcm("one two, five"))
    families = {one.name for one in text_string_to_metric_families(server.http.get("/metrics").text)}
    assert {
        "streamdef_commit_delay_seconds",
        "streamdef_busy_seconds",
        "streamdef_backlog_seconds",
    } <= families
    assert server.metric("commit_delay_seconds_count") == 3
    assert server.metric("audio_seconds_total") == pytest.approx(3.75)
    for verdict in ("cleared", "suspect"):
        assert server.metric(f'utterances_total{{protocol="websocket",verdict="{verdict}"}}') == 1
    assert "one two" not in caplog.text
    serve(logs_text=True).stream(pcm("one two"))
    assert 'cleared: "one two"' in caplog.text


def test_stopping_lets_open_requests_finish(serve):
    server = serve()
    with (
        ThreadPoolExecutor() as pool,
        server.socket() as live,
        socket.create_connection(("127.0.0.1", server.wyoming_port)),
    ):
        free = server.hold()
        live.send(pcm("one two"))
        upload, command = pool.submit(server.transcribe, wav("four")), pool.submit(server.assist, pcm("five"))
        until(lambda: server.service.files and server.metric("open_streams") == 2)
        server.server.stop()
        free.set()
        assert (said(rest_of(live)), live.close_code) == (["one two"], 1001)
        assert (upload.result().text, command.result()) == ("Four.", "Five.")
        server.thread.join(30)
        assert not server.thread.is_alive()


def test_speech_that_stopping_cuts_short_is_not_acted_on(serve):
    server = serve({"withhold": True}, limits={"last_words_s": 0.0})
    with server.socket() as live:
        live.recv()
        free, (seat,) = server.hold(), server.service._seats
        live.send(pcm("one two"))
        until(lambda: seat.feed.waiting_bytes >= len(pcm("one two")))
        server.server.stop()
        until(lambda: seat.feed._pieces[-1].content is None)
        free.set()
        (utterance,) = (event for event in rest_of(live) if event["type"] == "utterance")
    assert (utterance["text"], utterance["verdict"]) == ("", "incomplete")


@pytest.mark.real_time
def test_the_command_serves_all_three_and_ends_on_sigterm(model, prose):
    command = [*STREAMDEF, "serve", "--port", "0", "--wyoming", "0", "--seed", "0", "--max-streams", "2"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            ready = next(line for line in process.stderr if "Serving on" in line)
            client, audio = (
                Client(*map(int, re.findall(r"127\.0\.0\.1:(\d+)", ready))),
                to_pcm16(prose).tobytes(),
            )
            written = f"{SECOND_SENTENCE.capitalize()}."
            assert client.assist(audio) == written
            assert said(client.stream({"phrases": ["call 555 Dr. Xq"]}, {"phrases": None}, audio)) == [
                SECOND_SENTENCE
            ]
            with ThreadPoolExecutor() as pool:
                upload = pool.submit(client.transcribe, wav_bytes(prose))
                until(lambda: upload.done() or json.loads(client.http.get("/health").text)["files"])
                process.send_signal(signal.SIGTERM)
                assert upload.result().text == written
            assert (process.wait(60), process.stderr.read()) == (
                0,
                "streamdef: Finishing open requests. Another signal stops at once.\n",
            )
        finally:
            process.kill()
