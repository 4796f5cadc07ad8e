"""The Dask cluster that a user has named."""

from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import contextmanager

from streamdef.errors import StreamdefError, first_line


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
        yield client.get_executor(pure=False)
