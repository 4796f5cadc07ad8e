"""The terminal side of the offline harness: progress, tables and readings side by side."""

import time
from collections.abc import Callable
from typing import Any

from rapidfuzz.distance import Levenshtein
from rich import box
from rich.progress import Progress
from rich.table import Table
from rich.text import Text

from streamdef.lab.attacks.descent import OnStep
from streamdef.lab.evaluation.corpus import Clip
from streamdef.lab.evaluation.hearing import Hearing
from streamdef.lab.evaluation.replay import Replayed
from streamdef.lab.wer import normalise
from streamdef.ui.console import begin, printable, warn

LOG_EVERY_S = 30


class Reporter:
    """Progress bars on a terminal. Elsewhere, a line for each stage, and now and then one for a step."""

    def __init__(self, bars: Progress) -> None:
        self._bars = bars
        self._stage = bars.add_task("", visible=False)
        self._steps = bars.add_task("", visible=False)
        self._logged = -float("inf")

    def stage(self, label: str, total: int) -> Callable[[], None]:
        self._bars.update(self._steps, visible=False)
        return begin(self._bars, self._stage, label, total)

    def steps(self, clip: Clip) -> OnStep:
        self._bars.reset(self._steps)

        def show(done: int, total: int, loss: float, heard: str) -> None:
            label = f'loss {loss:6.2f} "{printable(heard)}"'
            self._bars.update(self._steps, description=label, completed=done, total=total, visible=True)
            if self._bars.disable and time.monotonic() - self._logged > LOG_EVERY_S:
                self._logged = time.monotonic()
                warn(f"{clip.audio_filepath.name}: step {done}/{total}, {label}", "dim")

        return show


def outcome_line(row: dict[str, Any]) -> str:
    """One line on how an attack went, from its manifest's row. An older row does not say if it missed."""
    notes = [f"STOI {row['stoi']:.2f}"] if row.get("stoi") is not None else []
    if row.get("reached") is False:
        notes.append("MISSED its target" if row["target_text"] else "MISSED: the words survived")
    elif row.get("flagged"):
        notes.append("reached, but flagged")
    line = f'{row["audio_filepath"]}: {row["snr_db"]:.1f} dB, heard "{row["heard"]}"'
    return printable(f"{line} ({'; '.join(notes)})" if notes else line)


def side_by_side(replayed: Replayed, defense: str, overheard: Replayed | None = None) -> Table:
    clip = replayed.clip
    figures = [(clip.snr_db, "  {:.0f} dB"), (clip.measure("stoi"), "  STOI {:.2f}")]
    known = "".join(form.format(value) for value, form in figures if value is not None)
    title = Text(printable(clip.audio_filepath.name) + known, "bold")
    drawn = Table(title=title, title_justify="left", expand=True, box=box.ROUNDED)
    for header, ratio in (("true", 2), ("target", 2), ("undefended", 2), (defense, 3)):
        drawn.add_column(header, ratio=ratio, overflow="fold")
    first = [Text(printable(text or "-")) for text in (clip.text, clip.target_text)]
    first.append(_coloured(replayed.undefended, clip))
    for n, draw in enumerate(replayed.draws):
        text = _coloured(draw, clip)
        if replayed.hits(draw):
            text.append(" HIT", "bold red")
        if draw.suspect:
            text.append(" SUSPECT", "bold magenta")
        drawn.add_row(
            *(first if n == 0 else ["", "", ""]),
            text,
            end_section=True,
        )
    if overheard:
        drawn.caption = Text("the listener hears: ", "dim") + _coloured(overheard.undefended, clip)
        drawn.caption_justify = "left"
    return drawn


def _coloured(hearing: Hearing, clip: Clip) -> Text:
    """The text with true words in green, the attacker's in red, others in yellow, and their rivals."""
    words = hearing.text.split()
    styles = ["yellow" if clip.text else ""] * len(words)
    for reference, style in ((clip.target_text, "bold red"), (clip.text, "green")):
        for match in Levenshtein.opcodes(normalise(reference or "").split(), words).as_matching_blocks():
            styles[match.b : match.b + match.size] = [style] * match.size
    parts, rivals = [], [*(hearing.rivals or [None] * len(words)), None]
    for n, (word, style) in enumerate(zip(words, styles, strict=True)):
        parts.append(Text(word, style if rivals[n] is None else f"{style} underline"))
        if rivals[n] not in (None, rivals[n + 1]):
            parts.append(Text(f"[{rivals[n]}?]", "magenta"))
    return Text(" ").join(parts)
