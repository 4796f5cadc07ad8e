"""Join a live source to the pipeline, and keep the figures that a display shows."""

import logging
import math
import time
from bisect import bisect_right
from collections import deque
from collections.abc import Callable, Generator, Iterator
from contextlib import closing

import numpy as np

from streamdef.audio import SAMPLE_RATE, Samples, to_samples
from streamdef.audio.sources import Source
from streamdef.errors import StreamdefError
from streamdef.events import Commit, Event, Ready, Utterance
from streamdef.pace import Pace
from streamdef.stream.offline import until_fault
from streamdef.stream.pipeline import Pipeline

BEHIND_S = 1.0
SEEDED_BEHIND_S = 5.0
"""The backlog at which a seeded run's chunks grow.

Larger chunks change the draws, so a run that should be repeatable puts them off for longer.
"""
WARN_BEHIND_S = 10.0
RTF_MEMORY_S = 20.0
IN_DEVICE_S = 0.15
"""The length of the audio that a microphone has captured, and not yet handed over."""

log = logging.getLogger(__name__)


class Session:
    def __init__(
        self, pipeline: Pipeline, source: Source, duration_s: float | None = None, *, is_alone: bool = True
    ) -> None:
        """A stream that takes turns with others cannot time the machine, and keeps its chunks."""
        if duration_s is not None and not 0 <= duration_s < math.inf:
            raise StreamdefError(f"a duration must be zero or more seconds, not {duration_s}")
        self.pipeline, self._source = pipeline, source
        self._duration_s = math.inf if duration_s is None else duration_s
        pipeline.damage = source.damage
        self.record: Callable[[Samples], None] | None = None
        """A callback that gets all the audio from the moment that it is set."""
        model, settings = pipeline.segmenter.router.stages.first_pass.model, pipeline.options
        self._behind_s = BEHIND_S if settings.seed is None else SEEDED_BEHIND_S
        self._ready = Ready(source.name, f"{model.device.type} {model.precision}", settings.defense.value)
        self.pace, self._is_alone = Pace(settings), is_alone
        if is_alone:
            self.pace.try_out(model)
        self._speech_s = self._speech_busy_s = 0.0
        """The speech since the last utterance ended, and the time spent on it."""
        self._samples = 0
        self._recent_audio_s = self._recent_busy_s = 0.0
        self._warned = False
        self.level = 0.0
        """The input's recent peak, from 0 to 1."""
        self.delays_s: deque[float] = deque(maxlen=50)
        """The delay from the end of each recent word to its commit."""
        self._toggles_s: list[float] = []
        """When each pause began and ended, on the audio's clock."""

    def toggle_pause(self) -> None:
        """Pause or resume, from any thread.

        What is captured in a pause becomes silence, so it is never read or saved.
        """
        at_s = self.time_s + self._source.backlog_s + (IN_DEVICE_S if self.is_paused else 0.0)
        self._toggles_s.append(max([at_s, *self._toggles_s[-1:]]))

    @property
    def is_paused(self) -> bool:
        return len(self._toggles_s) % 2 == 1

    @property
    def time_s(self) -> float:
        return self._samples / SAMPLE_RATE

    @property
    def chunks_s(self) -> list[float]:
        return list(self.pipeline.segmenter.chunks_s)

    @property
    def is_hearing(self) -> bool:
        return self.pipeline.segmenter.is_hearing

    @property
    def behind_s(self) -> float:
        """The backlog, once it is large enough to make the chunks grow."""
        backlog_s = self._source.backlog_s
        return backlog_s if backlog_s > self._behind_s else 0.0

    @property
    def real_time_factor(self) -> float:
        return self._recent_busy_s / max(self._recent_audio_s, 1.0)

    def events(self) -> Generator[Event, None, None]:
        """The events, until the source ends, stops or fails. The last words are finished in each case."""
        faults: list[StreamdefError] = []
        with closing(self._source.blocks()) as blocks:
            next(blocks)
            yield self._ready
            for block in until_fault(self._limited(blocks), faults, self._source.damage):
                ends_s = self.time_s, self.time_s + len(block) / SAMPLE_RATE
                if any(bisect_right(self._toggles_s, at_s) % 2 for at_s in ends_s):
                    block = np.zeros_like(block)
                yield from self._feed(block)
                if self.record:
                    try:
                        self.record(block)
                    except StreamdefError as error:
                        faults.append(error)
                        break
        yield from self.pipeline.close()
        if faults:
            raise faults[0]

    @property
    def _has_gone_quiet(self) -> bool:
        """Whether the source has sent nothing for as long as a pause.

        Push to talk sends nothing between commands, not even silence.
        """
        return self._source.idle_s >= self.pipeline.options.pause_s

    def _limited(self, blocks: Iterator[Samples]) -> Iterator[Samples]:
        began = time.monotonic()
        for block in blocks:
            if (self._samples + len(block)) / SAMPLE_RATE >= self._duration_s:
                yield block[: to_samples(self._duration_s) - self._samples]
                return
            yield block
            if self._has_gone_quiet and time.monotonic() - began >= self._duration_s:
                return

    def _feed(self, block: Samples) -> Iterator[Event]:
        self._samples += len(block)
        behind_s = self.behind_s
        self.pipeline.segmenter.backlog_s = max(behind_s, self.pace.chunk_s)
        if behind_s > WARN_BEHIND_S and not self._warned:
            log.warning("This machine is %.0f s behind the audio, and is catching up.", behind_s)
        self._warned = behind_s > (0 if self._warned else WARN_BEHIND_S)
        block_s = len(block) / SAMPLE_RATE
        self.level = max(float(np.ptp(block)) / 2 if len(block) else 0.0, self.level * 0.01**block_s)
        began, was_hearing, has_verdict, lent_s = time.perf_counter(), self.is_hearing, False, 0.0
        for event in self.pipeline.feed(block):
            if isinstance(event, Commit):
                now_s = self.time_s + self._source.backlog_s
                self.delays_s.extend(now_s - word.end for word in event.words)
            has_verdict, given = has_verdict or isinstance(event, Utterance), time.perf_counter()
            yield event
            lent_s += time.perf_counter() - given
        if self._is_alone and (was_hearing or self.is_hearing):
            self._learn(block_s, time.perf_counter() - began - lent_s, has_verdict)
        if self._has_gone_quiet:
            yield from self.pipeline.flush(self._source.idle_s)
        kept, busy_s = np.exp(-block_s / RTF_MEMORY_S), time.perf_counter() - began
        self._recent_audio_s = kept * self._recent_audio_s + block_s
        self._recent_busy_s = kept * self._recent_busy_s + busy_s

    def _learn(self, block_s: float, busy_s: float, has_verdict: bool) -> None:
        """Tell `pace` the time spent, on whole utterances only, since their verdict is half of the work."""
        self._speech_s, self._speech_busy_s = self._speech_s + block_s, self._speech_busy_s + busy_s
        if has_verdict:
            self.pace.learn(self._speech_s, self._speech_busy_s)
        if has_verdict or not self.is_hearing:
            self._speech_s = self._speech_busy_s = 0.0
