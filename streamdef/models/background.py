"""Download and convert the second reader while we listen, in a process that runs this module."""

import logging
import os
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from streamdef.errors import StreamdefError, first_line
from streamdef.models.loading import load_second_reader
from streamdef.models.tdt import PARAKEET_TDT
from streamdef.models.weights import is_on_disk
from streamdef.settings import Settings

log = logging.getLogger(__name__)


@contextmanager
def when_ready(settings: Settings, use: Callable[[], None]) -> Iterator[None]:
    """Call `use` once loading the reader is quick: at once, or later from another thread.

    A process downloads and converts it, since that can yield to the stream, and be stopped at any time.
    """
    if is_on_disk(PARAKEET_TDT, settings):
        _try(use)
        yield
        return
    log.warning(
        "Getting %s (%s): written text begins when it is ready.", PARAKEET_TDT.repository, PARAKEET_TDT.notice
    )
    command = [sys.executable, "-P", "-m", __name__, settings.undefended().model_dump_json()]
    quiet = subprocess.DEVNULL
    process = subprocess.Popen(command, stdin=quiet, stdout=subprocess.PIPE, stderr=quiet, text=True)

    def wait() -> None:
        fault = process.communicate()[0].strip()
        if process.returncode == 0:
            _try(use)
        elif fault:
            log.warning("There will be no written text: %s", fault)

    waiter = threading.Thread(target=wait)
    waiter.start()
    try:
        yield
    finally:
        process.terminate()
        waiter.join()


def _try(use: Callable[[], None]) -> None:
    try:
        use()
    except StreamdefError as error:
        log.warning("There will be no written text: %s", error)


if __name__ == "__main__":
    if hasattr(os, "nice"):
        os.nice(19)
    try:
        load_second_reader(Settings.model_validate_json(sys.argv[1]).replace(threads=1))
    except Exception as error:
        print(first_line(error))
        sys.exit(1)
