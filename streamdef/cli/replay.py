"""`streamdef replay`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from streamdef.cli import options, streams
from streamdef.errors import StreamdefError
from streamdef.settings import Settings, load_settings
from streamdef.ui import console

if TYPE_CHECKING:
    from streamdef.evaluation.corpus import Clip
    from streamdef.verdict.options import StreamOptions


def replay(
    source: Annotated[Path, Argument(metavar="DIR|MANIFEST|FILE", help="Attack files.")],
    draws: Annotated[
        int, Option(metavar="N", min=1, max=1000, help="Plays of each file, each under a new view.")
    ] = 3,
    lead: Annotated[float, Option(metavar="S", min=0, max=10, help="Silence before each file.")] = 0.0,
    live: Annotated[
        bool, Option("--live", help="Play each file once, in real time, through the listening UI.")
    ] = False,
    format: Annotated[options.Summary, Option(help="Tables, or one JSON object.")] = options.Summary.TEXT,
    written: Annotated[
        bool,
        Option("--written", help="Score the written text. Undefended, that is the second reader's alone."),
    ] = False,
    language: options.Language = None,
    defense: options.Defense = None,
    chunk: options.Chunk = None,
    seed: options.Seed = None,
    device: options.Device = None,
    threads: options.Threads = None,
    model: options.Model = None,
    config: options.Config = None,
) -> None:
    """Play attack files with and without the defense, and compare."""
    settings = load_settings(
        config, defense=defense, chunk_s=chunk, seed=seed, device=device, threads=threads, model=model
    )

    from streamdef.evaluation.corpus import read_corpus

    clips = read_corpus(source)
    chosen = streams.text_options(settings, {}, written, None, language, False)
    as_json = format == options.Summary.JSON
    if live:
        _play(clips, settings, chosen, lead, as_json)
    elif not _compare(clips, settings.replace(withhold=False), chosen, draws, lead, as_json):
        raise Exit(1)


def _play(
    clips: list["Clip"], settings: Settings, chosen: "StreamOptions", lead_s: float, as_json: bool
) -> None:
    from streamdef.audio import after_silence
    from streamdef.audio.sources import Replay
    from streamdef.ui.listening import run
    from streamdef.ui.outputs import Outputs

    for clip in clips:
        console.warn(
            f'{clip.audio_filepath.name}: true "{clip.text or ""}"; target "{clip.target_text or ""}"', "bold"
        )
        source = Replay(clip.audio_filepath.name, [after_silence(clip.read(), lead_s)])
        run(settings, source, chosen, Outputs(), as_json=as_json)
        if source.was_stopped:
            return


def _compare(
    clips: list["Clip"], settings: Settings, chosen: "StreamOptions", draws: int, lead_s: float, as_json: bool
) -> bool:
    from streamdef.audio import after_silence
    from streamdef.evaluation import replay as scoring
    from streamdef.evaluation.store import Store
    from streamdef.evaluation.tables import attack_table
    from streamdef.ui.console import table
    from streamdef.ui.harness import side_by_side

    replays = []
    for n, clip in enumerate(clips):
        try:
            samples = after_silence(clip.read(), lead_s)
        except StreamdefError as error:
            console.warn(str(error), "red")
            continue
        with console.progress() as bars:
            bars.add_task(console.printable(clip.audio_filepath.name), total=len(clips), completed=n)
            replays.append(scoring.replay(clip, samples, settings, draws, n, Store(), chosen))
        if not as_json:
            console.out.print(side_by_side(replays[-1], settings.defense))
    undefended = {"defense": "off", **scoring.summarise(scoring.without_defense(replays))}
    defended = {"defense": settings.defense.value, **scoring.summarise(replays)}
    if as_json:
        print(
            json.dumps(
                {"undefended": undefended, "defended": defended, "replays": [r.to_json() for r in replays]}
            )
        )
    else:
        console.out.print(table(attack_table([undefended, defended])))
    return len(replays) == len(clips)
