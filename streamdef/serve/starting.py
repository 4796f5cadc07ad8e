"""From a user's options to a running server."""

import asyncio
import logging
import os
import socket
from contextlib import ExitStack
from pathlib import Path

from streamdef.audio import SAMPLE_RATE, Samples
from streamdef.audio.files import read_audio
from streamdef.commands.catalogue import Catalogue
from streamdef.commands.document import Document
from streamdef.errors import StreamdefError
from streamdef.options import Options
from streamdef.serve.house_feed import read_house
from streamdef.serve.options import ServerOptions
from streamdef.serve.server import Server
from streamdef.serve.service import Service
from streamdef.stream import stages
from streamdef.stream.pipeline import Pipeline
from streamdef.stream.timing import simulate
from streamdef.ui.console import warn
from streamdef.ui.signals import stopping_on_signal

MOST_LOAD = 0.7
"""The share of the worker's time that live streams may take, as measured on short sentences.

Speech with no pause costs about 40% more, for its seams and its longer verdicts.
"""
ABOUT_CLIENTS = ("streamdef.audio", "streamdef.live", "aiohttp")
"""These loggers remark on what a client has sent, and may quote it."""


def serve(chosen: Options, options: ServerOptions, commands: Path | None, sample: Path) -> None:
    """Load the models, and serve until a signal. `sample` is speech to measure the machine on."""
    with ExitStack() as stack:  # a port that is taken is found before the models are loaded
        http = stack.enter_context(bound(options.host, options.port))
        wyoming = (
            None
            if options.wyoming_port is None
            else stack.enter_context(bound(options.host, options.wyoming_port))
        )
        sentences = sentences_for(options, commands)
        chosen = chosen.replace(commands=sentences if commands else None)
        warn("Loading the models...", "dim")
        stack.callback(loaded(chosen).clear)
        most_streams = options.limits.streams or measure_capacity(chosen, read_audio(sample))
        server = Server(Service(chosen, options, most_streams, sentences), http, wyoming)
        if chosen.seed is not None:
            warn("With a seed, every client gets the same draws, and can learn them. Use it only for tests.")
        for name in ABOUT_CLIENTS:
            logger = logging.getLogger(name)
            stack.callback(logger.setLevel, logger.level)
            logger.setLevel(logging.CRITICAL)
        if not options.logs_text:
            stages.log.addFilter(_without_cause)
            stack.callback(stages.log.removeFilter, _without_cause)
        also = f", and Wyoming on tcp://{_address(wyoming)}" if wyoming else ""
        ready = f"Serving on http://{_address(http)}{also}, for up to {most_streams} live streams."
        with stopping_on_signal(server.stop):
            server.run(lambda: warn(ready, "green"))


def sentences_for(options: ServerOptions, commands: Path | None) -> Catalogue | None:
    """The catalogue of the user's commands and the house, or None if there is neither.

    The user's own sentences may need the house's lists, so the two are compiled together.
    """
    document = Document.read(commands) if commands else Document()
    if options.home_assistant:
        return Catalogue.of(document, asyncio.run(read_house(options.home_assistant)))
    return Catalogue.of(document) if commands else None


def loaded(options: Options) -> list[Pipeline]:
    """Pipelines that hold every model that a client can ask for.

    All streams would wait for a model that is loaded later.
    """
    return [Pipeline(options.replace(written=True)), Pipeline(options.replace(written=False, language="en"))]


def measure_capacity(options: Options, speech: Samples) -> int:
    """How many live streams this machine keeps up with. A short run first loads whatever is loaded late."""
    simulate(Pipeline(options), speech[: 2 * SAMPLE_RATE])
    _, busy_s = simulate(Pipeline(options), speech)
    return max(1, round(MOST_LOAD * len(speech) / SAMPLE_RATE / busy_s))


def bound(host: str, port: int) -> socket.socket:
    try:
        family, *_, address = min(
            socket.getaddrinfo(host or None, port, type=socket.SOCK_STREAM, flags=socket.AI_PASSIVE)
        )
        return socket.create_server(address[:2], family=family)
    except (OSError, UnicodeError) as error:
        number = getattr(error, "errno", None) or 0
        cause = os.strerror(number) if number > 0 else "no such address"
        raise StreamdefError(f"cannot listen on {host}, port {port}: {cause}") from error


def _without_cause(record: logging.LogRecord) -> bool:
    """A log filter that hides the error of a check that has failed, since it may quote the words."""
    assert isinstance(record.args, tuple)
    record.args = (*record.args[:-1], "--log-text would show the cause")
    return True


def _address(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
