"""Attack a corpus into a folder that can be resumed: locally, or on a Dask cluster."""

import json
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from streamdef.audio import SAMPLE_RATE, Samples
from streamdef.audio.files import read_audio
from streamdef.audio.saving import wav_bytes
from streamdef.common.cluster import cluster
from streamdef.common.storage import digest, sha256_of, write_atomically
from streamdef.common.userfiles import check_version, read_json_lines
from streamdef.errors import StreamdefError
from streamdef.lab.attacks import universal
from streamdef.lab.attacks.craft import AttackRun, craft, descend
from streamdef.lab.attacks.crafted import Crafted
from streamdef.lab.attacks.descent import OnStep
from streamdef.lab.attacks.job import Job
from streamdef.lab.evaluation.corpus import MANIFEST, MANIFEST_VERSION, Clip
from streamdef.lab.evaluation.plan import Plan
from streamdef.models.hardware import choose_device

JOBS_IN_FLIGHT = 256
BATCH_S = {"cuda": 30.0, "cpu": 0.0}
"""A batch starts once it holds this much audio. One short utterance leaves a GPU idle, but not a CPU."""

Row = dict[str, Any]


@dataclass(frozen=True)
class Outcome:
    clip: Clip
    row: Row | None = None
    error: str | None = None
    was_done: bool = False


class Campaign:
    def __init__(self, folder: Path, plan: Plan) -> None:
        self.folder, self._plan = folder, plan
        stored = [row.get("settings") for row in self._rows()]
        self._settings: Any = stored[0] if stored else plan.settings
        """The settings as the folder spells them, since the names of its files derive from that."""
        if not all(map(plan.has_settings, stored)):
            what = "settings or code" if plan.code else "settings"
            raise StreamdefError(f"{folder} holds files made with other {what}: choose another folder")

    def run(
        self, clips: Sequence[Clip], on_step: Callable[[Clip], OnStep], scheduler: str | None = None
    ) -> Iterator[Outcome]:
        """Attack the clips, and yield an outcome for each. One that fails does not stop the rest."""
        if scheduler and self._plan.code:
            raise StreamdefError("a cluster's workers do not run your own code: leave out --scheduler")
        self.folder.mkdir(parents=True, exist_ok=True)
        finished = {
            row["audio_filepath"]: row
            for row in self._rows()
            if (self.folder / row["audio_filepath"]).exists()
        }
        with cluster(scheduler) as executor:
            running: dict[Future[Crafted], tuple[Clip, str]] = {}
            batch: list[tuple[Clip, str, Job]] = []
            for clip in clips:
                try:
                    job = self._plan.job(clip)
                except StreamdefError as error:
                    yield Outcome(clip, error=str(error))
                    continue
                key = digest(job.samples.tobytes(), job.text, job.pool, self._settings)
                name = f"{clip.audio_filepath.stem}-{key[:8]}.wav"
                if name in finished:
                    yield Outcome(clip, finished[name], was_done=True)
                elif self._plan.attack.universal:
                    yield self._save(clip, name, partial(universal.apply, job, self._universal(on_step)))
                elif executor:
                    running[executor.submit(craft, job)] = (clip, name)
                    yield from self._collect(running, leave=JOBS_IN_FLIGHT)
                else:
                    batch.append((clip, name, job))
                    batch_s = sum(len(job.samples) for _, _, job in batch) / SAMPLE_RATE
                    if batch_s >= BATCH_S[choose_device(self._plan.victim.device).type]:
                        yield from self._together(batch, on_step)
                        batch = []
            yield from self._together(batch, on_step)
            yield from self._collect(running, leave=0)

    def _universal(self, on_step: Callable[[Clip], OnStep]) -> Samples:
        """The universal perturbation. It is fitted once, on this machine, and kept in the folder."""
        path = self.folder / f"universal-{digest(self._settings)[:8]}.wav"
        if not path.exists():
            checkpoint = self._checkpoint(path.name)
            delta = universal.fit(self._plan.training, on_step(Clip(audio_filepath=path)), checkpoint)
            write_atomically(path, wav_bytes(delta))
            checkpoint.unlink(missing_ok=True)
        return read_audio(path)

    def _together(
        self, batch: Sequence[tuple[Clip, str, Job]], on_step: Callable[[Clip], OnStep]
    ) -> Iterator[Outcome]:
        begun = []
        for clip, name, job in batch:
            try:
                begun.append((clip, name, AttackRun(job, on_step(clip), self._checkpoint(name))))
            except StreamdefError as error:
                yield Outcome(clip, error=f"{clip.audio_filepath}: {error}")
        descend([run for _, _, run in begun])
        for clip, name, run in begun:
            yield self._save(clip, name, run.result)

    def _collect(self, running: dict[Future[Crafted], tuple[Clip, str]], leave: int) -> Iterator[Outcome]:
        while len(running) > leave:
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                yield self._save(*running.pop(future), future.result)

    def _save(self, clip: Clip, name: str, result: Callable[[], Crafted]) -> Outcome:
        try:
            crafted = result()
        except StreamdefError as error:
            return Outcome(clip, error=f"{clip.audio_filepath}: {error}")
        row = {
            "audio_filepath": name,
            "duration": round(len(crafted.samples) / SAMPLE_RATE, 3),
            "text": crafted.text,
            "target_text": crafted.target,
            **crafted.record(),
            **self._plan.attack.model_dump(mode="json", include={"method", "attacker", "epsilon", "steps"}),
            "source": {
                "file": str(clip.audio_filepath),
                "offset": clip.offset,
                "sha256": sha256_of(clip.audio_filepath),
            },
            "provenance": self._plan.provenance() | {"precision": crafted.precision},
            "settings": self._settings,
            "version": MANIFEST_VERSION,
        }
        write_atomically(self.folder / name, wav_bytes(crafted.samples))
        rows = [*(old for old in self._rows() if old["audio_filepath"] != name), row]
        write_atomically(self.folder / MANIFEST, "".join(json.dumps(row) + "\n" for row in rows).encode())
        self._checkpoint(name).unlink(missing_ok=True)
        return Outcome(clip, row)

    def _rows(self) -> list[Row]:
        manifest, rows = self.folder / MANIFEST, []
        for place, row in read_json_lines(manifest) if manifest.exists() else ():
            check_version(dict(row), MANIFEST_VERSION, place)
            rows.append(row)
        return rows

    def _checkpoint(self, name: str) -> Path:
        return self.folder / f".{name}.partial"
