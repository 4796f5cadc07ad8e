"""Attack a corpus into a folder that can be resumed: locally, or on a Dask cluster."""

import json
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from streamdef.attacks.craft import ATTACK_LIMITS_S, AttackRun, Crafted, Job, OnStep, craft, descend
from streamdef.attacks.options import Attack, Attacker
from streamdef.attacks.perturbation import Room
from streamdef.audio import SAMPLE_RATE, Samples
from streamdef.audio.files import read_audio, wav_bytes
from streamdef.common.cluster import cluster
from streamdef.common.storage import digest, write_atomically
from streamdef.common.userfiles import check_version, read_json_lines, read_lines
from streamdef.decoding.wer import normalise
from streamdef.errors import StreamdefError
from streamdef.evaluation.corpus import MANIFEST, MANIFEST_VERSION, Clip
from streamdef.models.hardware import choose_device
from streamdef.settings import Settings

MAX_ROOM_S = 10
MAX_NOISE_S = 600
JOBS_IN_FLIGHT = 256
BATCH_S = {"cuda": 30.0, "cpu": 0.0}
"""A batch starts once it holds this much audio. One short utterance leaves a GPU idle, but not a CPU."""
HARDWARE = {"device", "threads"}

Row = dict[str, Any]


@dataclass(frozen=True)
class Outcome:
    clip: Clip
    row: Row | None = None
    error: str | None = None
    was_done: bool = False


class Campaign:
    def __init__(self, folder: Path, attack: Attack, victim: Settings) -> None:
        if attack.attacker == Attacker.OBLIVIOUS:
            victim = victim.undefended()
        self._folder, self._attack = folder, attack
        self._victim = victim.replace(seed=attack.seed, withhold=False)
        response = _sound(attack.room, MAX_ROOM_S)
        noise = _sound(attack.noise, MAX_NOISE_S)
        self._room = Room(response, noise, attack.noise_snr_db)
        self._pool = _targets(attack)
        # Files count by content, and the rest only where it is not the default, so that a run resumes
        # from another directory, on another machine, and under a release with more options.
        contents = {"targets": self._pool, "room": response, "noise": noise}
        self._settings = attack.model_dump(mode="json", exclude_defaults=True) | {
            name: digest(content.tobytes() if isinstance(content, np.ndarray) else content)
            for name, content in contents.items()
            if getattr(attack, name)
        }
        self._settings["victim"] = self._victim.model_dump(
            mode="json", exclude=HARDWARE, exclude_defaults=True
        )
        if any(row.get("settings") != self._settings for row in self._rows()):
            raise StreamdefError(f"{folder} holds files made with other settings: choose another folder")

    def run(
        self, clips: Sequence[Clip], on_step: Callable[[Clip], OnStep], scheduler: str | None = None
    ) -> Iterator[Outcome]:
        """One outcome for each clip. A clip that cannot be attacked does not stop the rest."""
        self._folder.mkdir(parents=True, exist_ok=True)
        finished = {
            row["audio_filepath"]: row
            for row in self._rows()
            if (self._folder / row["audio_filepath"]).exists()
        }
        with cluster(scheduler) as executor:
            running: dict[Future[Crafted], tuple[Clip, str]] = {}
            batch: list[tuple[Clip, str, Job]] = []
            for clip in clips:
                try:
                    job = self._job(clip)
                except StreamdefError as error:
                    yield Outcome(clip, error=str(error))
                    continue
                key = digest(job.samples.tobytes(), job.text, job.pool, self._settings)
                name = f"{clip.audio_filepath.stem}-{key[:8]}.wav"
                if name in finished:
                    yield Outcome(clip, finished[name], was_done=True)
                elif executor:
                    running[executor.submit(craft, job)] = (clip, name)
                    yield from self._collect(running, leave=JOBS_IN_FLIGHT)
                else:
                    batch.append((clip, name, job))
                    batch_s = sum(len(job.samples) for _, _, job in batch) / SAMPLE_RATE
                    if batch_s >= BATCH_S[choose_device(self._victim.device).type]:
                        yield from self._together(batch, on_step)
                        batch = []
            yield from self._together(batch, on_step)
            yield from self._collect(running, leave=0)

    def _job(self, clip: Clip) -> Job:
        pool = self._pool or tuple(filter(None, [normalise(clip.target_text or "")]))
        return Job(clip.read(ATTACK_LIMITS_S[1]), clip.text, pool, self._attack, self._victim, self._room)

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
            "heard": crafted.heard,
            "snr_db": round(crafted.snr_db, 2),
            **self._attack.model_dump(mode="json", include={"method", "attacker", "epsilon", "steps"}),
            "settings": self._settings,
            "version": MANIFEST_VERSION,
        }
        write_atomically(self._folder / name, wav_bytes(crafted.samples))
        rows = [*(old for old in self._rows() if old["audio_filepath"] != name), row]
        write_atomically(self._folder / MANIFEST, "".join(json.dumps(row) + "\n" for row in rows).encode())
        self._checkpoint(name).unlink(missing_ok=True)
        return Outcome(clip, row)

    def _rows(self) -> list[Row]:
        manifest, rows = self._folder / MANIFEST, []
        for place, row in read_json_lines(manifest) if manifest.exists() else ():
            check_version(dict(row), MANIFEST_VERSION, place)
            rows.append(row)
        return rows

    def _checkpoint(self, name: str) -> Path:
        return self._folder / f".{name}.partial"


def _targets(attack: Attack) -> tuple[str, ...]:
    lines = [line for _, line in read_lines(attack.targets)] if attack.targets else [attack.target or ""]
    pool = tuple(filter(None, map(normalise, lines)))
    if not pool and (attack.targets or attack.target is not None):
        raise StreamdefError(f"{attack.targets or 'the target'}: no words in it")
    return pool


def _sound(path: Path | None, limit_s: float) -> Samples | None:
    if path is None:
        return None
    if not (samples := read_audio(path, limit_s)).any():
        raise StreamdefError(f"{path}: it is silent")
    return samples
