"""The compiled operators run on the threads that torch has."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import numba
import torch

from streamdef.models.cores import encoder_threads

_one_at_a_time = threading.Lock()  # where numba finds no OpenMP, its own thread pool takes one caller


@contextmanager
def all_cores() -> Iterator[None]:
    with _one_at_a_time:
        before = torch.get_num_threads()
        numba.set_num_threads(min(encoder_threads(), vars(numba.config)["NUMBA_NUM_THREADS"]))
        if torch.get_num_threads() != before:  # numba's first call resets the OpenMP that the two share
            torch.set_num_threads(before)
        yield
