"""Run a live session, and send its events to the terminal and to files."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from itertools import chain

from rich.console import Group
from rich.live import Live

from streamdef.audio.saving import Recording
from streamdef.audio.sources import Source
from streamdef.common.memory import without_collecting
from streamdef.errors import StreamdefError
from streamdef.live import Session
from streamdef.models.background import when_ready
from streamdef.recognizer import Recognizer, open_pipeline
from streamdef.results import Event, Intent, Ready, Refused, Utterance
from streamdef.settings import Defense, Settings
from streamdef.ui.console import err, out, show_warnings, warn
from streamdef.ui.formats import for_pipe
from streamdef.ui.outputs import Outputs
from streamdef.ui.remarks import describe
from streamdef.ui.screen import Screen
from streamdef.ui.signals import finishing_on_signal
from streamdef.ui.writers import EventWriter
from streamdef.verdict.options import StreamOptions

Sink = Callable[[Event], None]
REFRESH_S, QUIET_REFRESH_S = 0.125, 1.0
"""In a silent room, drawing is most of what we spend."""
STDOUT = "cannot write the output"


def run(
    settings: Settings,
    source: Source,
    options: StreamOptions,
    outputs: Outputs,
    *,
    as_json: bool = False,
    duration_s: float | None = None,
    waits_for_reader: bool = True,
) -> bool:
    """Whether there was speech, and all of it was cleared; with commands, an intent and no refusal."""
    if err.is_terminal:
        err.print("Loading the model...", style="dim")
    writes_later = not waits_for_reader and settings.defense != Defense.OFF and not settings.phrases
    writes_later &= not options.keys() & {"digits", "commands", "language", "spoken_punctuation"}
    first: StreamOptions = {**options, "written": False} if writes_later else options
    with without_collecting():
        session = Session(open_pipeline(Recognizer(config=settings, **first)), source, duration_s)
    if err.is_terminal and session.pace.chunk_s == settings.chunk_s:  # or it has said so itself
        err.print(f"Using {session.pace.describe()}.", style="dim")
    if outputs.audio and session.pipeline.asks_for_pin:
        warn(f"{outputs.audio} will hold the sound of any PIN that is said.")
    has_commands = "commands" in options
    sinks: dict[str, Sink] = {}
    faults: list[StreamdefError] = []
    verdicts: set[bool] = set()
    with ExitStack() as stack:
        if writes_later:
            stack.enter_context(when_ready(settings, lambda: session.pipeline.update({"written": True})))
        stack.enter_context(finishing_on_signal(source))
        events = stack.enter_context(closing(session.events()))
        ready = next(events)
        if outputs.words:
            writer = stack.enter_context(outputs.writer(source.name, options))
            sinks[str(outputs.words)] = writer.write
        if outputs.audio:
            session.recording = stack.enter_context(closing(Recording(outputs.audio)))
        if as_json:
            sinks[STDOUT] = EventWriter(sys.stdout).write
        elif sys.stdout.isatty() and not out.is_dumb_terminal:  # FORCE_COLOR must not draw it into a pipe
            sinks[STDOUT] = stack.enter_context(_screen(session))
        else:
            sinks |= {"cannot write a warning": _announce, STDOUT: for_pipe(options)(sys.stdout).write}
        try:
            for event in chain([ready], events):
                if has_commands and isinstance(event, Intent | Refused):
                    verdicts.add(isinstance(event, Intent))
                elif not has_commands and isinstance(event, Utterance):
                    verdicts.add(event.cleared)
                for name, sink in list(sinks.items()):
                    try:
                        sink(event)
                    except OSError as error:  # the others still get the last words
                        faults.append(StreamdefError(f"{name}: {error.strerror}"))
                        del sinks[name]
                        source.stop()
            if outputs.words:
                writer.is_complete = not faults and not source.damage
        finally:
            if str(outputs.words) in sinks:
                writer.close()
    if faults:
        raise faults[0]
    return verdicts == {True} and not source.damage


def _announce(event: Event) -> None:
    if isinstance(event, Ready):
        warn(f"listening to {event.source}", "dim")
    elif remark := describe(event):
        warn(remark, "red" if isinstance(event, Utterance) and event.suspect else "yellow")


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
