"""Run a live session, and send its events to the terminal and to files."""

import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from rich.console import Group
from rich.live import Live

from streamdef.audio.files import Recording
from streamdef.audio.sources import Source
from streamdef.live import Session
from streamdef.models.loading import load_model
from streamdef.settings import Settings
from streamdef.stream.conclude import Extras
from streamdef.stream.events import Event, Ready, Utterance
from streamdef.ui.console import err, out, show_warnings, warn
from streamdef.ui.screen import Screen
from streamdef.ui.writers import EventWriter, TextWriter, describe, writer_for

Sink = Callable[[Event], None]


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
        stack.enter_context(_finishing_on_signal(source))
        recording = stack.enter_context(closing(Recording(record))) if record else None
        session = Session(model, settings, source, duration_s, recording, extras)
        sinks: list[Sink] = []
        if output:  # first, so that it holds every word even if the terminal goes away
            file = stack.enter_context(output.open("w", encoding="utf-8"))
            sinks.append(stack.enter_context(closing(writer_for(output)(file, source.name))).write)
        if as_json:
            sinks.append(EventWriter(sys.stdout).write)
        elif out.is_terminal and not out.is_dumb_terminal:
            sinks.append(stack.enter_context(_screen(session)))
        else:
            sinks += [_announce, TextWriter(sys.stdout).write]
        for event in stack.enter_context(closing(session.events())):
            for sink in sinks:
                sink(event)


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
    try:
        with Live(view, console=out, refresh_per_second=8, transient=True, redirect_stderr=err.is_terminal):
            yield show
    finally:
        show_warnings()


@contextmanager
def _finishing_on_signal(source: Source) -> Iterator[None]:
    """The first Ctrl-C ends the audio and lets the words finish. A second one interrupts."""

    def finish(number: int, frame: object) -> None:
        source.stop()
        signal.signal(number, signal.default_int_handler)

    before = {number: signal.signal(number, finish) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
