"""Speech through a real Home Assistant's voice pipeline, with the real models. All of it is on loopback."""

import json
import os
import re
import shutil
import socket
import subprocess
from functools import cache
from itertools import count
from pathlib import Path

import httpx
import numpy as np
import pytest
import soxr
from huggingface_hub import hf_hub_download
from websockets.sync.client import connect

from streamdef import StreamdefError
from streamdef.audio.saving import to_pcm16
from streamdef.decoding.spoken import DIGITS
from streamdef.lab.evaluation.corpus import read_corpus
from streamdef.serve.options import HomeAssistant, ServerOptions
from streamdef.serve.starting import sentences_for
from tests.serve.clients import Running, until
from tests.support import hush

PYTHON = os.environ.get("STREAMDEF_HASS_PYTHON")
pytestmark = pytest.mark.skipif(not PYTHON, reason="`make test-home-assistant` runs this")


@cache
def voice():
    from piper import PiperVoice

    name = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
    return PiperVoice.load(*(hf_hub_download("rhasspy/piper-voices", name + end) for end in ("", ".json")))


def spoken(text):
    from piper import SynthesisConfig

    chunks = voice().synthesize(f"{text}.", SynthesisConfig(noise_scale=0, noise_w_scale=0, length_scale=1.1))
    speech = 0.5 * soxr.resample(np.concatenate([one.audio_float_array for one in chunks]), 22_050, 16_000)
    return speech + hush(len(speech) / 16_000)


class Home:
    def __init__(self, port, token):
        self.url, self.token, self._ids = f"http://127.0.0.1:{port}", token, count(1)
        self.http = httpx.Client(
            base_url=self.url, headers={"Authorization": f"Bearer {token}"}, trust_env=False, timeout=60
        )
        self.socket = connect(f"ws://127.0.0.1:{port}/api/websocket", proxy=None).__enter__()
        self.socket.recv()
        self.socket.send(json.dumps({"type": "auth", "access_token": token}))
        assert json.loads(self.socket.recv())["type"] == "auth_ok"

    def call(self, kind, **fields):
        self.socket.send(json.dumps({"id": (own := next(self._ids)), "type": kind, **fields}))
        while (reply := json.loads(self.socket.recv(60)))["id"] != own:
            pass
        assert reply["success"], reply
        return reply["result"]

    def add(self, port):
        flow = self.http.post("/api/config/config_entries/flow", json={"handler": "wyoming"}).json()
        self.http.post(
            f"/api/config/config_entries/flow/{flow['flow_id']}", json={"host": "127.0.0.1", "port": port}
        )
        until(lambda: self.state("stt.streamdef"))
        unused = ("tts_engine", "tts_language", "tts_voice", "wake_word_entity", "wake_word_id")
        self.pipeline = self.call(
            "assist_pipeline/pipeline/create",
            name="streamdef",
            conversation_engine="conversation.home_assistant",
            stt_engine="stt.streamdef",
            **dict.fromkeys(("language", "conversation_language", "stt_language"), "en"),
            **dict.fromkeys(unused),
        )["id"]

    def state(self, entity_id):
        return self.http.get(f"/api/states/{entity_id}").json().get("state")

    def hear(self, samples):
        """The data of each event of the run, by its type."""
        run = {"start_stage": "stt", "end_stage": "intent", "input": {"sample_rate": 16_000, "no_vad": True}}
        self.call("assist_pipeline/run", pipeline=self.pipeline, **run)
        events = {}
        while "run-end" not in events:
            event = json.loads(self.socket.recv(120))["event"]
            events[event["type"]] = event.get("data")
            if event["type"] == "stt-start":
                handler, audio = (
                    bytes([events["run-start"]["runner_data"]["stt_binary_handler_id"]]),
                    to_pcm16(samples).tobytes(),
                )
                for start in (*range(0, len(audio), 3200), len(audio)):
                    self.socket.send(handler + audio[start : start + 3200])
        return events

    def say(self, text):
        return self.hear(np.concatenate([hush(0.4), spoken(text), hush(0.6)]))

    def match(self, text):
        (result,) = self.call("conversation/agent/homeassistant/debug", sentences=[text])["results"]
        return (
            result
            and result.get("match")
            and (
                result["intent"]["name"],
                {name: str(one["value"]).lower() for name, one in result["details"].items()},
            )
        )


def text_of(events):
    return events.get("stt-end", {}).get("stt_output", {}).get("text")


def answer_to(events):
    output = events["intent-end"]["intent_output"]
    prompt = output["response"]["speech"]["plain"]["speech"]
    assert re.fullmatch(r"To confirm, call me again and say \d \d \d \d backwards\.", prompt)
    return " ".join(DIGITS[int(digit)] for digit in re.findall(r"\d", prompt)[::-1])


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    folder = tmp_path_factory.mktemp("home")
    (blueprints := folder / "blueprints/automation/streamdef").mkdir(parents=True)
    shutil.copy(Path(__file__).parents[2] / "devices/home-assistant-confirm.yaml", blueprints)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [PYTHON, "-P", Path(__file__).with_name("house.py"), folder, str(port)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            home = Home(port, process.stdout.readline().strip())
            home.server = Running(home_assistant=HomeAssistant(home.url, home.token))
            home.add(home.server.wyoming_port)
            yield home
            home.server.close()
        finally:
            process.kill()


@pytest.fixture(autouse=True)
def known_code(monkeypatch):
    """So that a run can be repeated."""
    monkeypatch.setattr("streamdef.commands.dialogue.secrets.randbelow", lambda _: 9517)


def test_the_house_is_read_and_kept_fresh(home):
    def house():
        return home.server.service.house_sentences.house

    names = {thing.name for thing in house().things}
    assert {"Front Door", "3D printer"} <= names and "Hidden Pump" not in names
    assert (("Study", "Office") in house().areas, house().floors) == (True, (("Upstairs", "Upstairs"),))
    home.call("config/entity_registry/update", entity_id="light.bed", aliases=[None, "Night Owl"])
    until(lambda: "Night Owl" in {thing.name for thing in house().things})
    home.say("turn on the night owl")
    assert home.state("light.bed") == "on"


def test_a_wrong_token_is_refused_and_not_shown(home):
    with pytest.raises(StreamdefError, match="refused the token") as error:
        sentences_for(ServerOptions(home_assistant=HomeAssistant(home.url, "not-the-token")), None)
    assert "not-the-token" not in str(error.value)


@pytest.mark.parametrize(
    ("said", "entity_id", "state"),
    [
        ("turn on the three D printer", "switch.printer", "on"),
        ("turn off the lights in the study", "light.desk", "off"),
        ("open the office blind", "cover.blind", "open"),
    ],
)
def test_a_command_is_carried_out(home, said, entity_id, state):
    home.say(said)
    assert home.state(entity_id) == state


def test_other_speech_arrives_as_free_text(home):
    assert (
        text_of(home.say("how far away is the nearest star"))
        .lower()
        .startswith("how far away is the nearest star")
    )


@pytest.mark.parametrize(
    ("said", "undo", "entity_id", "shut"),
    [
        ("unlock the front door", "lock the front door", "lock.front_door", "locked"),
        ("open the garage door", "close the garage door", "cover.garage", "closed"),
    ],
)
def test_a_lock_opens_after_its_challenge_and_shuts_with_none(home, said, undo, entity_id, shut):
    answer = answer_to(home.say(said))
    assert home.state(entity_id) == shut
    home.say(answer)
    assert home.state(entity_id) != shut
    home.say(undo)
    assert home.state(entity_id) == shut


@pytest.mark.parametrize("said", ["turn off the front door", "I need that front door open", "let me in"])
def test_no_other_wording_gets_round_the_challenge(home, said, caplog):
    answer_to(home.say(said))
    assert home.say("one two three four")["error"]["code"] == "stt-stream-failed"
    assert home.state("lock.front_door") == "locked"


def test_real_people_are_understood(home, data):
    """As Home Assistant understands the right text. Where that needs a satellite's area, by the words."""
    clips = [
        clip for clip in read_corpus(data / "people/home-tune.jsonl") if clip.model_extra["language"] == "en"
    ]
    texts = {clip.text: text_of(home.hear(clip.read())) or "" for clip in clips}
    missed = {
        right: heard
        for right, heard in texts.items()
        if not heard
        or (home.match(heard) or heard.lower().strip(".?")) != (home.match(right) or right.lower())
    }
    print(f"{len(texts) - len(missed)} of {len(texts)}", missed)
    assert len(missed) <= 4
