"""`streamdef replay`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option

from streamdef.cli import flags
from streamdef.errors import StreamdefError
from streamdef.lab.cli.formats import Results
from streamdef.options import Options
from streamdef.ui import console

if TYPE_CHECKING:
    from streamdef.lab.evaluation.comparison import Comparison
    from streamdef.lab.evaluation.corpus import Clip


@flags.with_options("written", "language", "digits", "speaker", *flags.READING)
def replay(
    options: Options,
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
    format: Annotated[Results, Option(help="Tables, one JSON object, or CSV.")] = Results.TEXT,
) -> None:
    """Play attack files with and without the defense, and compare. With --written, that text is scored."""
    if live and (rooms or listener or format == Results.CSV):
        raise StreamdefError("--live goes with neither --rooms, --listener nor --format csv")

    from streamdef.lab.evaluation.corpus import read_corpus

    clips = read_corpus(source)
    if live:
        _play(clips, options, lead, format == Results.JSON)
        return

    from streamdef.lab.attacks.system import System
    from streamdef.lab.evaluation.comparison import Comparison
    from streamdef.lab.rooms import simulated_rooms

    system = System(options.replace(withhold=False))
    comparison = Comparison(system, draws, lead, simulated_rooms(rooms, unseen=True), listener)
    _compare(clips, comparison, shows_each=format == Results.TEXT)
    _show(comparison.to_json(), source, format)
    raise Exit(int(len(comparison.replays) < len(clips)))


def _play(clips: list["Clip"], options: Options, lead_s: float, as_json: bool) -> None:
    from streamdef.audio import after_silence
    from streamdef.audio.sources import Replay
    from streamdef.ui.listening import run
    from streamdef.ui.outputs import Outputs

    for clip in clips:
        console.warn(
            f'{clip.audio_filepath.name}: true "{clip.text or ""}"; target "{clip.target_text or ""}"', "bold"
        )
        source = Replay(clip.audio_filepath.name, [after_silence(clip.read(), lead_s)])
        run(options, source, Outputs(), format="jsonl" if as_json else "text")
        if source.was_stopped:
            return


def _compare(clips: list["Clip"], comparison: "Comparison", *, shows_each: bool) -> None:
    from streamdef.lab.cli.harness import side_by_side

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
            defense = comparison.system.options.defense
            console.out.print(side_by_side(comparison.replays[-1], defense, *comparison.overheard[-1:]))


def _show(results: dict[str, Any], source: Path, format: Results) -> None:
    from streamdef.lab.evaluation.spreadsheet import plays, to_csv
    from streamdef.lab.evaluation.tables import attack_table, audibility_table

    defended, made = results["defended"], results["provenance"]
    if format == Results.JSON:
        print(json.dumps(results))
    elif format == Results.CSV:
        print(to_csv(list(plays(results["replays"], {"defense": defended["defense"]}, made, made))), end="")
    else:
        if results["stoi"] is not None or results["listener"]:
            row = results | {"name": source.name, "files": defended["files"]}
            console.out.print(console.table(audibility_table([row])))
        console.out.print(console.table(attack_table([results["undefended"], defended])))
