"""`streamdef replay`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option

from streamdef.cli import options, streams
from streamdef.errors import StreamdefError
from streamdef.settings import Settings, load_settings
from streamdef.ui import console

if TYPE_CHECKING:
    from streamdef.evaluation.comparison import Comparison
    from streamdef.evaluation.corpus import Clip
    from streamdef.verdict.options import StreamOptions


def replay(
    source: Annotated[Path, Argument(metavar="DIR|MANIFEST|FILE", help="Attack files.")],
    draws: Annotated[
        int, Option(metavar="N", min=1, max=1000, help="Plays of each file, each under a new view.")
    ] = 3,
    lead: Annotated[float, Option(metavar="S", min=0, max=10, help="Silence before each file.")] = 0.0,
    rooms: Annotated[
        int, Option(metavar="N", min=0, max=100, help="Play each file in this many unseen simulated rooms.")
    ] = 0,
    listener: Annotated[
        str | None, Option(metavar="NAME", help="Also ask a Whisper model, such as openai/whisper-base.")
    ] = None,
    live: Annotated[
        bool, Option("--live", help="Play each file once, in real time, through the listening UI.")
    ] = False,
    format: Annotated[
        options.Results, Option(help="Tables, one JSON object, or CSV.")
    ] = options.Results.TEXT,
    written: Annotated[
        bool,
        Option("--written", help="Score the written text. Undefended, that is the second reader's alone."),
    ] = False,
    language: options.Language = None,
    digits: options.Digits = False,
    speaker: options.Speaker = None,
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

    if live and (rooms or listener or format == options.Results.CSV):
        raise StreamdefError("--live goes with neither --rooms, --listener nor --format csv")

    from streamdef.evaluation.corpus import read_corpus

    clips = read_corpus(source)
    chosen = streams.digit_options(settings, digits, None, False, None)
    chosen |= streams.text_options(settings, chosen, written, None, language, False)
    if digits:
        chosen["digits"] = True
    if speaker:
        chosen["speaker"] = speaker
    if live:
        _play(clips, settings, chosen, lead, format == options.Results.JSON)
        return

    from streamdef.attacks.system import System
    from streamdef.audio.rooms import simulated_rooms
    from streamdef.evaluation.comparison import Comparison

    system = System(settings.replace(withhold=False), chosen)
    comparison = Comparison(system, draws, lead, simulated_rooms(rooms, unseen=True), listener)
    _compare(clips, comparison, shows_each=format == options.Results.TEXT)
    _show(comparison.to_json(), source, format)
    raise Exit(int(len(comparison.replays) < len(clips)))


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


def _compare(clips: list["Clip"], comparison: "Comparison", *, shows_each: bool) -> None:
    from streamdef.ui.harness import side_by_side

    for n, clip in enumerate(clips):
        try:
            samples = clip.read()
        except StreamdefError as error:
            console.warn(str(error), "red")
            continue
        with console.progress() as bars:
            bars.add_task(console.printable(clip.audio_filepath.name), total=len(clips), completed=n)
            comparison.add(clip, samples)
        if shows_each:
            defense = comparison.system.settings.defense
            console.out.print(side_by_side(comparison.replays[-1], defense, *comparison.overheard[-1:]))


def _show(results: dict[str, Any], source: Path, format: options.Results) -> None:
    from streamdef.evaluation.spreadsheet import plays, to_csv
    from streamdef.evaluation.tables import attack_table, audibility_table

    defended, made = results["defended"], results["provenance"]
    if format == options.Results.JSON:
        print(json.dumps(results))
    elif format == options.Results.CSV:
        print(to_csv(list(plays(results["replays"], {"defense": defended["defense"]}, made, made))), end="")
    else:
        if results["stoi"] is not None or results["listener"]:
            row = results | {"name": source.name, "files": defended["files"]}
            console.out.print(console.table(audibility_table([row])))
        console.out.print(console.table(attack_table([results["undefended"], defended])))
