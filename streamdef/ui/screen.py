"""The listening screen.

Finished utterances scroll by above it as ordinary lines, so the terminal keeps the history and we do not.
"""

import math
from collections.abc import Iterable, Sequence
from itertools import groupby
from pathlib import Path
from statistics import median
from typing import Protocol

from rich.console import Console, ConsoleOptions, Group, RenderableType, RenderResult
from rich.padding import Padding
from rich.panel import Panel
from rich.table import Table
from rich.text import Text

from streamdef.decoding.marks import split_mark
from streamdef.decoding.words import Word, join
from streamdef.events import (
    Challenge,
    Commit,
    Draft,
    Ending,
    Event,
    Intent,
    Language,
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
    language_note,
    named,
    readings,
    request,
    rival_of,
    trouble,
    unread_language,
)
from streamdef.verdict import Status

TEXT_LINES = 4
METER_FLOOR_DB = -60
CELLS_PER_S = 6
UNSURE = 0.6
NOT_SAVED = "nowhere (--output notes.txt would keep the text)"


class Meters(Protocol):
    level: float

    @property
    def delays_s(self) -> Iterable[float]: ...
    @property
    def is_paused(self) -> bool: ...
    @property
    def time_s(self) -> float: ...
    @property
    def chunks_s(self) -> Sequence[float]: ...
    @property
    def behind_s(self) -> float: ...
    @property
    def real_time_factor(self) -> float: ...


class Screen:
    """The live panel: a rich renderable, laid out anew for the terminal's size at each refresh."""

    def __init__(self, meters: Meters, saved_in: Sequence[Path] = (), *, has_keys: bool = False) -> None:
        self._meters, self._saved_in, self._has_keys = meters, saved_in, has_keys
        self.has_details = False
        self._ready = Ready("", "", "")
        self._committed: tuple[Word, ...] = ()
        self._draft = ""
        self._suspects = 0
        self._hint = ""
        self._written: Utterance | None = None
        """The last written utterance, which stays on the screen until its last mark is settled."""
        self._challenge: Challenge | None = None
        self._note: str | None = None
        self._next_note: str | None = None
        """The note of a change of language.

        It is shown above that language's first line, which may wait for the line before.
        """

    def update(self, event: Event) -> RenderableType | None:
        """Take an event in. A finished utterance or an outcome comes back, to be printed above the screen."""
        match event:
            case Ready():
                self._ready = event
            case Draft():
                self._draft = event.text
            case Commit():
                self._committed, self._draft = self._committed + event.words, ""
            case Language():
                self._committed, self._draft = (), ""
                self._next_note = language_note(event)
            case Utterance():
                self._committed = ()
                self._suspects += event.suspect
                self._hint = _hint_after(event)
                self._note, self._next_note = self._next_note, None
                if not event.written_words or event.suspect:
                    return self._noted(event)
                self._written = event
            case Ending() if self._written:
                written, self._written = self._written, None
                return self._noted(ended(written, event))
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

    def _noted(self, utterance: Utterance) -> RenderableType:
        lines = _finished(utterance)
        return Group(Padding.indent(Text(self._note, "dim"), 6), lines) if self._note else lines

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        width, meters = max(10, options.max_width - 4), self._meters
        written = self._written.best_words if self._written else ()
        parts = [_words(written), _words(self._committed), Text(self._draft, "italic cyan")]
        text = Text(" ").join(filter(None, parts))
        if challenge := self._challenge:
            left_s = max(0, math.ceil(challenge.expires - meters.time_s))
            text = Text.assemble((request(challenge), "bold yellow"), (f"   {left_s} s left", "dim"))
        rows = [
            _row("level", _level(meters.level, width - 16)),
            _row("saving", ", ".join(printable(str(path)) for path in self._saved_in) or NOT_SAVED),
            *(self._details(width) if self.has_details else ()),
        ]
        for row in rows:
            row.truncate(width, overflow="ellipsis")
        advice = list(self._advice().wrap(console, width))[:2]
        height = max(1, min(TEXT_LINES, options.size.height - len(rows) - len(advice) - 4))
        idle = Text("" if meters.is_paused else "listening...", "dim")
        lines = list((text or idle).wrap(console, width))[-height:]
        body = Group(*lines, *[Text()] * (height - len(lines)), *advice, *rows)
        keys = f"Space: {'resume' if meters.is_paused else 'pause'}   D: details   " * self._has_keys
        yield Panel(
            body,
            title=f"streamdef {_clock(meters.time_s)}",
            title_align="left",
            subtitle=f"{keys}Ctrl-C: finish",
            subtitle_align="right",
            border_style="yellow" if meters.is_paused else "blue",
        )

    def _advice(self) -> Text:
        """The one thing that the user most needs to know."""
        if self._meters.is_paused:
            return Text("Paused: nothing is heard or saved. Press Space to go on.", "bold yellow")
        if behind_s := self._meters.behind_s:
            return Text(
                f"Words are {behind_s:.0f} s late, but none is lost. Closing other programs helps.", "yellow"
            )
        if self._hint:
            return Text(self._hint, "dim")
        if self._ready.defense == "off":
            return Text("The defense is off, so crafted audio is not noticed.", "red")
        return Text()

    def _details(self, width: int) -> list[Text]:
        meters, ready, delays_s = self._meters, self._ready, list(self._meters.delays_s)
        delay = f"{median(delays_s):.2f} s" if delays_s else "-"
        return [
            _row("input", printable(ready.source)),
            _row("chunks", _strip(meters.chunks_s, width - 8)),
            _row("delay", f"{delay}, real-time factor {meters.real_time_factor:.2f}, {ready.device}"),
            _row("defense", f"{ready.defense}, {self._suspects} suspect"),
        ]


def _row(label: str, value: str | Text) -> Text:
    return Text.assemble((f"{label:8}", "dim"), value)


def _hint_after(utterance: Utterance) -> str:
    if is_too_hard(utterance) and not unread_language(utterance):
        return f"That was {TOO_HARD} for tampering. {ADVICE}"
    is_underlined = not utterance.suspect and any(word.doubted for word in utterance.best_words)
    return "Underlined words may have been misheard." * is_underlined


def _finished(utterance: Utterance) -> RenderableType:
    rows = Table.grid(padding=(0, 1))
    cause = trouble(utterance)
    if not utterance.suspect:
        if unread_language(utterance):
            line = Text(f"That was {cause}.", "yellow")
        elif cause:
            line = Text.assemble(
                (f"{cause}{', withheld' if utterance.withheld_text else ''}: ", "yellow"),
                _words(utterance.best_words) if utterance.words else (readings(utterance)[0][1], "dim"),
            )
        elif utterance.withheld_text:  # a command that awaits its answer, or that answer
            line = Text(utterance.withheld_text, "dim")
        elif utterance.digits:
            line = Text.assemble((f"{utterance.digits}  ", "bold"), _words(utterance.words))
        else:
            line = _words(utterance.best_words) or Text("(speech that could not be made out)", "dim")
        line.append(_alternatives(utterance))
        if utterance.words and is_too_hard(utterance):
            line.append(f"  ({TOO_HARD})", "dim")
        rows.add_row(Text(_clock(utterance.start), "dim"), line)
        return rows
    alarm = " SUSPECT: this audio looks crafted to fool speech recognition "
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
    def style(word: Word) -> str:
        return "underline" if word.doubted else "yellow" if word.confidence < UNSURE else ""

    return Text(" ").join(Text(word.text.replace("\n", "¶"), style(word)) for word in words)


def _alternatives(utterance: Utterance) -> Text:
    """Where a doubt could change the meaning: what else was heard there."""
    spans = [one for one in utterance.findings if one.outcome == "doubted"]
    weighty = (
        w for w in utterance.best_words if any(one.start <= w.end and w.start <= one.end for one in spans)
    )
    notes = [
        f'"{said}" may be "{rival}"' if rival else f'"{said}" may not have been said'
        for rival, run in groupby(weighty, lambda word: word.rival)
        if rival is not None and (said := split_mark(join(run))[0])
    ]
    if not utterance.words and (whole := rival_of(utterance)):
        notes = [f'it may have been "{whole}"']
    return Text(f"  ({'; '.join(notes)})" if notes else "", "magenta")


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
