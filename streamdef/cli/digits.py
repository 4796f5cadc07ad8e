"""`streamdef digits`."""

import json
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from streamdef.cli import options, streams
from streamdef.cli.models import check_model_output
from streamdef.common.storage import check_apart
from streamdef.errors import StreamdefError
from streamdef.settings import DigitSystem, load_settings
from streamdef.ui import console

SNRS_DB = [20.0, 15.0, 10.0, 5.0, 0.0, -5.0]

Manifests = Annotated[
    list[Path], Argument(metavar="MANIFEST...", help="NeMo manifests. Texts may be words or numerals.")
]
Model = Annotated[Path | None, Option(metavar="FILE", help="A digit model, if not the one that ships.")]
Out = Annotated[Path, Option(metavar="MODEL", help="The file to write.")]

app = typer.Typer(help="Digit strings in noise: PINs, card and phone numbers.", no_args_is_help=True)


@app.command()
def recognize(
    files: Annotated[list[str], Argument(metavar="FILE...", help="One string in each, of up to 60 s.")],
    system: Annotated[DigitSystem, Option(help="The first four need no download.")] = DigitSystem.COMBINED,
    format: Annotated[options.Summary, Option(help="One line for each file.")] = options.Summary.TEXT,
    length: options.Length = None,
    luhn: options.Luhn = False,
    exit_status: options.ExitStatus = False,
    track: options.Track = None,
    channel: options.Channel = None,
    model: Model = None,
    decoder: options.Decoder = None,
    seed: options.Seed = None,
    device: options.Device = None,
    threads: options.Threads = None,
    config: options.Config = None,
) -> None:
    """Read the digits in audio files."""
    from streamdef.decoding.grammar import to_numerals
    from streamdef.digits.options import Digits
    from streamdef.digits.systems import MAX_S, recogniser
    from streamdef.results import to_json
    from streamdef.ui.batch import each_file
    from streamdef.ui.remarks import describe_disagreement

    settings = load_settings(config, decoder=decoder, seed=seed, device=device, threads=threads)
    if exit_status and system != DigitSystem.COMBINED:
        raise StreamdefError(
            f"--exit-status needs the verdict of the combined system, and {system} gives none"
        )
    read, all_cleared = recogniser(system, Digits(length, luhn, model), settings), True
    for name, string in each_file(files, read, MAX_S, track, channel, must_be_whole=exit_status):
        heard_alone = [to_numerals((text or "").split()) for text in (string.conformer_text, string.hmm_text)]
        was_repaired = luhn and string.digits not in heard_alone
        all_cleared &= bool(string.words) and not string.suspect and not was_repaired
        if string.suspect:
            console.warn(f"{name}: suspect: {describe_disagreement(string)}", "red")
        elif string.rejected:
            heard = string.hmm_text if string.conformer_text is None else string.conformer_text
            console.warn(f'{name}: not the digits that were expected: heard "{heard}"')
        row = {"file": name, **to_json(string)}
        print(json.dumps(row) if format == options.Summary.JSON else string.digits, flush=True)
    if exit_status and not all_cleared:
        raise typer.Exit(streams.NOT_CLEARED)


@app.command()
def train(
    manifests: Manifests,
    out: Out,
    noise: Annotated[Path | None, Option(metavar="DIR", help="Noises for the rescorers to learn in.")] = None,
) -> None:
    """Train a digit model on clean speech. Words other than digits are cut away."""
    from streamdef.digits import model
    from streamdef.evaluation.digits import read_spoken
    from streamdef.evaluation.noisy import read_noises

    check_model_output(out, manifests)
    noises, corpus = list(read_noises(noise).values()) if noise else [], read_spoken(manifests)
    with console.stages() as stage:
        model.train(corpus, noises, stage).save(out)
    console.warn(f"the model is in {out}", "dim")


@app.command()
def adapt(manifests: Manifests, out: Out, model: Model = None) -> None:
    """Adapt a digit model to one speaker, from some strings of theirs."""
    from streamdef.digits.model import DigitModel, adapt
    from streamdef.evaluation.digits import read_spoken

    check_model_output(out, [*manifests, model])
    with console.stages() as stage:
        adapt(DigitModel.load(model), read_spoken(manifests, only_digits=True), stage).save(out)
    console.warn(f"the model is in {out}", "dim")


@app.command(name="eval")
def evaluate(
    manifests: Manifests,
    noise: Annotated[
        list[Path] | None, Option(metavar="DIR", help="A set of noises. Repeat for several.")
    ] = None,
    telephone: Annotated[
        list[Path] | None, Option(metavar="DIR", help="A set of noises, with a telephone line after the mix.")
    ] = None,
    snr: Annotated[
        list[float] | None,
        Option(metavar="DB", min=-40, max=100, help="Repeat for several.  [default: 20, 15, 10, 5, 0, -5]"),
    ] = None,
    stretches: Annotated[
        int, Option(metavar="N", min=1, max=100, help="Of each noise, for each string.")
    ] = 3,
    system: Annotated[list[DigitSystem] | None, Option(help="Repeat for several.  [default: all]")] = None,
    out: Annotated[
        Path, Option(metavar="DIR", help="For results.json and the plots. Run again to resume.")
    ] = Path("runs/digits-eval"),
    format: Annotated[options.Summary, Option(help="Tables, or one JSON object.")] = options.Summary.TEXT,
    model: Model = None,
    decoder: options.Decoder = None,
    device: options.Device = None,
    threads: options.Threads = None,
    config: options.Config = None,
) -> None:
    """Measure each system's WER by noise and SNR, and its confusions."""
    from streamdef.digits.model import DigitModel
    from streamdef.evaluation import digits, plots, tables
    from streamdef.evaluation.noisy import Condition, conditions
    from streamdef.evaluation.store import Store, save_results

    settings = load_settings(config, decoder=decoder, device=device, threads=threads, seed=0)
    check_apart([out / "results.json"], [*manifests, model, config])
    loaded, corpus = DigitModel.load(model), digits.read_spoken(manifests, only_digits=True)
    sets = [(folder, False) for folder in noise or ()] + [(folder, True) for folder in telephone or ()]
    mixes = [
        Condition("clean"),
        *(c for folder, line in sets for c in conditions(folder, snr or SNRS_DB, line)),
    ]
    systems, store = list(dict.fromkeys(system or DigitSystem)), Store(out / "cache")
    with console.stages() as stage:
        results = digits.evaluate(loaded, settings, systems, corpus, mixes, stretches, store, stage)
    figures = {"snr": plots.digits_against_snr(results), "epsilon": plots.digits_against_epsilon(results)}
    save_results(out, results, figures)
    console.warn(f"the results are in {out}", "dim")
    console.report(results, tables.digit_tables(results), as_json=format == options.Summary.JSON)
