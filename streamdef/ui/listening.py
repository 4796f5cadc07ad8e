"""Run a live session, and send its events to the terminal and to files."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import TextIO

from rich.console import Group
from rich.live import Live

from streamdef.audio.files import Recording
from streamdef.audio.sources import Source
from streamdef.errors import StreamdefError
from streamdef.live import Session
from streamdef.models.loading import load_model
from streamdef.settings import Settings
from streamdef.stream.conclude import Extras
from streamdef.stream.events import Event, Ready, Utterance
from streamdef.ui.console import err, out, show_warnings, warn
from streamdef.ui.screen import Screen
from streamdef.ui.signals import finishing_on_signal
from streamdef.ui.writers import EventWriter, TextWriter, describe, writer_for

Sink = Callable[[Event], None]
REFRESH_S, QUIET_REFRESH_S = 0.125, 1.0
"""In a silent room, drawing is most of what we spend."""
STDOUT = "cannot write the output"


def run(
    settings: Settings,
    source: Source,
    *,
    extras: Extras | None = None,
    as_json: bool = False,
    duration_s: float | None = None,
    output: Path | None = None,
    record: Path | None = None,
) -> None:
    if err.is_terminal:
        err.print("Loading the model...", style="dim")
    model = load_model(settings)
    with ExitStack() as stack:
        stack.enter_context(finishing_on_signal(source))
        recording = stack.enter_context(closing(Recording(record))) if record else None
        session = Session(model, settings, source, duration_s, recording, extras)
        sinks: dict[str, Sink] = {}
        faults: list[StreamdefError] = []
        if output:
            file = output.open("w", encoding="utf-8")
            stack.callback(_close_quietly, file)
            writer = writer_for(output)(file, source.name)
            sinks[str(output)] = writer.write
        if as_json:
            sinks[STDOUT] = EventWriter(sys.stdout).write
        elif out.is_terminal and not out.is_dumb_terminal:
            sinks[STDOUT] = stack.enter_context(_screen(session))
        else:
            sinks |= {"cannot write a warning": _announce, STDOUT: TextWriter(sys.stdout).write}
        try:
            for event in stack.enter_context(closing(session.events())):
                for name, sink in list(sinks.items()):
                    try:
                        sink(event)
                    except OSError as error:  # the others still get the last words
                        faults.append(StreamdefError(f"{name}: {error.strerror}"))
                        del sinks[name]
                        source.stop()
        finally:
            if str(output) in sinks:
                writer.close()
    if faults:
        raise faults[0]


def _close_quietly(file: TextIO) -> None:
    """Every write was flushed, so a fault here has been reported already."""
    with suppress(OSError):
        file.close()


def _announce(event: Event) -> None:
    if isinstance(event, Ready):
        warn(f"listening to {event.source}", "dim")
    elif isinstance(event, Utterance) and (remark := describe(event)):
        warn(remark, "red" if event.suspect else "yellow")


@contextmanager
def _screen(session: Session) -> Iterator[Sink]:
    screen = Screen(session)

    def show(event: Event) -> None:
        if finished := screen.update(event):
            out.print(finished)

    # The screen's next refresh would erase a warning that another console wrote to the same terminal.
    show_warnings(out if err.is_terminal else err)
    view = Group(screen, "")  # the terminal echoes ^C on this line, where it cannot wrap
    live = Live(view, console=out, auto_refresh=False, transient=True, redirect_stderr=err.is_terminal)
    done = threading.Event()

    def draw() -> None:
        due_s = 0.0
        while not done.wait(REFRESH_S):
            if (is_hearing := session.is_hearing) or (due_s := due_s - REFRESH_S) <= 0:
                due_s = 0.0 if is_hearing else QUIET_REFRESH_S
                live.refresh()

    painter = threading.Thread(target=draw, daemon=True)
    try:
        with live:
            painter.start()
            try:
                yield show
            finally:
                done.set()
                painter.join()
    finally:
        show_warnings()
