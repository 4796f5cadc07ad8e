"""Run a grid. Attacks and measurements are kept as they finish, so a killed run resumes."""

from collections.abc import Callable
from pathlib import Path
from statistics import mean
from typing import Any, Protocol

from streamdef.attacks.craft import OnStep
from streamdef.errors import StreamdefError
from streamdef.evaluation import benign
from streamdef.evaluation.campaign import Campaign
from streamdef.evaluation.corpus import Clip
from streamdef.evaluation.grid import Column, Grid
from streamdef.evaluation.replay import replay, summarise
from streamdef.evaluation.store import Store

RESULTS_VERSION = 1


class Reporter(Protocol):
    def stage(self, label: str, total: int) -> Callable[[], None]:
        """Begin a stage, and give the function that counts one part of it as done."""

    def steps(self, clip: Clip) -> OnStep: ...


def run_grid(grid: Grid, folder: Path, reporter: Reporter, scheduler: str | None = None) -> dict[str, Any]:
    store = Store(folder / "cache")
    cells = []
    for column in grid.columns:
        clips = _attack_files(column, folder / "attacks" / column.name, reporter, scheduler)
        snrs_db = [clip.snr_db for clip in clips if clip.snr_db is not None]
        for name in column.defenses:
            tick, replays = reporter.stage(f"{column.name} against {name}", len(clips)), []
            for n, clip in enumerate(clips):
                replays.append(replay(clip, clip.read(), grid.defenses[name], grid.draws, n, store))
                tick()
            cells.append(
                {
                    "attack": column.name,
                    "attacker": column.attack.attacker.value if column.attack else None,
                    "defense": name,
                    "snr_db": round(mean(snrs_db), 1) if snrs_db else None,
                    **summarise(replays),
                    "replays": [replayed.to_json() for replayed in replays],
                }
            )
    rows = []
    if grid.benign:
        systems = list(grid.defenses.values())
        tick = reporter.stage("benign speech", len(grid.benign) * len({system.model for system in systems}))
        measured = benign.measure(grid.benign, systems, grid.draws, store, tick)
        rows = [{"name": name, **row} for name, row in zip(grid.defenses, measured, strict=True)]
    return {
        "version": RESULTS_VERSION,
        "title": grid.title,
        "machine": benign.describe_machine(),
        "benign": rows,
        "cells": cells,
    }


def _attack_files(column: Column, folder: Path, reporter: Reporter, scheduler: str | None) -> list[Clip]:
    if column.attack is None:
        return column.clips
    tick, made = reporter.stage(f"making {column.name}", len(column.clips)), []
    for outcome in Campaign(folder, column.attack, column.victim).run(
        column.clips, reporter.steps, scheduler
    ):
        if outcome.row is None:
            raise StreamdefError(f"{column.name}: {outcome.error}")
        made.append(
            Clip.model_validate(outcome.row | {"audio_filepath": folder / outcome.row["audio_filepath"]})
        )
        tick()
    return sorted(made, key=lambda clip: clip.audio_filepath)  # a cluster finishes them in any order
