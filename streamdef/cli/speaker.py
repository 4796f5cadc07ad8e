"""`streamdef speaker`."""

import json
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from streamdef.cli import options
from streamdef.common.storage import check_writable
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
    from streamdef.audio.files import read_audio
    from streamdef.audio.microphone import Microphone
    from streamdef.speaker import models
    from streamdef.speaker.voice import MAX_S, Voice
    from streamdef.ui.enrolling import record_voice

    if files and input is not None:
        raise StreamdefError("give files or --input, not both")
    if out.resolve() in [path.resolve() for path in files or ()]:
        raise StreamdefError(f"{out}: the profile would overwrite a recording")
    check_writable(out)
    model = models.Background.load(background)
    if files:
        voices = [Voice.of(read_audio(path, MAX_S, track, channel)) for path in files]
    else:
        voices = [record_voice(Microphone(input, channel))]
    models.enroll(model, voices).save(out)
    console.warn(f"the profile is in {out}", "dim")


@app.command()
def verify(
    files: Annotated[list[str], Argument(metavar="FILE...", help="One voice in each.")],
    profile: Annotated[Path, Option("--profile", metavar="PROFILE", help="Made by `speaker enroll`.")],
    format: Annotated[options.Summary, Option(help="One line for each file.")] = options.Summary.TEXT,
    threshold: options.SpeakerThreshold = None,
    track: options.Track = None,
    channel: options.Channel = None,
    background: options.Background = None,
) -> None:
    """Say whether each file holds the enrolled voice."""
    from streamdef.speaker.scoring import open_verifier
    from streamdef.speaker.voice import MAX_S
    from streamdef.ui.batch import each_file

    verifier = open_verifier(profile, background, threshold)
    for name, (score, accepted) in each_file(files, verifier, MAX_S, track, channel):
        if format == options.Summary.JSON:
            print(json.dumps({"file": name, "score": score, "accepted": accepted}), flush=True)
        else:
            reason = "no speech" if score is None else f"score {score:.2f}"
            print(
                f"{console.printable(name)}: {'accepted' if accepted else 'rejected'} ({reason})", flush=True
            )


@app.command()
def train(corpora: Corpora, out: Annotated[Path, Option(metavar="MODEL", help="The file to write.")]) -> None:
    """Train a background model on many people's speech."""
    from streamdef.evaluation.speakers import by_speaker, read_voices
    from streamdef.speaker.models import Background

    check_writable(out)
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

    model, corpus = Background.load(background), speakers.read_trials(corpora)
    mixes = [Condition("clean"), *(conditions(noise, [snr]) if noise else ())]
    with console.stages() as stage:
        results = speakers.evaluate(model, corpus, mixes, stage)
    save_results(out, results, {"det": plots.speaker_det(results)})
    console.warn(f"the results are in {out}", "dim")
    console.report(results, tables.speaker_tables(results), as_json=format == options.Summary.JSON)
