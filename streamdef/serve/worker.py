"""One thread does all the recognising, and gives its turns to the most urgent job.

Each job is ordinary, blocking code in a greenlet. With a thread for each, every one would get a team of
OpenMP threads, and those stop spinning once they outnumber the cores.
"""

import math
import queue
import time
import weakref
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from enum import IntEnum
from functools import partial
from itertools import count
from typing import TypeVar

import torch
from greenlet import getcurrent, greenlet
from torch import Tensor

from streamdef.models.cores import sharing
from streamdef.models.encoder import Encoder
from streamdef.models.state import StreamStep
from streamdef.models.turns import TURNS
from streamdef.serve.metrics import Metrics
from streamdef.settings import Settings

BATCH_ROWS = {"cpu": 192, "cuda": 2048}
"""The most rows in a batch of steps. A batch is not interrupted, and on a CPU a larger one gains nothing."""
LONGEST_STEP_ROWS = {"cpu": 64, "cuda": 2048}
"""The most rows of a step that may join a batch.

A file's chunk is longer. It goes by itself, and gives way between its layers.
"""

Result = TypeVar("Result")
_tickets = count()


class Rank(IntEnum):
    LIVE = 0
    VERDICT = 1
    AHEAD = 2
    """Work that a later verdict will need."""
    BULK = 3
    """Files, and streams that are sent faster than anyone speaks."""


class Job:
    """One stream's or recording's work, which the worker runs in turns.

    `wake` and `cancel` are for any thread. The other methods are for the job's own work.
    """

    def __init__(self, worker: "Worker", work: Callable[["Job"], None], live_from: float) -> None:
        self._worker, self._work = worker, work
        self.live_from = live_from
        """The time on the monotonic clock from which somebody waits for its next words."""
        self.wakes_at = 0.0
        self.ticket = next(_tickets)
        """The job's place in the queue, among those of its rank."""
        self.wanted: tuple[Encoder, StreamStep] | None = None
        self.answer: Tensor | Exception | None = None
        self._is_long = self._is_ahead = False
        self._side_jobs: set[Job] = set()
        self._main: Job | None = None
        """The job that this is a side job of."""
        self._greenlet: greenlet | None = None

    def wake(self) -> None:
        self._worker.post(partial(setattr, self, "wakes_at", 0.0))

    def cancel(self) -> None:
        self._worker.post(self._unwind)

    def rank(self, now: float) -> Rank:
        if now < self.live_from:
            return Rank.BULK
        return Rank.AHEAD if self._is_ahead else Rank.VERDICT if self._is_long else Rank.LIVE

    def rest(self, most_s: float = 0.0) -> None:
        """Go to the end of the queue, after `most_s` or when woken."""
        self.wakes_at, self.ticket, self._is_long = time.monotonic() + most_s, next(_tickets), False
        self._leave()

    def give_way(self) -> None:
        """Pause long work, so that more urgent jobs go first.

        Verdicts keep their order: taking turns would make all of them late.
        """
        if not self._is_long:
            self.ticket, self._is_long = next(_tickets), True
        self._leave()

    def step(self, encoder: Encoder, step: StreamStep) -> Tensor:
        if len(step.rows) > LONGEST_STEP_ROWS[encoder.device.type]:
            return encoder.step([step])[0]
        self.wanted = encoder, step
        self.rest()
        answer, self.answer = self.answer, None
        if not isinstance(answer, Tensor):
            raise RuntimeError("a step of the encoder failed") from answer
        return answer

    def meanwhile(self, work: Callable[[], None]) -> Callable[[], None]:
        side = self._worker.start(lambda _: work(), self.live_from)
        side._main, side._is_ahead = self, True
        self._side_jobs.add(side)

        def wait() -> None:
            """Wait for the side job, which takes this job's place among the verdicts."""
            self.give_way()
            side.ticket, side._is_long, side._is_ahead = self.ticket, True, False
            while side in self._side_jobs:
                self.wakes_at = math.inf
                self._leave()

        weakref.finalize(wait, side.cancel)
        return wait

    def aside(self, function: Callable[[], Result]) -> Result:
        """Call `function` in another thread and wait, since a client's input decides how long it takes."""
        future = self._worker.helpers.submit(function)
        future.add_done_callback(lambda _: self.wake())
        try:
            while not future.done():
                self.rest(math.inf)
        finally:
            future.cancel()
        return future.result()

    def take_turn(self) -> None:
        if self._greenlet is None:
            self._greenlet = greenlet(self._run)
        self._greenlet.switch()

    def _run(self) -> None:
        TURNS.set(self)  # each greenlet has a context of its own
        try:
            self._work(self)
        finally:
            self._forget()

    def _leave(self) -> None:
        worker = getcurrent().parent
        assert worker is not None
        worker.switch()

    def _unwind(self) -> None:
        if self._greenlet:
            self._greenlet.throw()
        self._forget()

    def _forget(self) -> None:
        """With no cycle left, its audio and its state are freed now, and not at the next collection."""
        self._worker.jobs.discard(self)
        while self._side_jobs:
            self._side_jobs.pop().cancel()
        if main := self._main:
            main._side_jobs.discard(self)
            main.wake()
        self._greenlet = self._main = self.wanted = self.answer = None
        self._work = lambda _: None


class Worker:
    def __init__(self, settings: Settings, metrics: Metrics) -> None:
        self._settings, self._metrics = settings, metrics
        self._inbox: queue.SimpleQueue[Callable[[], object]] = queue.SimpleQueue()
        self._is_stopped = False
        self.jobs: set[Job] = set()
        self.helpers = ThreadPoolExecutor(2, "streamdef-helper")

    def post(self, action: Callable[[], object]) -> None:
        """Have the worker's thread call `action` between two turns. Any thread may post."""
        self._inbox.put(action)

    def start(self, work: Callable[[Job], None], live_from: float = 0.0) -> Job:
        """Start a job for `work`, which deals with its own errors."""
        job = Job(self, work, live_from)
        self.post(partial(self.jobs.add, job))
        return job

    def stop(self) -> None:
        self.post(partial(setattr, self, "_is_stopped", True))

    def run(self) -> None:
        """Give turns to the jobs until `stop`. Call it in the thread that has loaded the models."""
        # The mode belongs to the thread. Jobs leave it in any order, so each must find it on.
        with self.helpers, torch.inference_mode():
            while not self._is_stopped:
                now = time.monotonic()
                awake = [job for job in self.jobs if job.wakes_at <= now]
                if awake:
                    with sharing(self._settings):
                        self._give_turn(awake, now)
                    self._metrics.busy_s.inc(time.monotonic() - now)
                del awake  # or it would keep a finished job for as long as we wait
                self._read_inbox()
            while not self._inbox.empty():  # a job that has just ended cancels its side jobs
                self._inbox.get_nowait()()

    def _read_inbox(self) -> None:
        wait_s = min((job.wakes_at for job in self.jobs), default=math.inf) - time.monotonic()
        with suppress(queue.Empty):
            self._inbox.get(timeout=min(max(wait_s, 0.0), 1.0))()
            for _ in range(self._inbox.qsize()):
                self._inbox.get_nowait()()

    def _give_turn(self, awake: list[Job], now: float) -> None:
        """Run the most urgent job, or its step of the encoder in a batch with others.

        Within a rank steps come last, so that as many as can be are taken together.
        """
        first, *others = sorted(awake, key=lambda job: (job.rank(now), job.wanted is not None, job.ticket))
        if first.wanted is None:
            first.take_turn()
            return
        encoder, step = first.wanted
        batch, steps = [first], [step]
        for job in others:
            if job.wanted and job.wanted[0] is encoder and job.rank(now) == first.rank(now):
                if sum(len(one.rows) for one in (*steps, job.wanted[1])) > BATCH_ROWS[encoder.device.type]:
                    break
                batch.append(job)
                steps.append(job.wanted[1])
        answers: list[Tensor | Exception]
        try:
            answers = list(encoder.step(steps))
        except Exception as error:  # their states are half changed, so none of them can go on
            answers = [error] * len(batch)
        for job, answer in zip(batch, answers, strict=True):
            job.wanted, job.answer = None, answer
        self._metrics.batch_streams.observe(len(batch))
