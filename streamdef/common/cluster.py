"""The Dask cluster that a user has named."""

import logging
from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import contextmanager

from streamdef.errors import StreamdefError, first_line

log = logging.getLogger(__name__)


@contextmanager
def cluster(address: str | None) -> Iterator[Executor | None]:
    if address is None:
        yield None
        return
    try:
        from distributed import Client
    except ImportError as error:
        raise StreamdefError('a scheduler needs Dask: pip install ".[cluster]"') from error
    try:
        client = Client(address, timeout=10)
    except (OSError, ValueError) as error:
        raise StreamdefError(f"cannot reach a Dask scheduler at {address}: {first_line(error)}") from error
    with client:
        if not client.nthreads():
            log.warning("The scheduler at %s has no workers yet: waiting for one.", address)
        yield client.get_executor(pure=False)
