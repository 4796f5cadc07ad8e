"""Transcribe a list of files, with progress. A bad one does not stop the rest."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field, replace
from importlib.metadata import version
from itertools import count
from pathlib import Path

from streamdef.audio import Damage
from streamdef.audio.files import duration_s, file_parts
from streamdef.common.cluster import cluster
from streamdef.common.storage import InUseError, check_apart, claimed, digest, keep_backup
from streamdef.errors import StreamdefError
from streamdef.events import Commit, Event, Released, Utterance
from streamdef.options import Options
from streamdef.outputs.formats import FORMATS, suffix_of
from streamdef.outputs.text import TextWriter
from streamdef.ui.console import printable, progress, warn
from streamdef.ui.remarks import TOO_HARD, is_too_hard, remark_on
from streamdef.ui.remote import hear_all
from streamdef.ui.resuming import Note
from streamdef.ui.status import Tally
from streamdef.verdict import Status

Opened = tuple[Iterator[Event], list[Damage]]
"""The events of a file, and the list that they fill with what is missing of it."""


@dataclass(frozen=True)
class Batch:
    options: Options
    format: str
    out_dir: Path | None
    track: int | None
    channel: int | None
    is_one_of_many: bool = False
    """Whether the texts of several files go to stdout, so that each must keep to its line."""
    _owners: dict[Path, Note] = field(default_factory=dict, init=False)
    """The notes of this run's outputs, in case there is no cache to keep them."""

    def run(
        self, names: Sequence[str], inputs: Sequence[Path], scheduler: str | None, *, resumes: bool
    ) -> list[Tally | None]:
        """Transcribe the files, and give a tally for each, or None for one that could not be read.

        No output may be one of `inputs`.
        """
        recipe, part = digest(version("streamdef"), self.options.key()), f"{self.track} {self.channel}"
        notes = {name: Note.of(Path(name), part, recipe) for name in names}
        if self.out_dir:
            check_apart({next(self._outputs(name, note)) for name, note in notes.items()}, inputs)
            self.out_dir.mkdir(parents=True, exist_ok=True)
        done = {name: tally for name in names if resumes and (tally := self._earlier(name, notes[name]))}
        if done:
            warn(f"{len(done)} of {len(names)} files were done before.", "dim")
        left = [name for name in names if name not in done]
        with cluster(scheduler if left else None) as executor:
            opened = hear_all(executor, self.options, self.track, self.channel, left) if executor else None
            return [
                *done.values(),
                *(
                    self._transcribe(name, notes[name], f"{n}/{len(left)} {printable(name)}", opened)
                    for n, name in enumerate(left, 1)
                ),
            ]

    def _outputs(self, name: str, note: Note) -> Iterator[Path]:
        """The paths that a file's output may have, passing over those that other audio has taken."""
        assert self.out_dir
        for number in count(1):
            output = self.out_dir / (Path(name).stem + f"-{number}" * (number > 1) + suffix_of(self.format))
            if not (owner := self._owners.get(output) or Note.read(output)) or owner.is_of_same_audio(note):
                yield output

    def _earlier(self, name: str, wanted: Note) -> Tally | None:
        note = Note.read(next(self._outputs(name, wanted)))
        if not (note and note.status and note.finishes(wanted)):
            return None
        if not note.status.passes:
            warn(f"{name}: it was not cleared.")
        return Tally(self.options, {note.status}, note.has_released)

    def _open(self, name: str) -> Opened:
        damage: list[Damage] = []
        # A file that does not open gets no output, and needs no model.
        acts, splits = self.options.acts, self.options.is_free_text
        parts = file_parts(Path(name), self.track, self.channel, damage, is_acted_on=acts, splits=splits)

        def events() -> Iterator[Event]:
            from streamdef.stream import offline

            yield from offline.transcribe(self.options, parts, damage)

        return events(), damage

    def _transcribe(
        self, name: str, note: Note, label: str, from_cluster: Iterator[Callable[[], Opened]] | None
    ) -> Tally | None:
        tally, is_read, too_hard = Tally(self.options), False, list[tuple[float, bool]]()
        writer = FORMATS[self.format](self.options, name)
        if isinstance(writer, TextWriter):
            is_prose = self.options.writes and self.options.is_free_text and not self.is_one_of_many
            writer.layout = "paragraphs" if is_prose else "one_line"
        try:
            with ExitStack() as stack:
                bar = stack.enter_context(progress())
                task = bar.add_task(label, total=duration_s(Path(name)))
                events, damage = next(from_cluster)() if from_cluster else self._open(name)
                put, output = stack.enter_context(self._destination(name, note))
                try:
                    for event in events:
                        put(writer.add(event))
                        tally.add(event)
                        if isinstance(event, Commit | Utterance) and event.words:
                            bar.update(task, completed=event.words[-1].end)
                        if isinstance(event, Released):
                            too_hard.append((event.start, is_too_hard(event)))
                        # The damage has had its own line, and words that are shown carry their mark.
                        if not (isinstance(event, Released) and event.verdict == Status.INCOMPLETE):
                            remark_on(event, f"{name}: ")
                    is_read = True
                finally:
                    put(writer.close(is_complete=is_read and not damage))
                    put("\n" * (isinstance(writer, TextWriter) and not writer.has_ended_line))
        except StreamdefError as error:
            warn(str(error), "red")
            return None
        if starts_s := [start_s for start_s, is_hard in too_hard if is_hard]:
            is_blind = (
                self.options.language is None and not self.options.writes and len(starts_s) == len(too_hard)
            )
            advice = " If it is not English, leave out --no-written." * is_blind
            told = f"{len(starts_s)} of {len(too_hard)} utterances were {TOO_HARD} for tampering"
            warn(f"{name}: {told}, the first at {starts_s[0]:.0f} s.{advice}", "dim")
        if not (tally.statuses or damage or self.options.commands):
            warn(f"{name}: no speech was heard in it.", "dim")
        tally.statuses |= {Status.INCOMPLETE} if damage else set()
        if output and tally.status != Status.CHECK_FAILED and Path(name).is_file():
            replace(note, status=tally.status, has_released=tally.has_released).write(output)
        return tally

    @contextmanager
    def _destination(self, name: str, note: Note) -> Iterator[tuple[Callable[[str], object], Path | None]]:
        """Open a file's output, and give a function that writes to it, and its path (None for stdout)."""
        if not self.out_dir:
            parts: list[str] = []  # until the end, so that no warning breaks into a line
            try:
                yield (parts.append if self.format == "text" else _print), None
            finally:
                _print("".join(parts))
            return
        with ExitStack() as stack:
            for output in self._outputs(name, note):
                with suppress(InUseError):
                    stack.enter_context(claimed(output))
                    break
            if output.stem != Path(name).stem:
                warn(f"{name}: its name is taken by other audio, so it goes into {output}", "dim")
            self._owners[output] = note
            note.write(output)
            keep_backup(output)
            file = stack.enter_context(output.open("w", encoding="utf-8"))
            yield lambda text: print(text, end="", file=file, flush=True), output


def _print(text: str) -> None:
    print(text, end="", file=sys.stdout, flush=True)
