"""Run a live session, and send its events to the terminal and to files."""

import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from itertools import chain
from pathlib import Path

from rich.console import Group
from rich.live import Live

from streamdef.audio.saving import Recording
from streamdef.audio.sources import Source
from streamdef.common.memory import without_collecting
from streamdef.errors import StreamdefError
from streamdef.events import Event, Language, Ready
from streamdef.live import Session
from streamdef.models.background import when_ready
from streamdef.options import Options
from streamdef.stream.pipeline import Pipeline
from streamdef.ui.console import err, out, show_warnings, warn
from streamdef.ui.keys import keyboard, no_keys
from streamdef.ui.outputs import CommandsOnly, Outputs, WordsFile, claiming, live_writer
from streamdef.ui.remarks import language_note, remark_on
from streamdef.ui.screen import Screen
from streamdef.ui.signals import finishing_on_signal
from streamdef.ui.status import Tally
from streamdef.verdict import Status

Sink = Callable[[Event], None]
REFRESH_S, QUIET_REFRESH_S = 0.125, 1.0
"""The time between refreshes, in speech and in silence.

In a silent room, drawing is most of what we spend.
"""
ABOUT_PACE = ("streamdef.pace", "streamdef.live")
"""Loggers that are muted on the screen, which has its own line for what they say."""
STDOUT = "cannot write the output"


def run(
    options: Options,
    source: Source,
    outputs: Outputs,
    *,
    format: str = "text",
    duration_s: float | None = None,
    can_wait: bool = True,
    has_keys: bool = False,
) -> Tally:
    """Listen until the source ends, and give the tally of the verdicts.

    Unless the audio `can_wait` for the second model, written text begins once that is ready.
    """
    if err.is_terminal:
        err.print("Loading the model...", style="dim")
    plain = options.replace(written=False)
    writes_later = not can_wait and options.is_free_text and options.written and not plain.writes
    with without_collecting():
        session = Session(Pipeline(plain if writes_later else options), source, duration_s)
    sinks: dict[str, Sink] = {}
    faults: list[StreamdefError] = []
    tally, is_complete = Tally(options), False
    with ExitStack() as stack:
        if writes_later:
            stack.enter_context(when_ready(options, lambda: session.pipeline.update({"written": True})))
        stack.enter_context(finishing_on_signal(source))
        events = stack.enter_context(closing(session.events()))
        ready = next(events)
        stack.enter_context(claiming(outputs))
        if outputs.words:
            file = stack.enter_context(
                WordsFile.open(outputs.words, options, source.name, appends=outputs.appends)
            )
            sinks[str(outputs.words)] = file.write
        if outputs.audio:
            session.record = stack.enter_context(closing(Recording(outputs.audio))).write
            if options.commands and options.commands.has_pin:
                censor = stack.enter_context(closing(CommandsOnly(session.record)))
                session.record, sinks[str(outputs.audio)] = censor.record, censor.note
        # FORCE_COLOR must not draw the screen into a pipe.
        if format == "text" and sys.stdout.isatty() and not out.is_dumb_terminal:
            saved_in = [path for path in (outputs.words, outputs.audio) if path]
            sinks[STDOUT] = stack.enter_context(_screen(session, saved_in, has_keys=has_keys))
        else:
            if format == "text":
                sinks["cannot write a warning"] = _announce
            writer = live_writer(format, options)
            sinks[STDOUT] = lambda event: print(writer.add(event), end="", flush=True)
        try:
            for event in chain([ready], events):
                tally.add(event)
                for name, sink in list(sinks.items()):
                    try:
                        sink(event)
                    except OSError as error:  # the others still get the last words
                        faults.append(StreamdefError(f"{name}: {error.strerror}"))
                        del sinks[name]
                        source.stop()
            is_complete = not faults and not source.damage
        finally:
            if str(outputs.words) in sinks:
                file.close(is_complete=is_complete)
    if faults:
        raise faults[0]
    tally.statuses |= set() if is_complete else {Status.INCOMPLETE}
    return tally


def _announce(event: Event) -> None:
    if isinstance(event, Ready):
        warn(f"listening to {event.source}", "dim")
    elif isinstance(event, Language) and (note := language_note(event)):
        warn(note, "dim")
    remark_on(event)


@contextmanager
def _screen(session: Session, saved_in: Sequence[Path] = (), *, has_keys: bool = False) -> Iterator[Sink]:
    def show(event: Event) -> None:
        if finished := screen.update(event):
            out.print(finished)

    def draw() -> None:
        due_s = 0.0
        while not done.is_set():
            for key in (pressed := (keys or no_keys)(REFRESH_S).lower()):
                screen.has_details ^= key == "d"
                if key in " p":
                    session.toggle_pause()
            if pressed or session.is_hearing or (due_s := due_s - REFRESH_S) <= 0:
                due_s = 0.0 if session.is_hearing else QUIET_REFRESH_S
                live.refresh()

    done, painter = threading.Event(), threading.Thread(target=draw, daemon=True)
    with ExitStack() as stack:
        keys = stack.enter_context(keyboard()) if has_keys else None
        screen = Screen(session, saved_in, has_keys=keys is not None)
        # The screen's next refresh would erase a warning that another console wrote to the same terminal.
        show_warnings(out if err.is_terminal else err, without=ABOUT_PACE)
        stack.callback(show_warnings)
        view = Group(screen, "")  # the terminal echoes ^C on this line, where it cannot wrap
        live = Live(view, console=out, auto_refresh=False, transient=True, redirect_stderr=err.is_terminal)
        stack.enter_context(live)
        painter.start()
        stack.callback(painter.join)
        stack.callback(done.set)
        yield show
