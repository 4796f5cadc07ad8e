"""Transcribe a list of files, with progress. A bad one does not stop the rest."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from itertools import chain, islice
from pathlib import Path

from rich.progress import Progress

from streamdef.audio.files import duration_s, read_blocks
from streamdef.errors import StreamdefError
from streamdef.settings import Settings
from streamdef.stream.events import Commit, Event, Utterance
from streamdef.ui.console import printable, progress, warn
from streamdef.ui.writers import JsonWriter, LineWriter, SrtWriter, VttWriter, describe

FORMATS = {
    "text": (LineWriter, ".txt"),
    "json": (JsonWriter, ".json"),
    "srt": (SrtWriter, ".srt"),
    "vtt": (VttWriter, ".vtt"),
}


def run(
    settings: Settings,
    names: Sequence[str],
    format: str,
    out_dir: Path | None,
    track: int | None,
    channel: int | None,
) -> bool:
    """Whether every file was read to its end."""
    from streamdef.models.loading import load_model
    from streamdef.stream import offline

    writer_class, suffix = FORMATS[format]
    if out_dir:
        out_dir.mkdir(parents=True, exist_ok=True)
    all_read = True
    for number, name in enumerate(names, 1):
        path, blocks = Path(name), read_blocks(Path(name), track, channel)
        try:
            first = list(islice(blocks, 1))  # a file that does not open gets no output, and needs no model
        except StreamdefError as error:
            warn(str(error), "red")
            all_read = False
            continue
        events = offline.run(load_model(settings), settings, chain(first, blocks))
        with ExitStack() as stack:
            bar = stack.enter_context(progress())
            target = out_dir and stack.enter_context(
                (out_dir / (path.stem + suffix)).open("w", encoding="utf-8")
            )
            writer = stack.enter_context(closing(writer_class(target or sys.stdout, name)))
            try:
                for event in _tracked(
                    events, bar, f"{number}/{len(names)} {printable(name)}", duration_s(path)
                ):
                    writer.write(event)
                    if isinstance(event, Utterance) and (remark := describe(event)):
                        warn(f"{name}: {remark}", "red" if event.suspect else "yellow")
            except StreamdefError as error:
                warn(str(error), "red")
                all_read = False
    return all_read


def _tracked(events: Iterator[Event], bar: Progress, label: str, total_s: float | None) -> Iterator[Event]:
    task = bar.add_task(label, total=total_s)
    for event in events:
        if isinstance(event, Commit):
            bar.update(task, completed=event.words[-1].end)
        yield event
