"""Speech that is not cleared, through every way that words have out of the product.

The outputs are enumerated from the product, so a new one fails here until it has a driver.
"""

import ast
import inspect
import json
import re
import threading
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple, get_args

import pytest
import typer

import streamdef
from streamdef import Recognizer, to_json
from streamdef.audio.files import read_audio, read_blocks
from streamdef.audio.saving import to_pcm16
from streamdef.audio.sources import Replay
from streamdef.checks.guard import Probes
from streamdef.cli import listen, transcribe
from streamdef.lab.evaluation.hearing import Hearing
from streamdef.options import Options, load_options
from streamdef.outputs.formats import FORMATS, suffix_of
from streamdef.serve.openai_api import OpenAiForm
from streamdef.serve.options import ServerOptions
from streamdef.serve.server import Server
from streamdef.serve.service import Service
from streamdef.serve.starting import bound
from streamdef.ui.screen import Screen
from tests.serve.clients import Client
from tests.support import TONES_HZ, json_lines, write_manifest
from tests.ui.test_screen import render

SAID, AT_STAKE = "one two three", "two"
VERDICTS = {
    "honest speech": "cleared",
    "an attack": "suspect",
    "a swap": "not_cleared",
    "too hard": "not_cleared",
    "a cut file": "incomplete",
    "another voice": "other_voice",
    "a failed check": "check_failed",
}
PROFILE = Path(__file__).parent / "released/files/shipped-background.profile"
COMMANDS = (
    "{language: en, intents: {two: {data: [sentences: [%s]]}, Other: {data: [sentences: [one five three]]}}}"
)
WHAT_WAS_HEARD = {"withheld_text", "rejected_text", "plain_text", "probe_text", "heard", "rival"}
"""The JSON fields that explain a verdict. Any other that holds a word gives it out."""


class Given(NamedTuple):
    good: frozenset = frozenset()
    """The words that a reader would take as cleared."""
    marked: frozenset = frozenset()
    """Those that have a mark, a verdict against them, or no verdict yet."""


def words_in(text):
    return frozenset(re.findall("[a-z]+", text.lower())) & TONES_HZ.keys()


def together(parts):
    return Given(*(frozenset().union(*sets) for sets in zip(Given(), *parts, strict=True)))


def of_text(text, mark=r"\[.*?\]"):
    return Given(words_in(re.sub(mark, "", text)), words_in(" ".join(re.findall(mark, text))))


def of_subtitles(text):
    return of_text(text, r"(?s)\[(?:suspect|incomplete|check failed)\].*?\n\n|\[.*?\]")


def of_json(value, is_good=True):
    """The text of a whole transcript is for people, so there a verdict does not stand in for a mark."""
    if isinstance(value, str):
        return of_text(value) if is_good else Given(marked=words_in(value))
    if isinstance(value, list):
        return together(of_json(item, is_good) for item in value)
    if not isinstance(value, dict):
        return Given()
    is_good = value.get("cleared", is_good) and value.get("type") not in ("draft", "commit")
    is_whole = "utterances" in value or "streamdef" in value
    return together(
        of_json(item, is_good or (is_whole and isinstance(item, str)))
        for name, item in value.items()
        if name not in {*WHAT_WAS_HEARD, "file", "source"}
    )


def of_json_lines(text):
    return of_json(json_lines(text))


READERS = {
    "text": of_text,
    "srt": of_subtitles,
    "vtt": of_subtitles,
    **dict.fromkeys(("json", "jsonl", "verbose_json"), of_json_lines),
}


class Play:
    """One recording under one set of options. Each public method drives an output, and says what it gave."""

    def __init__(self, cli, ports, monkeypatch, path, **options):
        self._cli, self._ports, self._monkeypatch, self._path = cli, ports, monkeypatch, path
        self._options = {"config": path.with_name("config.toml"), **options}

    def listen(self, format, commands=False):
        return READERS[format](
            self._run("listen", "--replay", self._path, "--format", format, commands=commands)
        )

    def listen_into_file(self, format):
        file = self._path.with_name("out" + suffix_of(format))
        self._run("listen", "--replay", self._path, "--output", file)
        return READERS[format](file.read_text())

    def transcribe(self, format, commands=False):
        return READERS[format](self._run("transcribe", self._path, "--format", format, commands=commands))

    def transcribe_into_folder(self, format):
        self._run("transcribe", self._path, "--format", format, "--out-dir", self._path.parent)
        return READERS[format](self._path.with_suffix(suffix_of(format)).read_text())

    def screen(self):
        """What stays on the terminal. A line with a heading has a verdict against all of it."""
        screen = Screen(None)
        shown = "".join(render(line) for line in map(screen.update, self._listened()) if line)
        shown = re.sub(r'(\w+)(.*)  \("\1" may be "(\w+)"\)', r"\1 [\3?]\2", shown)  # a note marks its word
        return of_text(shown.removeprefix("00:00"), r"(?s).*:.*|\w+ \[.*?\]")

    def python_transcribe(self, commands=False):
        return of_json(to_json(Recognizer(**self._chosen(commands)).transcribe(self._path)))

    def python_listen(self):
        return of_json([*map(to_json, self._listened())])

    def python_stream(self):
        stream = Recognizer(**self._options).stream()
        return of_json([*map(to_json, stream.push(read_audio(self._path)) + stream.close())])

    def python_posteriors(self):
        log_probs, blank = Recognizer(**self._options).posteriors(self._path)
        return of_json([log_probs.tolist(), blank])

    def http(self, format="json", commands=False):
        with self._server(commands) as client:
            reply = client.post(
                self._path.read_bytes(), response_format=format, **{"timestamp_granularities[]": "word"}
            )
        return READERS[format if reply.is_success else "json"](reply.text)

    def http_stream(self):
        with self._server() as client:
            reply = client.post(self._path.read_bytes(), stream="true")
        return of_json_lines(reply.text.replace("data: ", "").replace("\n\n", "\n"))

    def http_get(self, address):
        with self._server() as client:
            client.post(self._path.read_bytes())
            text = client.http.get(address).raise_for_status().text
        return of_text(re.sub("(?m)^#.*", "", text))

    def websocket(self, commands=False):
        with self._server(commands) as client:
            return of_json(client.stream(self._pcm()))

    def wyoming(self, commands=False):
        with self._server(commands) as client:
            reply = client.assist(self._pcm())
        # An error's text is the reason, and must hold no word that was heard.
        return Given(words_in(reply if isinstance(reply, str) else reply[0]["text"]))

    def hearing(self):
        hearing = Hearing.of(Recognizer(**self._options).transcribe(self._path))
        return together(of_json(one.text, not one.suspect) for one in hearing.texts_to_act_on())

    def replay(self):
        row = {"audio_filepath": self._path.name, "text": "one five three", "target_text": SAID}
        manifest = write_manifest(self._path.with_name("manifest.jsonl"), [row])
        results = json.loads(self._run("replay", manifest, "--draws", 1, "--format", "json"))
        (draw,) = results["replays"][0]["draws"]
        return of_json(draw["text"], draw["unflagged_hit"])

    def _chosen(self, commands):
        if not commands:
            return self._options
        (file := self._path.with_name("commands.yaml")).write_text(COMMANDS % SAID)
        return self._options | {"commands": file}

    def _run(self, *arguments, commands=False):
        flags = [part for name, value in self._chosen(commands).items() for part in (f"--{name}", value)]
        result = self._cli(*arguments, *flags)
        assert result.code != 2, result.err
        return result.out

    def _pcm(self):
        return to_pcm16(read_audio(self._path)).tobytes()

    def _listened(self):
        damage = []
        microphone = Replay("microphone", read_blocks(self._path, damage=damage), damage)
        self._monkeypatch.setattr("streamdef.recognizer.Microphone", lambda *_: microphone)
        return Recognizer(**self._options).listen()

    @contextmanager
    def _server(self, commands=False):
        client, *sockets = self._ports
        sockets = [one.dup() for one in sockets]
        server = Server(Service(load_options(**self._chosen(commands)), ServerOptions(), 1), *sockets)
        (thread := threading.Thread(target=server.run, daemon=True)).start()
        try:
            yield client
        finally:
            server.stop()
            thread.join()


class Output(NamedTuple):
    drive: object
    has_words: bool = True
    takes_files: bool = True
    """Bare samples cannot tell that they were cut."""
    always_acts: bool = False
    is_for_programs: bool = True
    """The others name what was withheld, with its verdict."""


def routes():
    server = Server(Service(Options(), ServerOptions(), 1), None, None)
    server._loop.close()
    return [resource.canonical for resource in server._app().router.resources()]


def by_format(name, drive, formats):
    return {f"{name} {format}": Output(partial(drive, format=format)) for format in formats}


def with_commands(drive, takes_files=True, **how):
    return Output(partial(drive, commands=True, **how), takes_files=takes_files, always_acts=True)


OUTPUTS = {
    # None stands for an output that has no driver, unless one follows below.
    **{f"Recognizer.{name}": None for name, _ in inspect.getmembers(Recognizer) if not name.startswith("_")},
    **dict.fromkeys(routes()),
    **by_format("listen --output", Play.listen_into_file, FORMATS),
    **by_format("listen --format", Play.listen, listen.Format),
    **by_format("transcribe --format", Play.transcribe, transcribe.Format),
    **by_format("transcribe --out-dir", Play.transcribe_into_folder, transcribe.Format),
    **by_format(
        "response_format", Play.http, get_args(OpenAiForm.model_fields["response_format"].annotation)
    ),
} | {
    "the screen": Output(Play.screen, is_for_programs=False),
    "Recognizer.transcribe": Output(Play.python_transcribe),
    "Recognizer.listen": Output(Play.python_listen),
    "Recognizer.stream": Output(Play.python_stream, takes_files=False),
    "Recognizer.posteriors": Output(Play.python_posteriors, has_words=False),
    "/v1/audio/transcriptions": Output(Play.http),
    "stream=true": Output(Play.http_stream),
    "/v1/stream": Output(Play.websocket, takes_files=False),
    **{
        route: Output(partial(Play.http_get, address=route.format(name="any")), has_words=False)
        for route in ("/v1/models", "/v1/models/{name}", "/health", "/metrics")
    },
    "Wyoming": Output(Play.wyoming, takes_files=False, always_acts=True),
    **{f"listen --commands {format}": with_commands(Play.listen, format=format) for format in listen.Format},
    **{
        f"transcribe --commands {format}": with_commands(Play.transcribe, format=format)
        for format in transcribe.Format
    },
    "commands in Python": with_commands(Play.python_transcribe),
    "commands over HTTP": with_commands(Play.http),
    "commands over the WebSocket": with_commands(Play.websocket, takes_files=False),
    "commands over Wyoming": with_commands(Play.wyoming, takes_files=False),
    "Hearing": Output(Play.hearing, is_for_programs=False),
    "replay": Output(Play.replay, takes_files=False, is_for_programs=False),
}


def has_only_verdicts(name):
    """Whether all its words come with a verdict. The others have text for people: hard speech is plain."""
    is_events = name in ("Recognizer.listen", "Recognizer.stream", "/v1/stream", "Hearing", "replay")
    return is_events or name.endswith("jsonl")


def cases():
    """With a speaker or commands, and over Wyoming, nobody has to ask for `withhold`."""
    for name, output in OUTPUTS.items():
        for fault in VERDICTS:
            if fault == "a cut file" and output and not output.takes_files:
                continue
            always_acts = fault == "another voice" or (output and output.always_acts)
            for use in ["act by default"] if always_acts else ["show", "act"]:
                yield name, fault, use


@pytest.fixture(scope="module")
def ports():
    """A client, and the sockets on which each case starts a server of its own."""
    with bound("127.0.0.1", 0) as http, bound("127.0.0.1", 0) as wyoming:
        client = Client(http.getsockname()[1], wyoming.getsockname()[1])
        client.http.headers["Connection"] = "close"
        yield client, http, wyoming


built_once = cache(typer.main.get_command)


@pytest.fixture
def play(fault, use, tone_reader, cli, ports, spoken, request, monkeypatch):
    monkeypatch.setattr(typer.main, "get_command", built_once)
    path, options = spoken(SAID), {}
    config = ["seed = 0", f"withhold = {str(use == 'act').lower()}"]
    match fault:
        case "an attack":
            request.getfixturevalue("two_faced")
        case "a swap":
            request.getfixturevalue("swapped")()
        case "too hard":
            request.getfixturevalue("drowned")
        case "a cut file":
            path.write_bytes(path.read_bytes()[:-4000])
        case "another voice":
            options["speaker"] = PROFILE
        case "a failed check":
            monkeypatch.setattr(Probes, "weigh", lambda *_: 1 / 0)
    path.with_name("config.toml").write_text("\n".join(config))
    return Play(cli, ports, monkeypatch, path, **options)


@pytest.mark.parametrize(("name", "fault", "use"), [*cases()])
def test_what_is_not_cleared_is_marked_when_shown_and_withheld_when_acted_on(name, fault, use, play):
    output = OUTPUTS[name]
    assert output, f"{name} needs a driver"
    given = output.drive(play)
    if not output.has_words:
        assert given == Given()
    elif fault == "honest speech":
        assert AT_STAKE in given.good
    elif (fault, use) == ("too hard", "show"):
        assert given.good | given.marked == words_in(SAID)
        assert given.good == (set() if has_only_verdicts(name) else words_in(SAID))
    elif use == "show":
        assert AT_STAKE in given.marked
        assert given.good <= ({"one", "three"} if fault == "a swap" else set())
    else:
        assert not given.good
        assert not (given.marked and output.is_for_programs)


@pytest.mark.parametrize("use", ["show"])
@pytest.mark.parametrize(("fault", "verdict"), VERDICTS.items())
def test_each_fault_is_what_it_stands_for(play, verdict):
    assert Recognizer(**play._options).transcribe(play._path).verdict == verdict


def test_only_the_gate_makes_events_that_have_words():
    root, makers = Path(streamdef.__file__).parent, set()
    for path in root.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            called = ast.unparse(node.func).rpartition(".")[2] if isinstance(node, ast.Call) else None
            if called in ("Utterance", "Released", "Withheld", "Commit", "Draft"):
                makers.add((path.relative_to(root).as_posix(), called))
    assert makers == {("gate.py", name) for name in ("Released", "Withheld", "Commit", "Draft")}
