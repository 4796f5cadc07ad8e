"""What every protocol is an adapter for: admit a stream or a recording, and give its events."""

import asyncio
import logging
import math
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

from streamdef.audio import SAMPLE_RATE, Damage, Samples
from streamdef.commands.catalogue import Catalogue
from streamdef.commands.dialogue import Dialogue
from streamdef.events import Commit, Draft, Event, Utterance
from streamdef.live import Session
from streamdef.options import Options
from streamdef.serve import prompts
from streamdef.serve.feed import Feed
from streamdef.serve.metrics import Metrics
from streamdef.serve.options import ServerOptions
from streamdef.serve.permissions import Permissions
from streamdef.serve.refusal import Refusal, as_refusal, clients_fault, unavailable
from streamdef.serve.worker import Job, Worker
from streamdef.stream import offline
from streamdef.stream.pipeline import Pipeline

BUSY_S = 5.0
"""How long after its last sound a stream counts against the capacity."""
BEHIND_S, LOG_EVERY_S = 0.5, 60.0

log = logging.getLogger(__name__)


class Events:
    """One job's events, for the event loop. Leaving its `with` block cancels what is left of the job."""

    def __init__(self, worker: Worker, produce: Callable[[Job], Iterable[Event]], live_from: float) -> None:
        self._queue: asyncio.Queue[Event | Refusal | None] = asyncio.Queue()
        loop = asyncio.get_running_loop()

        def put(item: Event | Refusal | None) -> None:
            loop.call_soon_threadsafe(self._queue.put_nowait, item)

        def work(job: Job) -> None:
            try:
                for event in produce(job):
                    put(event)
            except Exception as error:
                put(as_refusal(error).with_traceback(None))
            else:
                put(None)

        self.job = worker.start(work, live_from)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.job.cancel()

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Event:
        item = await self._queue.get()
        if item is None:
            raise StopAsyncIteration
        if isinstance(item, Refusal):
            raise item
        return item


@dataclass(eq=False)
class Seat:
    """A stream's share of the capacity. One that is silent has none."""

    feed: Feed | None = None
    is_hearing: bool = False
    heard_at: float = -math.inf

    @property
    def is_at_work(self) -> bool:
        return self.is_hearing or (self.feed is not None and self.feed.late_s > BEHIND_S)

    @property
    def is_busy(self) -> bool:
        return self.is_at_work or time.monotonic() - self.heard_at < BUSY_S


class Service:
    """Admits streams and recordings, and starts their jobs. Its methods are for the event loop."""

    def __init__(
        self, options: Options, server: ServerOptions, most_streams: int, sentences: Catalogue | None = None
    ) -> None:
        self.options, self.server, self.limits, self.most_streams = (
            options,
            server,
            server.limits,
            most_streams,
        )
        self.house_sentences = sentences or options.commands
        """What guides a request from Home Assistant, if anything does."""
        self.permissions = Permissions(options, server.language)
        self.metrics = metrics = Metrics()
        self.worker = Worker(options, metrics)
        self.stopping = asyncio.Event()
        self._seats: set[Seat] = set()
        self.files = 0
        self._logged_at: dict[str, float] = {}
        metrics.most_streams.set(most_streams)
        metrics.open_streams.set_function(lambda: len(self._seats))
        metrics.busy_streams.set_function(lambda: self.busy_streams)
        metrics.files.set_function(lambda: self.files)
        metrics.backlog_s.set_function(
            lambda: max((s.feed.late_s for s in self._seats if s.feed), default=0.0)
        )

    @property
    def busy_streams(self) -> int:
        return sum(seat.is_busy for seat in self._seats)

    def move_house(self, sentences: Catalogue) -> None:
        """Change to a new catalogue of the house's sentences. Open streams follow with their next block."""
        self.house_sentences = sentences
        if self.options.commands:
            self.options = self.options.replace(commands=sentences)

    @contextmanager
    def seat(self) -> Iterator[Seat]:
        self.check_room()
        self._seats.add(seat := Seat())
        try:
            yield seat
        finally:
            self._seats.remove(seat)

    @contextmanager
    def place_for_file(self) -> Iterator[None]:
        self.check_room()  # a file would get no turn
        if self.files >= self.limits.files:
            raise unavailable(f"the server is at its limit of {self.limits.files} files")
        self.files += 1
        try:
            yield
        finally:
            self.files -= 1

    def options_for(
        self, wanted: Mapping[str, Any], hints: Sequence[str], *, as_free_text: bool = False
    ) -> Options:
        """The options of a request. Its hints become hot words where they can be, and never get it refused.

        `as_free_text` sets the server's commands aside.
        """
        with clients_fault():
            changes = self.permissions.granted(wanted)
            options = self.options.changed(changes | {"commands": None} if as_free_text else changes)
            if options.is_free_text and (usable := prompts.usable(hints, withholds=options.acts)):
                hotwords = [*wanted.get("hotwords", ()), *usable]
                return options.changed(self.permissions.granted({"hotwords": hotwords}))
        return options

    def listen(self, seat: Seat, feed: Feed) -> Events:
        seat.feed = feed

        def produce(job: Job) -> Iterator[Event]:
            pipeline = Pipeline(self.options, marks_losses=False)  # it can only end early, and says why
            feed.job, feed.on_options = job, partial(_update, pipeline)
            session, counted_s = Session(pipeline, feed, is_alone=False), 0.0

            def on_block() -> None:
                nonlocal counted_s
                self.metrics.audio_s.labels("websocket").inc(session.time_s - counted_s)
                counted_s, seat.is_hearing = session.time_s, session.is_hearing
                feed.is_hearing = seat.is_hearing
                if pipeline.options.commands is not self.options.commands:
                    pipeline.update({"commands": self.options.commands})
                if seat.is_hearing:
                    seat.heard_at = time.monotonic()
                    others = sum(one.is_hearing for one in tuple(self._seats) if one is not seat)
                    # With larger chunks, commands would save little and find their end later.
                    session.pace.share(0 if pipeline.options.finds_sentences else others, self.most_streams)

            feed.on_block = on_block
            try:
                for event in session.events():
                    self._time(event, session.time_s + feed.late_s)
                    yield self._counted(event, "websocket")
            finally:
                feed.on_options = feed.on_block = None

        return Events(self.worker, produce, live_from=0.0)

    def transcribe(
        self,
        parts: Callable[[Job], Mapping[int | None, Iterable[Samples]]],
        damage: list[Damage],
        options: Options,
        protocol: str,
        *,
        is_live: bool,
        dialogue: Dialogue | None = None,
    ) -> Events:
        """Start a job that transcribes a recording. It `is_live` if somebody has just said it, and waits."""
        began = time.monotonic()

        def measured(blocks: Iterable[Samples]) -> Iterator[Samples]:
            for block in blocks:
                self.metrics.audio_s.labels(protocol).inc(len(block) / SAMPLE_RATE)
                yield block

        def produce(job: Job) -> Iterator[Event]:
            audio = {channel: measured(blocks) for channel, blocks in parts(job).items()}
            for event in offline.transcribe(
                options, audio, damage, hurries=options.seed is None, dialogue=dialogue
            ):
                if not isinstance(event, Draft | Commit):
                    yield self._counted(event, protocol)
            self.metrics.request_s.labels(protocol).observe(time.monotonic() - began)

        return Events(self.worker, produce, live_from=0.0 if is_live else math.inf)

    def refused(self, refusal: Refusal) -> None:
        """Count and log a refusal.

        Its message may quote the client, so only its code is logged, and not for every one of a flood.
        """
        self.metrics.refusals.labels(refusal.code).inc()
        if (now := time.monotonic()) > self._logged_at.get(refusal.code, -math.inf) + LOG_EVERY_S:
            self._logged_at[refusal.code] = now
            log.warning("A request was refused: %s.", refusal.code)

    def check_room(self, *, has_begun: bool = False) -> None:
        if self.stopping.is_set() and not has_begun:
            raise unavailable("the server is shutting down", "shutting_down")
        if self.busy_streams >= self.most_streams:
            raise unavailable(f"the server is at its limit of {self.most_streams} live streams")

    def _time(self, event: Event, now_s: float) -> None:
        if isinstance(event, Commit):
            for word in event.words:
                self.metrics.commit_delay_s.observe(max(0.0, now_s - word.end))
        elif isinstance(event, Utterance):
            self.metrics.verdict_delay_s.observe(max(0.0, now_s - event.end))

    def _counted(self, event: Event, protocol: str) -> Event:
        if isinstance(event, Utterance):
            self.metrics.utterances.labels(protocol, verdict := event.verdict.value).inc()
            if self.server.logs_text:
                text = event.text or event.withheld_text or event.rejected_text or ""
                log.warning('%s: %s: "%s"', protocol, verdict, text)
        return event


def _update(pipeline: Pipeline, options: Mapping[str, Any]) -> None:
    with clients_fault():
        pipeline.update(options)
