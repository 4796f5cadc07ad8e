"""A server in this process, on loopback, and small clients for it."""

import asyncio
import json
import threading
import time
from contextlib import suppress

import httpx
import openai
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect
from wyoming.asr import Transcribe, Transcript
from wyoming.audio import AudioChunk, AudioStart, AudioStop
from wyoming.client import AsyncTcpClient

from streamdef.audio.saving import to_pcm16, wav_bytes
from streamdef.options import load_options
from streamdef.serve.options import Limits, ServerOptions
from streamdef.serve.server import Server
from streamdef.serve.service import Service
from streamdef.serve.starting import bound, loaded, sentences_for
from tests.support import say

END = json.dumps({"type": "end"})


def pcm(text):
    return to_pcm16(say(text)).tobytes()


def wav(text):
    return wav_bytes(say(text))


def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def rest_of(socket):
    events = []
    with suppress(ConnectionClosed):
        while True:
            events.append(json.loads(socket.recv(120)))
    return events


def said(events):
    return [event["text"] for event in events if event["type"] == "utterance"]


class Client:
    def __init__(self, port, wyoming_port, token=None):
        self.port, self.wyoming_port = port, wyoming_port
        self.http = httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=120, trust_env=False)
        self.openai = openai.OpenAI(
            base_url=f"http://127.0.0.1:{port}/v1", api_key=token or "none", max_retries=0
        )

    def transcribe(self, audio, **fields):
        return self.openai.audio.transcriptions.create(model="whisper-1", file=("a.wav", audio), **fields)

    def post(self, audio, name="a.wav", headers=None, **fields):
        return self.http.post(
            "/v1/audio/transcriptions", files={"file": (name, audio)}, data=fields, headers=headers
        )

    def socket(self, query="rate=16000", **options):
        return connect(f"ws://127.0.0.1:{self.port}/v1/stream?{query}", proxy=None, max_queue=None, **options)

    def stream(self, *frames, **options):
        with self.socket(**options) as socket:
            with suppress(ConnectionClosed):
                for frame in (*frames, END):
                    socket.send(json.dumps(frame) if isinstance(frame, dict) else frame)
            return rest_of(socket)

    def assist(self, audio, **wanted):
        """As Home Assistant's speech-to-text entity does it, and with what it gets before the transcript."""

        async def talk():
            async with AsyncTcpClient("127.0.0.1", self.wyoming_port) as client:
                await client.write_event(Transcribe(**{"language": "en"} | wanted).event())
                await client.write_event(AudioStart(rate=16_000, width=2, channels=1).event())
                for start in range(0, len(audio), 640):
                    await client.write_event(AudioChunk(16_000, 2, 1, audio[start : start + 640]).event())
                await client.write_event(AudioStop().event())
                others = []
                while (event := await client.read_event()) is not None:
                    if Transcript.is_type(event.type):
                        return Transcript.from_event(event).text
                    others.append(event.data)
                return others

        return asyncio.run(asyncio.wait_for(talk(), 120))

    def metric(self, name):
        lines = self.http.get("/metrics").text.splitlines()
        return sum(float(line.rpartition(" ")[2]) for line in lines if line.startswith(f"streamdef_{name}"))


class Running(Client):
    def __init__(self, chosen=None, settings=None, limits=None, **given):
        own = load_options(**{"seed": 0, "device": "cpu"} | (settings or {}) | (chosen or {}))
        options = ServerOptions(port=0, limits=Limits(**{"streams": 8} | (limits or {})), **given)
        sentences = sentences_for(options, None)
        self._holds_models = loaded(own)
        self.service = Service(own, options, options.limits.streams, sentences)
        sockets = [bound(options.host, 0) for _ in range(2)]
        super().__init__(*(one.getsockname()[1] for one in sockets), options.token)
        self.server = Server(self.service, *sockets)
        self.thread = threading.Thread(target=self.server.run, daemon=True)
        self.thread.start()

    def hold(self):
        """Keep the worker from working, until the event that this gives is set."""
        self.service.worker.post((free := threading.Event()).wait)
        return free

    def close(self):
        self.server.stop()
        self.thread.join(60)
        assert not self.thread.is_alive()
        self.http.close()
        self.openai.close()
