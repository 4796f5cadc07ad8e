"""The commands that train and measure the digit models and the speaker check."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from streamdef.cli import flags
from streamdef.cli.models import check_model_output
from streamdef.common.storage import check_apart
from streamdef.options import Options
from streamdef.settings import DigitSystem
from streamdef.ui import console

SNRS_DB = [20.0, 15.0, 10.0, 5.0, 0.0, -5.0]

Manifests = Annotated[
    list[Path], Argument(metavar="MANIFEST...", help="NeMo manifests. Texts may be words or numerals.")
]
Out = Annotated[Path, Option(metavar="MODEL", help="The file to write.")]

Corpora = Annotated[
    list[Path], Argument(metavar="CORPUS...", help='LibriSpeech folders, or NeMo manifests with "speaker".')
]


def train_digits(
    manifests: Manifests,
    out: Out,
    noise: Annotated[Path | None, Option(metavar="DIR", help="Noises for the rescorers to learn in.")] = None,
) -> None:
    """Train a digit model on clean speech. Words other than digits are cut away."""
    from streamdef.digits import model
    from streamdef.lab.evaluation.digits import read_spoken
    from streamdef.lab.evaluation.noisy import read_noises

    check_model_output(out, manifests)
    noises, corpus = list(read_noises(noise).values()) if noise else [], read_spoken(manifests)
    with console.stages() as stage:
        model.train(corpus, noises, stage).save(out)
    console.warn(f"the model is in {out}", "dim")


def adapt_digits(manifests: Manifests, out: Out, model: flags.DigitModel = None) -> None:
    """Adapt a digit model to one speaker, from some strings of theirs."""
    from streamdef.digits.model import DigitModel, adapt
    from streamdef.lab.evaluation.digits import read_spoken

    check_model_output(out, [*manifests, model])
    with console.stages() as stage:
        adapt(DigitModel.load(model), read_spoken(manifests, only_digits=True), stage).save(out)
    console.warn(f"the model is in {out}", "dim")


@flags.with_options("decoder", *flags.HARDWARE)
def evaluate_digits(
    options: Options,
    inputs: list[Path],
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
    format: Annotated[flags.Summary, Option(help="Tables, or one JSON object.")] = flags.Summary.TEXT,
    model: flags.DigitModel = None,
) -> None:
    """Measure each system's WER by noise and SNR, and its confusions."""
    from streamdef.digits.model import DigitModel
    from streamdef.lab.evaluation import digits, plots, tables
    from streamdef.lab.evaluation.noisy import Condition, conditions
    from streamdef.lab.evaluation.store import Store, save_results

    settings = options.replace(seed=0)
    check_apart([out / "results.json"], [*manifests, model, *inputs])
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
    console.report(results, tables.digit_tables(results), as_json=format == flags.Summary.JSON)


def train_background(
    corpora: Corpora, out: Annotated[Path, Option(metavar="MODEL", help="The file to write.")]
) -> None:
    """Train a background model on many people's speech."""
    from streamdef.lab.evaluation.speakers import by_speaker, read_voices
    from streamdef.speaker.models import Background

    check_model_output(out, corpora)
    with console.stages() as stage:
        Background.train(read_voices(by_speaker(corpora), stage), stage).save(out)
    console.warn(f"the model is in {out}", "dim")


def evaluate_speakers(
    corpora: Corpora,
    noise: Annotated[Path | None, Option(metavar="DIR", help="Also test in each of these noises.")] = None,
    snr: Annotated[float, Option(metavar="DB", min=-40, max=100, help="Of that noise.")] = 10.0,
    out: Annotated[Path, Option(metavar="DIR", help="For results.json and the DET plot.")] = Path(
        "runs/speaker-eval"
    ),
    format: Annotated[flags.Summary, Option(help="A table, or one JSON object.")] = flags.Summary.TEXT,
    background: flags.Background = None,
) -> None:
    """Measure the equal error rate of each way to score a voice."""
    from streamdef.lab.evaluation import plots, speakers, tables
    from streamdef.lab.evaluation.noisy import Condition, conditions
    from streamdef.lab.evaluation.store import save_results
    from streamdef.speaker.models import Background

    check_apart([out / "results.json"], corpora)
    model, corpus = Background.load(background), speakers.read_trials(corpora)
    mixes = [Condition("clean"), *(conditions(noise, [snr]) if noise else ())]
    with console.stages() as stage:
        results = speakers.evaluate(model, corpus, mixes, stage)
    save_results(out, results, {"det": plots.speaker_det(results)})
    console.warn(f"the results are in {out}", "dim")
    console.report(results, tables.speaker_tables(results), as_json=format == flags.Summary.JSON)
