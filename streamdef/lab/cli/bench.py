"""`streamdef bench`."""

import json
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from streamdef.cli import flags
from streamdef.common.storage import check_apart, write_keeping_backup
from streamdef.errors import StreamdefError
from streamdef.lab.cli.formats import Results
from streamdef.options import Options
from streamdef.settings import Defense
from streamdef.ui import console

DEFENSES = [Defense.OFF, Defense.FIXED, Defense.RANDOM, Defense.GUARD]


@flags.with_options(*flags.HARDWARE, "model")
def bench(
    options: Options,
    inputs: list[Path],
    source: Annotated[
        Path, Argument(metavar="CORPUS|GRID", help="A NeMo manifest, a LibriSpeech folder, or a .toml grid.")
    ],
    defense: Annotated[
        list[Defense] | None, Option(help="Repeat for several.  [default: off, fixed, random, guard]")
    ] = None,
    chunk: Annotated[list[float] | None, Option("--chunk", metavar="S", help="Repeat for several.")] = None,
    draws: Annotated[
        int | None, Option(metavar="N", min=1, max=1000, help="Runs of a random defense.  [default: 3]")
    ] = None,
    limit: Annotated[int | None, Option(metavar="N", min=1, help="Only the first N utterances.")] = None,
    out: Annotated[
        Path | None,
        Option(metavar="DIR", help="Keep the results, and a grid's report.html. Run again to resume."),
    ] = None,
    format: Annotated[Results, Option(help="Tables, one JSON object, or CSV.")] = Results.TEXT,
    data: Annotated[Path | None, Option(metavar="DIR", help="Where a grid's relative paths start.")] = None,
    allow_code: Annotated[
        bool, Option("--allow-code", help="Run the Python code that a grid names as module:name.")
    ] = False,
    scheduler: flags.Scheduler = None,
    seed: Annotated[int | None, Option(help="Seeds all the draws.  [default: 0]")] = None,
) -> None:
    """Measure WER, delay, speed and memory on a corpus, or run a grid of attacks against defenses."""
    settings = options.replace(seed=seed, withhold=False)
    check_apart([out and out / name for name in ("results.json", "results.csv")], [source, *inputs])
    if source.suffix.lower() == ".toml":
        if defense or chunk or draws or limit:
            raise StreamdefError("a grid sets its own defenses, chunks, draws and utterances")
        out = out or Path("runs", source.stem)
        results = _grid(source, settings, out, data, scheduler, allow_code)
    else:
        settings = settings.replace(seed=settings.seed or 0)
        sizes_s = chunk or [settings.chunk_s]
        systems = [
            settings.replace(defense=kind, chunk_s=size_s)
            for kind in defense or DEFENSES
            for size_s in (sizes_s[:1] if kind.reads_whole else sizes_s)
        ]
        results = _corpus(source, systems, draws or 3, limit, out)
    from streamdef.lab.evaluation.spreadsheet import summaries, to_csv

    if out:
        write_keeping_backup(out / "results.csv", to_csv(summaries(results)).encode("utf-8-sig"))
        write_keeping_backup(out / "results.json", json.dumps(results, indent=1).encode())
        console.warn(f"the results are in {out}", "dim")
    if format == Results.JSON:
        print(json.dumps(results))
    elif format == Results.CSV:
        print(to_csv(summaries(results)), end="")
    else:
        _show(results)


def _corpus(
    path: Path, systems: list[Options], draws: int, limit: int | None, out: Path | None
) -> dict[str, Any]:
    from streamdef.lab.evaluation.corpus import read_corpus

    clips = read_corpus(path)[:limit]

    from streamdef.lab.attacks.system import System
    from streamdef.lab.cli.harness import Reporter
    from streamdef.lab.evaluation import benign, provenance
    from streamdef.lab.evaluation.comparison import RESULTS_VERSION
    from streamdef.lab.evaluation.store import Store
    from streamdef.lab.evaluation.tables import name_of

    with console.progress() as bars:
        tick = Reporter(bars).stage(f"reading {len(clips)} utterances", len(clips))
        rows = benign.measure(clips, list(map(System, systems)), draws, Store(out and out / "cache"), tick)
    described = [provenance.describe(System(settings)) for settings in systems]
    defenses = dict(zip(map(name_of, rows), described, strict=True))
    return {
        "version": RESULTS_VERSION,
        "machine": benign.describe_machine(),
        "provenance": provenance.software() | {"corpus": str(path), "draws": draws, "defenses": defenses},
        "benign": rows,
    }


def _grid(
    path: Path, settings: Options, out: Path, data: Path | None, scheduler: str | None, allows_code: bool
) -> dict[str, Any]:
    from streamdef.lab.evaluation.grid import read_grid

    grid = read_grid(path, settings, data, allows_code=allows_code)

    from streamdef.lab.cli.harness import Reporter
    from streamdef.lab.evaluation.experiment import run_grid
    from streamdef.lab.evaluation.report import render
    from streamdef.lab.evaluation.spreadsheet import grid_plays, to_csv

    with console.progress() as bars:
        results = run_grid(grid, out, Reporter(bars), scheduler)
    if rows := grid_plays(results):
        write_keeping_backup(out / "plays.csv", to_csv(rows).encode("utf-8-sig"))
    write_keeping_backup(out / "report.html", render(results).encode())
    return results


def _show(results: dict[str, Any]) -> None:
    from streamdef.lab.evaluation.tables import attack_table, audibility_table, benign_table
    from streamdef.ui.console import table

    if results.get("cells"):
        console.out.print(table(audibility_table(results["attacks"])))
        console.out.print(table(attack_table(results["cells"])))
    if rows := results["benign"]:
        console.out.print(table(benign_table(rows)))
        console.out.print(f"{rows[0]['utterances']} utterances, {rows[0]['words']} words")
