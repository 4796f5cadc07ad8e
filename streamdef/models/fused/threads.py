"""The compiled operators run on the threads that torch has."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import numba
import torch

from streamdef.models.cores import encoder_threads

# On Linux, numba shares torch's OpenMP. Elsewhere it may bring a second one, and two in a process crash.
LAYERS = ["omp", "workqueue", "tbb"] if sys.platform == "linux" else ["workqueue", "omp", "tbb"]
vars(numba.config)["THREADING_LAYER_PRIORITY"] = LAYERS

_one_at_a_time = threading.Lock()  # where numba finds no OpenMP, its own thread pool takes one caller


@contextmanager
def all_cores() -> Iterator[None]:
    with _one_at_a_time:
        before = torch.get_num_threads()
        numba.set_num_threads(min(encoder_threads(), vars(numba.config)["NUMBA_NUM_THREADS"]))
        if torch.get_num_threads() != before:  # numba's first call resets the OpenMP that the two share
            torch.set_num_threads(before)
        yield
