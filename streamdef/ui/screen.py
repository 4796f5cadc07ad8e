"""The listening screen.

Finished utterances scroll by above it as ordinary lines, so the terminal keeps the history and we do not.
"""

import math
from collections.abc import Iterable, Sequence
from statistics import median
from typing import Protocol

from rich.console import Console, ConsoleOptions, Group, RenderableType, RenderResult
from rich.padding import Padding
from rich.panel import Panel
from rich.table import Table
from rich.text import Text

from streamdef.decoding.words import Word
from streamdef.events import (
    Challenge,
    Commit,
    Draft,
    Ending,
    Event,
    Intent,
    Ready,
    Refused,
    Utterance,
    Wake,
    ended,
)
from streamdef.ui.console import printable
from streamdef.ui.remarks import (
    ADVICE,
    TOO_HARD,
    is_too_hard,
    named,
    readings,
    request,
    rival_of,
    trouble,
    with_rivals,
)
from streamdef.verdict import Status

TEXT_LINES = 4
METER_FLOOR_DB = -60
CELLS_PER_S = 6
UNSURE = 0.6


class Meters(Protocol):
    level: float

    @property
    def delays_s(self) -> Iterable[float]: ...
    @property
    def time_s(self) -> float: ...
    @property
    def chunks_s(self) -> Sequence[float]: ...
    @property
    def behind_s(self) -> float: ...
    @property
    def real_time_factor(self) -> float: ...


class Screen:
    """A rich renderable, laid out anew for the terminal's size at each refresh."""

    def __init__(self, meters: Meters) -> None:
        self._meters = meters
        self._ready = Ready("", "", "")
        self._committed: tuple[Word, ...] = ()
        self._draft = ""
        self._suspects = 0
        self._was_too_hard = False
        self._written: Utterance | None = None
        """It stays on the screen until its last mark is settled."""
        self._challenge: Challenge | None = None

    def update(self, event: Event) -> RenderableType | None:
        """Take an event in. A finished utterance or an outcome comes back, to be printed above the screen."""
        match event:
            case Ready():
                self._ready = event
            case Draft():
                self._draft = event.text
            case Commit():
                self._committed, self._draft = self._committed + event.words, ""
            case Utterance():
                self._committed = ()
                self._suspects += event.suspect
                self._was_too_hard = is_too_hard(event)
                if not event.written_words or event.suspect:
                    return _finished(event)
                self._written = event
            case Ending() if self._written:
                written, self._written = self._written, None
                return _finished(ended(written, event))
            case Challenge():
                self._challenge = event
                return _outcome(" CONFIRM ", "yellow", request(event))
            case Wake():
                return _outcome(" AWAKE ", "green", "say your command")
            case Intent():
                self._challenge = None
                return _outcome(" CONFIRMED " if event.confirmed else " INTENT ", "green", named(event))
            case Refused():
                self._challenge = None if event.name else self._challenge
                return _outcome(" REFUSED ", "red", event.message)
        return None

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        width, ready, meters = max(10, options.max_width - 4), self._ready, self._meters
        written = self._written.best_words if self._written else ()
        parts = [_words(written), _words(self._committed), Text(self._draft, "italic cyan")]
        text = Text(" ").join(filter(None, parts))
        if challenge := self._challenge:
            left_s = max(0, math.ceil(challenge.expires - meters.time_s))
            text = Text.assemble((request(challenge), "bold yellow"), (f"   {left_s} s left", "dim"))
        height = max(1, min(TEXT_LINES, options.size.height - 9))
        idle = Text(f"That was {TOO_HARD}. {ADVICE}" if self._was_too_hard else "listening...", "dim")
        lines = list((text or idle).wrap(console, width))[-height:]
        rows = [
            Text.assemble(("level   ", "dim"), _level(meters.level, width - 16)),
            Text.assemble(("chunks  ", "dim"), _strip(meters.chunks_s, width - 8)),
            self._speed(),
            Text.assemble(
                *(
                    ("defense ", "dim"),
                    (ready.defense, "bold red" if ready.defense == "off" else "bold green"),
                ),
                (f" ({self._suspects} suspect)" if self._suspects else "", "bold red"),
                *(("   device ", "dim"), ready.device, ("   input ", "dim"), printable(ready.source)),
            ),
        ]
        for row in rows:
            row.truncate(width, overflow="ellipsis")
        body = Group(*lines, *[Text()] * (height + 1 - len(lines)), *rows)
        title, hint = f"streamdef {_clock(meters.time_s)}", "Ctrl-C to finish"
        yield Panel(
            body, title=title, title_align="left", subtitle=hint, subtitle_align="right", border_style="blue"
        )

    def _speed(self) -> Text:
        meters = self._meters
        delays_s, behind_s = list(meters.delays_s), meters.behind_s
        return Text.assemble(
            *(("delay   ", "dim"), f"{median(delays_s):.2f} s" if delays_s else "-"),
            *(("   real-time factor ", "dim"), f"{meters.real_time_factor:.2f}"),
            (f"   {behind_s:.1f} s behind: larger chunks" if behind_s else "", "bold yellow"),
        )


def _finished(utterance: Utterance) -> RenderableType:
    rows = Table.grid(padding=(0, 1))
    cause = trouble(utterance)
    if not utterance.suspect:
        if cause:
            line = Text.assemble(
                (f"{cause}{', withheld' if utterance.withheld_text else ''}: ", "yellow"),
                _words(utterance.best_words) if utterance.words else (readings(utterance)[0][1], "dim"),
                (f" [{rival}?]" if (rival := rival_of(utterance)) and not utterance.words else "", "magenta"),
            )
        elif utterance.withheld_text:  # a command that awaits its answer, or that answer
            line = Text(utterance.withheld_text, "dim")
        elif utterance.digits:
            line = Text.assemble((f"{utterance.digits}  ", "bold"), _words(utterance.words))
        else:
            line = _words(utterance.best_words)
        if utterance.words and is_too_hard(utterance):
            line.append(f"  ({TOO_HARD})", "dim")
        rows.add_row(Text(_clock(utterance.start), "dim"), line)
        return rows
    score = "" if utterance.score is None else f"(score {utterance.score:.1f}) "
    alarm = f" SUSPECT: this audio looks crafted {score}"
    if utterance.verdict == Status.CHECK_FAILED:
        alarm = f" NOT CLEARED: {cause} "
    for label, text in readings(utterance):
        rows.add_row(Text(label, "red"), Text(text or "(nothing)"))
    heading = Text.assemble((f"{_clock(utterance.start)} ", "dim"), (alarm, "bold white on red"))
    return Group(heading, Padding.indent(rows, 6))


def _outcome(label: str, colour: str, text: str) -> RenderableType:
    row = Table.grid(padding=(0, 1))
    row.add_row(Text(label, f"bold black on {colour}"), Text(text, "bold"))
    return Padding.indent(row, 6)


def _words(words: Iterable[Word]) -> Text:
    parts = []
    for run, mark in with_rivals(words):
        for word in run:
            style = "underline magenta" if mark else "yellow" if word.confidence < UNSURE else ""
            parts.append(Text(word.text.replace("\n", "¶"), style))
        if mark:
            parts.append(Text(mark, "magenta"))
    return Text(" ").join(parts)


def _level(peak: float, width: int) -> Text:
    db = min(0.0, max(METER_FLOOR_DB, 20 * math.log10(max(peak, 1e-9))))
    lit = round(width * (1 - db / METER_FLOOR_DB))
    return Text.assemble(
        ("█" * lit, "red" if db > -1 else "green"), ("·" * (width - lit), "dim"), f" {db:4.0f} dB"
    )


def _strip(chunks_s: Sequence[float], width: int) -> Text:
    """The latest chunks, each as wide as it was long. Their draws are spent, and say nothing of the next."""
    strip = Text()
    for chunk_s in chunks_s:
        strip.append("━" * max(0, round(chunk_s * CELLS_PER_S) - 1), "magenta").append("┫", "bright_magenta")
    return strip[max(0, len(strip) - width) :] if strip else strip


def _clock(seconds: float) -> str:
    return f"{int(seconds) // 60:02}:{int(seconds) % 60:02}"
