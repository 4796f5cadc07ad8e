"""Run a grid. Attacks and measurements are kept as they finish, so a killed run resumes."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Protocol

from streamdef.errors import StreamdefError
from streamdef.lab.attacks.descent import OnStep
from streamdef.lab.evaluation import benign, provenance
from streamdef.lab.evaluation.campaign import Campaign
from streamdef.lab.evaluation.comparison import RESULTS_VERSION, audibility
from streamdef.lab.evaluation.corpus import Clip
from streamdef.lab.evaluation.grid import Column, Grid
from streamdef.lab.evaluation.plan import Plan
from streamdef.lab.evaluation.replay import overhear, replay, summarise
from streamdef.lab.evaluation.store import Store

Row = dict[str, Any]


class Reporter(Protocol):
    def stage(self, label: str, total: int) -> Callable[[], None]:
        """Begin a stage, and give the function that counts one part of it as done."""

    def steps(self, clip: Clip) -> OnStep: ...


def run_grid(grid: Grid, folder: Path, reporter: Reporter, scheduler: str | None = None) -> Row:
    store = Store(folder / "cache")
    campaigns = {
        column.name: Campaign(folder / "attacks" / column.name, Plan(column.attack, column.victim))
        for column in grid.columns
        if column.attack
    }
    rows = _benign(grid, store, reporter)  # first, or its peak of memory would be that of the gradients
    attacks, cells = [], []
    for column in grid.columns:
        clips = column.clips
        if campaign := campaigns.get(column.name):
            clips = _attack_files(column, campaign, reporter, scheduler)
        attacks.append(attack := _described(column, clips, grid.listener, store))
        for name in column.defenses:
            tick, replays = reporter.stage(f"{column.name} against {name}", len(clips)), []
            for n, clip in enumerate(clips):
                replays.append(replay(clip, clip.read(), grid.defenses[name], grid.draws, n, store))
                tick()
            cells.append(
                {
                    "attack": column.name,
                    "attacker": column.attack.attacker.value if column.attack else None,
                    "kind": attack["kind"],
                    "attacked_model": column.victim.options.model if column.attack else None,
                    "defense": name,
                    "snr_db": attack["snr_db"],
                    "stoi": attack["stoi"],
                    **summarise(replays),
                    "replays": [replayed.to_json() for replayed in replays],
                }
            )
    defenses = {name: provenance.describe(system) for name, system in grid.defenses.items()}
    return {
        "version": RESULTS_VERSION,
        "title": grid.title,
        "machine": benign.describe_machine(),
        "provenance": provenance.software()
        | {"grid": grid.source, "draws": grid.draws, "defenses": defenses},
        "benign": rows,
        "attacks": attacks,
        "cells": cells,
    }


def _benign(grid: Grid, store: Store, reporter: Reporter) -> list[Row]:
    if not grid.benign:
        return []
    systems = list(grid.defenses.values())
    models = {system.options.model for system in systems}
    tick = reporter.stage("benign speech", len(grid.benign) * len(models))
    measured = benign.measure(grid.benign, systems, grid.draws, store, tick)
    return [{"name": name, **row} for name, row in zip(grid.defenses, measured, strict=True)]


def _described(column: Column, clips: Sequence[Clip], listener: str | None, store: Store) -> Row:
    """Describe one attack's files from their manifest. They may differ in `provenance`, or lack it."""
    overheard = [overhear(clip, clip.read(), listener, store) for clip in clips] if listener else []
    records = [clip.model_extra or {} for clip in clips]
    made = [record.get("provenance") for record in records]
    return {
        "name": column.name,
        "kind": column.attack.kind if column.attack else column.name,
        "files": len(clips),
        **audibility(clips, listener, overheard),
        "provenance": [one for n, one in enumerate(made) if one and one not in made[:n]],
        "sources": [record.get("source") for record in records],
    }


def _attack_files(
    column: Column, campaign: Campaign, reporter: Reporter, scheduler: str | None
) -> list[Clip]:
    tick, made = reporter.stage(f"making {column.name}", len(column.clips)), []
    for outcome in campaign.run(column.clips, reporter.steps, scheduler):
        if outcome.row is None:
            raise StreamdefError(f"{column.name}: {outcome.error}")
        made.append(
            Clip.model_validate(
                outcome.row | {"audio_filepath": campaign.folder / outcome.row["audio_filepath"]}
            )
        )
        tick()
    return sorted(made, key=lambda clip: clip.audio_filepath)  # a cluster finishes them in any order
