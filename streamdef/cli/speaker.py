"""`streamdef speaker`."""

import json
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from streamdef.cli import options, streams
from streamdef.cli.models import check_model_output
from streamdef.common.storage import check_apart
from streamdef.errors import StreamdefError
from streamdef.ui import console

Corpora = Annotated[
    list[Path], Argument(metavar="CORPUS...", help='LibriSpeech folders, or NeMo manifests with "speaker".')
]

app = typer.Typer(help="Tell an enrolled voice from others.", no_args_is_help=True)


@app.command()
def enroll(
    out: Annotated[Path, Option(metavar="PROFILE", help="The file to write.")],
    files: Annotated[
        list[Path] | None,
        Argument(metavar="[FILE]...", help="Ten seconds of speech in all. None: speak now."),
    ] = None,
    input: Annotated[
        str | None, Option(metavar="NAME|INDEX", help="A microphone, if not the default.")
    ] = None,
    track: options.Track = None,
    channel: options.Channel = None,
    background: options.Background = None,
) -> None:
    """Make a profile of one voice, from files or from the microphone."""
    from streamdef.audio.microphone import Microphone
    from streamdef.speaker.enrolled import Speaker
    from streamdef.ui.enrolling import record_voice

    if files and input is not None:
        raise StreamdefError("give files or --input, not both")
    check_model_output(out, [*(files or ()), background])
    if files:
        speaker = Speaker.enroll(files, background=background, track=track, channel=channel)
    else:
        from streamdef.speaker.models import Background

        Background.load(background)  # a bad one is refused before anybody has spoken
        speaker = Speaker.enroll(record_voice(Microphone(input, channel)), background=background)
    speaker.save(out)
    console.warn(f"the profile is in {out}", "dim")


@app.command()
def verify(
    files: Annotated[list[str], Argument(metavar="FILE...", help="One voice in each.")],
    profile: Annotated[Path, Option("--profile", metavar="PROFILE", help="Made by `speaker enroll`.")],
    format: Annotated[options.Summary, Option(help="One line for each file.")] = options.Summary.TEXT,
    threshold: options.SpeakerThreshold = None,
    exit_status: Annotated[
        bool, Option("--exit-status", help="Exit with 3 unless every file is accepted.")
    ] = False,
    track: options.Track = None,
    channel: options.Channel = None,
    background: options.Background = None,
) -> None:
    """Say whether each file holds the enrolled voice."""
    from streamdef.results import to_json
    from streamdef.speaker.enrolled import Speaker
    from streamdef.speaker.voice import MAX_S
    from streamdef.ui.batch import each_file

    speaker, all_accepted = Speaker.load(profile, threshold=threshold, background=background), True
    for name, result in each_file(files, speaker.verify, MAX_S, track, channel, must_be_whole=exit_status):
        all_accepted &= result.accepted
        if format == options.Summary.JSON:
            print(json.dumps({"file": name, **to_json(result)}), flush=True)
        else:
            verdict = "accepted" if result.accepted else "rejected"
            reason = "no speech" if result.score is None else f"score {result.score:.2f}"
            print(f"{console.printable(name)}: {verdict} ({reason})", flush=True)
    if exit_status and not all_accepted:
        raise typer.Exit(streams.NOT_CLEARED)


@app.command()
def train(corpora: Corpora, out: Annotated[Path, Option(metavar="MODEL", help="The file to write.")]) -> None:
    """Train a background model on many people's speech."""
    from streamdef.evaluation.speakers import by_speaker, read_voices
    from streamdef.speaker.models import Background

    check_model_output(out, corpora)
    with console.stages() as stage:
        Background.train(read_voices(by_speaker(corpora), stage), stage).save(out)
    console.warn(f"the model is in {out}", "dim")


@app.command(name="eval")
def evaluate(
    corpora: Corpora,
    noise: Annotated[Path | None, Option(metavar="DIR", help="Also test in each of these noises.")] = None,
    snr: Annotated[float, Option(metavar="DB", min=-40, max=100, help="Of that noise.")] = 10.0,
    out: Annotated[Path, Option(metavar="DIR", help="For results.json and the DET plot.")] = Path(
        "runs/speaker-eval"
    ),
    format: Annotated[options.Summary, Option(help="A table, or one JSON object.")] = options.Summary.TEXT,
    background: options.Background = None,
) -> None:
    """Measure the equal error rate of each way to score a voice."""
    from streamdef.evaluation import plots, speakers, tables
    from streamdef.evaluation.noisy import Condition, conditions
    from streamdef.evaluation.store import save_results
    from streamdef.speaker.models import Background

    check_apart([out / "results.json"], corpora)
    model, corpus = Background.load(background), speakers.read_trials(corpora)
    mixes = [Condition("clean"), *(conditions(noise, [snr]) if noise else ())]
    with console.stages() as stage:
        results = speakers.evaluate(model, corpus, mixes, stage)
    save_results(out, results, {"det": plots.speaker_det(results)})
    console.warn(f"the results are in {out}", "dim")
    console.report(results, tables.speaker_tables(results), as_json=format == options.Summary.JSON)
