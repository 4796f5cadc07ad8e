"""Learn how fast this machine is, and choose threads and chunks that keep up. No check is ever left out."""

import logging
import math
import time

import numpy as np
import torch

from streamdef.audio import to_samples
from streamdef.defense.partition import SPREAD
from streamdef.models import cores
from streamdef.models.base import Model
from streamdef.settings import Defense, Settings

MOST_LOAD, EASY_LOAD = 0.8, 0.4
"""The highest load to aim for, and the load below which one trial tells enough.

A load is the share of real time that speech with no pause takes.
"""
SHRINK_LOAD = 0.65
"""The highest load at which chunks shrink again. The margin keeps them from going back and forth."""
GROWTHS = (1.0, 1.5, 2.0, 3.0, 4.0, 8.0)
GROWTH_BY_FULLNESS = ([0.35, 1.0], [1.0, 1.75])
VERDICT_READINGS = 3.5
"""The readings that a verdict of `guard` costs.

They are the plain reading, two probes, and on average half as much again for words in doubt.
"""
MANY_THREADS, WORTH_HALVING = 4, 0.9
TRIAL_WEIGHT_S, MEMORY_S = 10.0, 30.0
"""The seconds of speech that a trial counts as, and about how many the estimate of speed remembers."""

log = logging.getLogger(__name__)


class Pace:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.chunk_s = settings.chunk_s
        self._reading_s = 0.0
        """The time that it takes to read a second of audio once."""
        self._known_s = TRIAL_WEIGHT_S
        self._was_too_slow = False

    @property
    def load(self) -> float:
        """The share of real time that speech with no pause should take."""
        return self._reading_s * self._readings

    def try_out(self, model: Model) -> None:
        """Time the model on a step's worth of noise. More threads than a machine really has only slow it."""
        threads = torch.get_num_threads()
        self._reading_s = self._trial_s(model, threads, rounds=1)
        if self.load > EASY_LOAD or threads > MANY_THREADS:
            self._reading_s = self._trial_s(model, threads, rounds=2)
            while threads > 1 and not self._settings.threads and model.device.type == "cpu":
                fewer_s = self._trial_s(model, threads // 2, rounds=2)
                if fewer_s > WORTH_HALVING * self._reading_s:
                    break
                threads, self._reading_s = threads // 2, fewer_s
        cores.use_at_most(threads if threads < torch.get_num_threads() else None)
        self._choose()

    def learn(self, speech_s: float, busy_s: float) -> None:
        """Update the estimate of speed from the time spent on an utterance and its verdict.

        One that stalled counts for no more than twice the usual.
        """
        if speech_s > 0:
            measured_s = min(busy_s / speech_s / self._readings, 2 * self._reading_s)
            self._reading_s += (measured_s - self._reading_s) * speech_s / (speech_s + self._known_s)
            self._known_s = min(MEMORY_S, self._known_s + speech_s)
            self._choose()

    def share(self, others: int, capacity: int) -> None:
        """Grow a server stream's chunks as more of the other streams speak, before any falls behind."""
        if self._settings.seed is None:
            fullness = others / max(1, capacity - 1)
            self.chunk_s = self._settings.chunk_s * float(np.interp(fullness, *GROWTH_BY_FULLNESS))

    def choices(self) -> str:
        threads = cores.threads_now(self._settings)
        chunks = "" if self._settings.defense.reads_whole else f" and chunks of {self.chunk_s:.3g} s"
        return f"{threads} thread{'s' * (threads > 1)}{chunks}"

    def describe(self) -> str:
        return f"{self.choices()}: speech with no pause needs about {self.load:.0%} of real time"

    def _choose(self) -> None:
        """Choose the shortest chunks that keep up.

        A seed asks for the same draws on every machine, so it keeps its chunks.
        """
        settings, before_s = self._settings, self.chunk_s
        if settings.seed is not None:
            return
        largest_s = max(settings.chunk_s, settings.max_chunk_s / (1 + SPREAD))
        for growth in GROWTHS[:1] if settings.defense.reads_whole else GROWTHS:
            self.chunk_s = min(growth * settings.chunk_s, largest_s)
            if self.load <= (SHRINK_LOAD if self.chunk_s < before_s else MOST_LOAD):
                break
        if self.load > 1 and not self._was_too_slow:
            self._was_too_slow = True
            log.warning("This machine can catch up only in pauses, so words will come late. None is lost.")
        elif not math.isclose(self.chunk_s, before_s):
            log.info("Keeping pace with %s.", self.describe())

    @property
    def _readings(self) -> float:
        """How often each moment of speech is read."""
        settings = self._settings
        if settings.defense.reads_whole:
            return settings.smoothing_passes if settings.defense == Defense.SMOOTHING else 1
        return (
            1 + settings.lookahead_s / self.chunk_s + VERDICT_READINGS * (settings.defense == Defense.GUARD)
        )

    def _trial_s(self, model: Model, threads: int, rounds: int) -> float:
        length_s = self._settings.chunk_s + self._settings.lookahead_s
        noise = np.random.default_rng(0).normal(0, 0.05, to_samples(length_s)).astype(np.float32)
        cores.use_at_most(threads)
        began = time.perf_counter()
        with torch.inference_mode(), cores.sharing(self._settings):
            for _ in range(rounds):
                model.read(torch.from_numpy(noise))
        return (time.perf_counter() - began) / rounds / length_s
