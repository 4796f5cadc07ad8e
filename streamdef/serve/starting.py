"""From a user's options to a running server."""

import logging
import os
import socket
from contextlib import ExitStack
from pathlib import Path

from streamdef.audio.files import read_audio
from streamdef.errors import StreamdefError
from streamdef.recognizer import Recognizer, choices_of
from streamdef.serve.capacity import measure_capacity
from streamdef.serve.options import ServerOptions
from streamdef.serve.server import Server
from streamdef.serve.service import Service
from streamdef.settings import Defense, Settings
from streamdef.ui.console import warn
from streamdef.ui.signals import stopping_on_signal
from streamdef.verdict import conclusion
from streamdef.verdict.options import StreamOptions

ABOUT_CLIENTS = ("streamdef.audio", "streamdef.verdict.options", "streamdef.live", "aiohttp")
"""These loggers remark on what a client has sent, and may quote it."""


def serve(settings: Settings, chosen: StreamOptions, options: ServerOptions, sample: Path) -> None:
    """`sample` is speech to measure the machine on."""
    with ExitStack() as stack:  # a port that is taken is found before the models are loaded
        http = stack.enter_context(bound(options.host, options.port))
        wyoming = (
            None
            if options.wyoming_port is None
            else stack.enter_context(bound(options.host, options.wyoming_port))
        )
        warn("Loading the models...", "dim")
        recognizer = loaded(settings, chosen)
        most_streams = options.limits.streams or measure_capacity(recognizer, read_audio(sample))
        server = Server(Service(recognizer, settings, options, most_streams), http, wyoming)
        if settings.seed is not None:
            warn("With a seed, every client gets the same draws, and can learn them. Use it only for tests.")
        if wyoming and settings.defense != Defense.GUARD:
            warn(f"The defense {settings.defense} gives no verdict, so Wyoming's clients get unchecked text.")
        for name in ABOUT_CLIENTS:
            logger = logging.getLogger(name)
            stack.callback(logger.setLevel, logger.level)
            logger.setLevel(logging.CRITICAL)
        if not options.logs_text:
            conclusion.log.addFilter(_without_cause)
            stack.callback(conclusion.log.removeFilter, _without_cause)
        also = f", and Wyoming on tcp://{_address(wyoming)}" if wyoming else ""
        ready = f"Serving on http://{_address(http)}{also}, for up to {most_streams} live streams."
        with stopping_on_signal(server.stop):
            server.run(lambda: warn(ready, "green"))


def loaded(settings: Settings, chosen: StreamOptions) -> Recognizer:
    """With every model that a client can ask for, since all would wait for one that is loaded later."""
    recognizer = Recognizer(config=settings, **chosen)
    recognizer.stream(written=True)
    if choices_of(recognizer).is_free_text:
        recognizer.stream(written=False, language="en", spoken_punctuation=False)
    return recognizer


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
    """The error of a check that has failed may quote the words."""
    assert isinstance(record.args, tuple)
    record.args = (*record.args[:-1], "--log-text would show the cause")
    return True


def _address(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
