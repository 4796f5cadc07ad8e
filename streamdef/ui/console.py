"""Messages and progress, on stderr."""

import logging
import re

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn
from rich.table import Column

# Text from users and from audio is never markup.
out = Console(markup=False, highlight=False, emoji=False)
err = Console(stderr=True, markup=False, highlight=False, emoji=False)


def printable(text: str) -> str:
    """Without the control characters through which a file name or a manifest could drive a terminal."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]", "?", text)


def warn(message: str, style: str = "yellow", console: Console = err) -> None:
    console.print(f"streamdef: {printable(message)}", style=style, soft_wrap=True)


class _Warnings(logging.Handler):
    def __init__(self, console: Console) -> None:
        super().__init__()
        self._console = console

    def emit(self, record: logging.LogRecord) -> None:
        warn(record.getMessage(), console=self._console)


def show_warnings(console: Console = err) -> None:
    logging.getLogger("streamdef").handlers = [_Warnings(console)]


def progress() -> Progress:
    label = TextColumn("{task.description}", markup=False, table_column=Column(no_wrap=True, ratio=3))
    return Progress(
        label,
        BarColumn(None, table_column=Column(ratio=1)),
        TaskProgressColumn(),
        TimeRemainingColumn(),
        console=err,
        expand=True,
        transient=True,
        refresh_per_second=2,
        redirect_stdout=out.is_terminal,
        disable=not err.is_terminal,
    )
