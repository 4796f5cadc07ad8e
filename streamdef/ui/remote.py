"""Transcribe files on a cluster. Its workers share no disk with us, so each job carries what it needs."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from streamdef.audio import Damage
from streamdef.audio.files import file_parts
from streamdef.errors import StreamdefError, first_line
from streamdef.events import Commit, Draft, Event
from streamdef.options import Options
from streamdef.ui.console import warn

FILES_IN_FLIGHT, BYTES_IN_FLIGHT = 256, 2**29


@dataclass
class Reply:
    events: list[Event] = field(default_factory=list)
    damage: list[Damage] = field(default_factory=list)
    fault: str | None = None
    """The error that ended the file, after its events."""

    def replayed(self) -> Iterator[Event]:
        yield from self.events
        if self.fault:
            raise StreamdefError(self.fault)


def hear_all(
    executor: Executor, options: Options, track: int | None, channel: int | None, names: Iterable[str]
) -> Iterator[Callable[[], tuple[Iterator[Event], list[Damage]]]]:
    """Send the files to the cluster, and yield for each a function that waits for its events and damage."""
    running: deque[tuple[str, Future[Reply], int]] = deque()
    for name in names:
        try:
            audio = Path(name).read_bytes()
        except OSError as error:
            audio, future = b"", Future[Reply]()
            future.set_result(Reply(fault=f"{name}: {error.strerror}"))
        else:
            future = executor.submit(hear, options, track, channel, name, audio)
        running.append((name, future, len(audio)))
        while running and (
            running[0][1].done()
            or len(running) >= FILES_IN_FLIGHT
            or sum(size for *_, size in running) > BYTES_IN_FLIGHT
        ):
            yield partial(_result, *running.popleft()[:2])
    while running:
        yield partial(_result, *running.popleft()[:2])


def _result(name: str, future: Future[Reply]) -> tuple[Iterator[Event], list[Damage]]:
    try:
        reply = future.result()
    except Exception as error:  # a worker that has died, or that lacks streamdef
        reply = Reply(fault=f"{name}: the cluster failed: {first_line(error)}")
    if reply.fault and not reply.events:
        raise StreamdefError(reply.fault)
    if reply.damage and not reply.fault:
        warn(reply.damage[0].message)
    return reply.replayed(), reply.damage


def hear(options: Options, track: int | None, channel: int | None, name: str, audio: bytes) -> Reply:
    """Transcribe one file on a worker, which keeps its models from one job to the next."""
    from streamdef.stream import offline

    reply = Reply()
    with TemporaryDirectory(prefix="streamdef-") as folder:
        (path := Path(folder, "audio").with_suffix(Path(name).suffix)).write_bytes(audio)
        try:
            parts = file_parts(
                path, track, channel, reply.damage, is_acted_on=options.acts, splits=options.is_free_text
            )
            for event in offline.transcribe(options, parts, reply.damage):
                if not isinstance(event, Draft | Commit):
                    reply.events.append(event)
        except StreamdefError as error:
            reply.fault = str(error).replace(str(path), name)
    reply.damage = [one._replace(message=one.message.replace(str(path), name)) for one in reply.damage]
    return reply
