"""Use only the cores that other programs leave free.

OpenMP's threads spin while they wait for each other. That halves the time on an idle machine. But where one
of them shares its core, all wait for its turn at every barrier, and two threads are far slower than one.
"""

import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

import psutil
import torch

from streamdef.models.turns import TURNS
from streamdef.settings import DEFAULT_MODEL, Precision, Settings

WINDOW_S = 0.2
"""The shortest time over which the load is measured. Systems count CPU time in ticks of 10 ms."""
SPARE_CORES = 0.45
"""Others may use this much of a core before we leave it. Against our spinning, a busy one gets over half."""


class Neighbours:
    """Measures the CPU time that other processes take, on the cores that we may use."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._began, self._others_s, self._free = time.monotonic(), _others_s(), len(_our_cores())

    def free_cores(self) -> int:
        with self._lock:
            if (window_s := time.monotonic() - self._began) >= WINDOW_S:
                others_s = _others_s()
                taken = (others_s - self._others_s) / window_s
                self._began, self._others_s = self._began + window_s, others_s
                self._free = max(1, int(len(_our_cores()) - taken + SPARE_CORES))
            return self._free


def _our_cores() -> set[int]:
    return os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else set(range(os.cpu_count() or 1))


def _others_s() -> float:
    """The CPU time that other processes have used on our cores.

    Work at a low priority gives way to us, and is left out.
    """
    cores = _our_cores()
    used = [times for core, times in enumerate(psutil.cpu_times(percpu=True)) if core in cores]
    return sum(times.user + times.system for times in used) - time.process_time()


NEIGHBOURS = Neighbours()
_encoder = threading.local()
_useful_threads: int | None = None


def use_at_most(threads: int | None) -> None:
    """Cap the whole process's threads, once a trial has shown that more are no faster on this machine."""
    global _useful_threads
    _useful_threads = threads


def threads_now(settings: Settings, most: int | None = None) -> int:
    most = most or torch.get_num_threads()
    return most if settings.threads else min(most, _useful_threads or most, NEIGHBOURS.free_cores())


@contextmanager
def sharing(settings: Settings) -> Iterator[None]:
    """Give the model's work in this block the free cores, unless the settings name a number of threads.

    Beside the compiled operators, torch has little to do, and gets one thread. They ask anew for each layer,
    and round alike on any number. Torch does not, so where it runs the model, a seed keeps its threads.
    """
    if TURNS.get() or hasattr(
        _encoder, "wanted"
    ):  # whoever gives out the turns, or an outer call, has chosen
        yield
        return
    most, count = torch.get_num_threads(), threads_now(settings)
    _encoder.wanted = settings, most
    torch.set_num_threads(1 if _is_compiled(settings) else count if settings.seed is None else most)
    try:
        yield
    finally:
        del _encoder.wanted
        torch.set_num_threads(most)


def _is_compiled(settings: Settings) -> bool:
    return settings.model == DEFAULT_MODEL and settings.precision not in (
        Precision.FLOAT32,
        Precision.BFLOAT16,
    )


def encoder_threads() -> int:
    return threads_now(*_encoder.wanted) if hasattr(_encoder, "wanted") else torch.get_num_threads()


@contextmanager
def one_thread() -> Iterator[None]:
    """Run torch on one thread, where its rounding would else depend on how many it has.

    It is for the small work on each side of the int8 encoder, which magnifies a change in the last bit.
    """
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(before)
