"""Transcribe a list of files, with progress. A bad one does not stop the rest."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Literal, get_args

from rich.progress import Progress

from streamdef.audio.files import duration_s, read_blocks
from streamdef.common.cluster import cluster
from streamdef.common.storage import keep_backup
from streamdef.errors import StreamdefError
from streamdef.results import Commit, Event, Refused, Utterance
from streamdef.settings import Defense, Settings
from streamdef.ui.console import printable, progress, warn
from streamdef.ui.formats import for_transcript
from streamdef.ui.remarks import describe, failed_checks
from streamdef.ui.remote import Heard, Order, hear_all
from streamdef.ui.resuming import Finished
from streamdef.verdict.options import Choices, StreamOptions

if TYPE_CHECKING:
    from streamdef.recognizer import Recognizer

SUFFIXES = {"text": ".txt", "json": ".json", "srt": ".srt", "vtt": ".vtt"}

Outcome = Literal["cleared", "not cleared", "error"]


@dataclass(frozen=True)
class Batch:
    settings: Settings
    options: StreamOptions
    format: str
    out_dir: Path | None
    track: int | None
    channel: int | None
    finished: Finished

    def output(self, name: str) -> Path | None:
        return self.out_dir / (Path(name).stem + SUFFIXES[self.format]) if self.out_dir else None

    def run(self, names: Sequence[str], scheduler: str | None, *, resumes: bool) -> set[Outcome]:
        if self.out_dir:
            self.out_dir.mkdir(parents=True, exist_ok=True)
        done = {name: outcome for name in names if resumes and (outcome := self._earlier(name))}
        if done:
            warn(f"{len(done)} of {len(names)} files were done before.", "dim")
        for name, earlier in done.items():
            if earlier != "cleared" and self.settings.defense == Defense.GUARD:
                warn(f"{name}: it was {earlier}.")
        left, outcomes = [name for name in names if name not in done], set(done.values())
        labels = [f"{n}/{len(left)} {printable(name)}" for n, name in enumerate(left, 1)]
        if scheduler:  # a fault in a file of options is reported once, and under its own name
            Choices().updated(self.options, self.settings)
        with cluster(scheduler if left else None) as executor:
            if executor is None:
                return outcomes | set(map(self._here, left, labels))
            results = hear_all(
                executor, Order.of(self.settings, self.options, self.track, self.channel), left
            )
            return outcomes | {
                self._from_cluster(name, label, results) for name, label in zip(left, labels, strict=True)
            }

    def _earlier(self, name: str) -> Outcome | None:
        output = self.output(name)
        outcome = output and self.finished.outcome(Path(name), output)
        return next((known for known in get_args(Outcome) if known == outcome), None)

    @cached_property
    def _recognizer(self) -> "Recognizer":
        from streamdef.recognizer import Recognizer

        return Recognizer(config=self.settings, **self.options)

    def _here(self, name: str, label: str) -> Outcome:
        damage: list[str] = []
        blocks = read_blocks(Path(name), self.track, self.channel, damage)
        try:
            first = list(islice(blocks, 1))  # a file that does not open gets no output, and needs no model
        except StreamdefError as error:
            warn(str(error), "red")
            return "error"
        from streamdef.recognizer import recorded_events

        events = recorded_events(self._recognizer, chain(first, blocks))
        return self._written(name, label, events, damage)

    def _from_cluster(self, name: str, label: str, results: Iterator[Heard]) -> Outcome:
        with progress() as bar:
            bar.add_task(label, total=None)
            heard = next(results)
        for line in heard.damage:
            warn(line)
        if heard.fault and not heard.events:
            warn(heard.fault, "red")
            return "error"
        return self._written(name, label, _replayed(heard), heard.damage)

    def _written(self, name: str, label: str, events: Iterator[Event], damage: list[str]) -> Outcome:
        with ExitStack() as stack:
            bar, file = stack.enter_context(progress()), sys.stdout
            if output := self.output(name):
                self.finished.forget(output)
                keep_backup(output)
                file = stack.enter_context(output.open("w", encoding="utf-8"))
            writer = stack.enter_context(
                closing(for_transcript(SUFFIXES[self.format], self.options)(file, name))
            )
            outcomes: set[Outcome] = set()
            try:
                for event in _tracked(events, bar, label, duration_s(Path(name))):
                    writer.write(event)
                    if isinstance(event, Utterance):
                        outcomes.add(_outcome(event, has_commands="commands" in self.options))
                    elif isinstance(event, Refused):
                        outcomes.add("not cleared")
                    if remark := describe(event):
                        is_suspect = isinstance(event, Utterance) and event.suspect
                        warn(f"{name}: {remark}", "red" if is_suspect else "yellow")
            except StreamdefError as error:
                warn(str(error), "red")
                return "error"
            writer.is_complete = not damage
        if "error" in outcomes:
            return "error"
        outcome: Outcome = "cleared" if outcomes == {"cleared"} and not damage else "not cleared"
        if output:
            self.finished.add(Path(name), output, outcome)
        return outcome


def _replayed(heard: Heard) -> Iterator[Event]:
    yield from heard.events
    if heard.fault:
        raise StreamdefError(heard.fault)


def _outcome(utterance: Utterance, *, has_commands: bool) -> Outcome:
    """With commands it is a refusal that counts: one that awaits its answer is not cleared either."""
    if failed_checks(utterance):
        return "error"
    return "cleared" if utterance.cleared or has_commands else "not cleared"


def _tracked(events: Iterator[Event], bar: Progress, label: str, total_s: float | None) -> Iterator[Event]:
    task = bar.add_task(label, total=total_s)
    for event in events:
        if isinstance(event, Commit):
            bar.update(task, completed=event.words[-1].end)
        yield event
