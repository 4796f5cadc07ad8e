"""Messages and progress on stderr, and tables on stdout."""

import json
import logging
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from functools import partial

from rich import box
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskID, TaskProgressColumn, TextColumn, TimeRemainingColumn
from rich.table import Column, Table
from rich.text import Text

from streamdef.common.stages import Stage

# Text from users and from audio is never markup.
out = Console(markup=False, highlight=False, emoji=False)
err = Console(stderr=True, markup=False, highlight=False, emoji=False)


def printable(text: str) -> str:
    """The text with "?" for each control character.

    Through those, a file name or a manifest could drive a terminal.
    """
    return re.sub(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]", "?", text)


def warn(message: str, style: str = "yellow", console: Console = err) -> None:
    console.print(f"streamdef: {printable(message)}", style=style, soft_wrap=True)


class _Warnings(logging.Handler):
    def __init__(self, console: Console) -> None:
        super().__init__()
        self._console = console

    def emit(self, record: logging.LogRecord) -> None:
        warn(record.getMessage(), console=self._console)


def show_warnings(console: Console = err, without: Collection[str] = ()) -> None:
    """Print streamdef's log on the console, except for the loggers that `without` names."""
    (handler := _Warnings(console)).addFilter(lambda record: record.name not in without)
    logging.getLogger("streamdef").handlers = [handler]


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


def begin(bars: Progress, task: TaskID, label: str, total: int) -> Callable[[], None]:
    """Start a bar anew, or where there are no bars, print a line."""
    bars.reset(task, description=printable(label), total=total, visible=True)
    if bars.disable:
        warn(label, "dim")
    return partial(bars.advance, task)


@contextmanager
def stages() -> Iterator[Stage]:
    with progress() as bars:
        yield partial(begin, bars, bars.add_task("", visible=False))


def table(rows: list[list[str]]) -> Table:
    drawn = Table(*rows[0], box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for column in drawn.columns:
        column.overflow = "fold"
    for row in rows[1:]:
        drawn.add_row(*(Text("\n".join(map(printable, cell.split("\n")))) for cell in row))
    return drawn


def report(results: object, tables: Iterable[tuple[str, list[list[str]]]], as_json: bool) -> None:
    if as_json:
        print(json.dumps(results))
        return
    for title, rows in tables:
        out.print(printable(title), style="bold")
        out.print(table(rows))
