"""With the `wyoming` package's client, in Home Assistant's order of messages."""

import asyncio
import socket
import struct
import time

import pytest
from wyoming.client import AsyncTcpClient
from wyoming.info import Describe, Info

from tests.serve.clients import pcm, until


def describe(server):
    async def ask():
        async with AsyncTcpClient("127.0.0.1", server.wyoming_port) as client:
            await client.write_event(Describe().event())
            return Info.from_event(await client.read_event())

    (program,) = asyncio.run(ask()).asr
    assert program.installed and program.models[0].installed
    return program.models[0].languages


def test_it_names_the_languages_that_a_client_may_ask_for(serve):
    assert len(describe(serve())) == 25
    assert describe(serve({"strict": True})) == describe(serve(language="en")) == ["en"]


def test_a_request_gets_written_text(serve):
    server = serve()
    assert server.assist(pcm("four one")) == server.assist(pcm("four one"), language="en-GB") == "Four one."
    assert server.assist(pcm("four"), transcript_names=["fOUr", "?"]) == "fOUr."
    assert server.assist(pcm(",")) == server.assist(b"") == ""


def test_suspect_speech_gives_an_error_and_a_log_line_without_it(serve, five_is_suspect, caplog):
    assert serve().assist(pcm("one three, five")) == [
        {"code": "suspect", "text": "That audio looks crafted."}
    ]
    assert [record.getMessage() for record in caplog.records] == ["A request was refused: suspect."]


def test_no_word_of_the_second_reader_alone_gets_out(serve, tone_reader):
    tone_reader.mishears = {"four": "two"}
    assert serve().assist(pcm("four three")).lower() == "four three."


def test_a_refusal_ends_the_connection_since_home_assistant_would_wait(serve):
    server = serve(limits={"command_s": 2})
    assert server.assist(pcm("one"), language="zz")[0]["text"].startswith("language: ")
    assert server.assist(pcm("one, two"))[0]["code"] == "too_large"


@pytest.mark.parametrize(
    "message",
    [
        b"POST / HTTP/1.1\r\n",
        b"[]\n",
        b"{}\n",
        b'{"type": "transcribe", "data": 3}\n',
        b'{"type": "audio-chunk", "payload_length": 99999999999}\n',
        b'{"type": "audio-chunk", "data": {"rate": 0, "width": 2, "channels": 1}}\n',
        b"x" * 100_000,
    ],
    ids=range(7),
)
def test_a_bad_message_ends_only_its_own_connection(serve, message, caplog):
    server = serve()
    with socket.create_connection(("127.0.0.1", server.wyoming_port), 30) as client:
        client.sendall(message)
        try:
            assert b"transcript" not in client.makefile("rb").read()
        except ConnectionResetError:
            assert len(message) > 2**16
    assert server.assist(pcm("four")) == "Four."
    assert all(record.getMessage().startswith("A request was refused") for record in caplog.records)


def request(audio):
    header = (
        '{"type": "audio-chunk", "data": {"rate": 16000, "width": 2, "channels": 1}, "payload_length": %d}\n'
    )
    return (header % len(audio)).encode() + audio


def test_requests_that_end_together_keep_to_the_capacity_and_one_that_leaves_frees_it(serve):
    server, stop = serve(limits={"streams": 1}), b'{"type": "audio-stop"}\n'
    first, second = (socket.create_connection(("127.0.0.1", server.wyoming_port), 30) for _ in range(2))
    free = server.hold()
    with first, second:
        for client in (first, second):
            client.sendall(request(pcm("one")))
        until(lambda: server.metric("open_streams") == 2)
        first.sendall(stop)
        until(lambda: server.metric("busy_streams"))
        second.sendall(stop)
        assert b"over_capacity" in second.makefile("rb").read()
        first.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))  # it is reset
    until(lambda: not server.metric("open_streams"))
    free.set()
    until(lambda: not server.service.worker.jobs)
    assert server.metric("utterances_total") == 0


def test_pings_do_not_keep_a_request_open_for_ever(serve):
    server = serve(limits={"command_s": 0.5, "stall_s": 0.5})
    with socket.create_connection(("127.0.0.1", server.wyoming_port), 30) as client:
        client.sendall(b'{"type": "transcribe"}\n')
        for _ in range(100):
            client.sendall(b'{"type": "ping"}\n')
            if b"error" in client.recv(1000):
                return
            time.sleep(0.1)
    pytest.fail("it is still open")
