"""Transcribe files on a cluster. Its workers share no disk with us, so each job carries what it needs."""

from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Executor, Future
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from streamdef.audio.files import read_blocks
from streamdef.errors import StreamdefError, first_line
from streamdef.results import Commit, Draft, Event
from streamdef.settings import Settings
from streamdef.verdict.options import StreamOptions

FILES_IN_FLIGHT, BYTES_IN_FLIGHT = 256, 2**29


@dataclass
class Heard:
    events: list[Event] = field(default_factory=list)
    damage: list[str] = field(default_factory=list)
    fault: str | None = None
    """What ended it, after those events."""


@dataclass(frozen=True)
class Order:
    settings: Settings
    options: dict[str, Any]
    """With the bytes of each file that they name."""
    track: int | None
    channel: int | None

    @classmethod
    def of(
        cls, settings: Settings, options: StreamOptions, track: int | None, channel: int | None
    ) -> "Order":
        sent = {
            name: value.read_bytes() if isinstance(value, Path) else value for name, value in options.items()
        }
        return cls(settings, sent, track, channel)


def hear_all(executor: Executor, order: Order, names: Iterable[str]) -> Iterator[Heard]:
    """One for each name, in their order."""
    running: deque[tuple[str, Future[Heard], int]] = deque()
    for name in names:
        try:
            audio = Path(name).read_bytes()
        except OSError as error:
            audio, future = b"", Future[Heard]()
            future.set_result(Heard(fault=f"{name}: {error.strerror}"))
        else:
            future = executor.submit(hear, order, name, audio)
        running.append((name, future, len(audio)))
        while running and (
            running[0][1].done()
            or len(running) >= FILES_IN_FLIGHT
            or sum(size for *_, size in running) > BYTES_IN_FLIGHT
        ):
            yield _result(*running.popleft()[:2])
    while running:
        yield _result(*running.popleft()[:2])


def _result(name: str, future: Future[Heard]) -> Heard:
    try:
        return future.result()
    except Exception as error:  # a worker that has died, or that lacks streamdef
        return Heard(fault=f"{name}: the cluster failed: {first_line(error)}")


def hear(order: Order, name: str, audio: bytes) -> Heard:
    """On a worker, which keeps its models from one job to the next."""
    from streamdef.recognizer import Recognizer, recorded_events

    heard, options = Heard(), dict(order.options)
    with TemporaryDirectory(prefix="streamdef-") as folder:
        for option, value in order.options.items():
            if isinstance(value, bytes):
                options[option] = Path(folder, option)
                options[option].write_bytes(value)
        (path := Path(folder, "audio").with_suffix(Path(name).suffix)).write_bytes(audio)
        try:
            blocks = read_blocks(path, order.track, order.channel, heard.damage)
            for event in recorded_events(Recognizer(config=order.settings, **options), blocks):
                if not isinstance(event, Draft | Commit):
                    heard.events.append(event)
        except StreamdefError as error:
            heard.fault = str(error).replace(str(path), name)
        heard.damage[:] = [line.replace(str(path), name) for line in heard.damage]
    return heard
