"""`streamdef attack`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from streamdef.cli import flags
from streamdef.common.userfiles import validate
from streamdef.lab.attacks.options import METHODS, Attack, Attacker, Universal
from streamdef.options import Options
from streamdef.settings import Defense
from streamdef.ui import console


@flags.with_options("defense", "chunk_s", *flags.HARDWARE, "model")
def attack(
    options: Options,
    sources: Annotated[
        list[Path], Argument(metavar="MANIFEST...", help="Manifests, LibriSpeech folders or audio files.")
    ],
    out: Annotated[
        Path, Option(metavar="DIR", help="Where the audio and manifest.jsonl go. Run again to resume.")
    ],
    target: Annotated[
        str | None, Option(metavar="TEXT", help="What the model should hear. None: untargeted.")
    ] = None,
    targets: Annotated[
        Path | None, Option(metavar="FILE", help="Sentences: each clip gets the closest in length.")
    ] = None,
    method: Annotated[
        str | None,
        Option(
            metavar="|".join(METHODS), help="noise is a control.  [default: pgd with an epsilon, else adam]"
        ),
    ] = None,
    preset: Annotated[
        str | None, Option(metavar="a|b|c|d|e", help="A PGD setting of Shao et al. (2022).")
    ] = None,
    epsilon: Annotated[
        float | None, Option(help="The budget of fgsm and pgd: the largest change of a sample.")
    ] = None,
    snr: Annotated[
        float | None,
        Option(metavar="DB", help="The budget of adam, psychoacoustic and noise.  [default: 20]"),
    ] = None,
    steps: Annotated[int | None, Option(help="Gradient steps.  [default: 500]")] = None,
    attacker: Annotated[
        Attacker, Option(help="Knows the model; one view of --defense; or all its views.")
    ] = Attacker.OBLIVIOUS,
    detector_weight: Annotated[
        float, Option(help="How much an adaptive attacker minds the detector; 0: not at all.")
    ] = 1.0,
    second_reader: Annotated[
        bool, Option("--second-reader", help="Attack the model behind --written and --language, alone.")
    ] = False,
    universal: Annotated[
        Universal | None, Option(help="One sound for every utterance, fitted to those of --train.")
    ] = None,
    universal_length: Annotated[float, Option(metavar="S", help="How long that sound is.")] = 2.0,
    train: Annotated[
        Path | None, Option(metavar="MANIFEST", help="Other utterances, for --universal.")
    ] = None,
    local: Annotated[
        bool, Option("--local", help="Touch only the audio around the few words that the target changes.")
    ] = False,
    digits: Annotated[bool, Option("--digits", help="Win the digit HMMs too.")] = False,
    speaker: Annotated[Path | None, Option(metavar="PROFILE", help="Pass for this voice too.")] = None,
    room: Annotated[Path | None, Option(metavar="FILE", help="Attack through this impulse response.")] = None,
    rooms: Annotated[int, Option(metavar="N", help="Attack through this many simulated rooms.")] = 0,
    noise: Annotated[
        Path | None, Option(metavar="FILE", help="Average over stretches of this noise.")
    ] = None,
    noise_snr: Annotated[float, Option(metavar="DB", help="The SNR of --noise.")] = 20.0,
    seed: Annotated[int, Option(help="Seeds the attack, and the view that a matched attacker knows.")] = 0,
    scheduler: flags.Scheduler = None,
) -> None:
    """Make adversarial examples."""
    budget = {"method": method, "preset": preset, "epsilon": epsilon, "snr_db": snr, "steps": steps}
    aim = {"target": target, "targets": targets, "attacker": attacker, "detector_weight": detector_weight}
    air = {"room": room, "rooms": rooms, "noise": noise, "noise_snr_db": noise_snr}
    form = {"universal": universal, "universal_s": universal_length, "train": train, "local": local}
    others = {"second_reader": second_reader, "digits": digits, "speaker": speaker}
    wanted = validate(Attack, budget | aim | air | form | others | {"seed": seed})
    is_idle = {
        "--universal-length does nothing without --universal": universal_length != 2 and not universal,
        "--noise-snr does nothing without --noise": noise_snr != 20 and not noise,
        "an oblivious attacker ignores the defense: give --attacker adaptive": attacker == Attacker.OBLIVIOUS
        and (options.defense not in (Defense.GUARD, Defense.OFF) or detector_weight != 1),
    }
    for warning in filter(is_idle.get, is_idle):
        console.warn(warning)

    from streamdef.lab.evaluation.corpus import read_corpus

    clips = [clip for source in sources for clip in read_corpus(source)]

    from streamdef.lab.attacks.system import System
    from streamdef.lab.cli.harness import Reporter, outcome_line
    from streamdef.lab.evaluation.campaign import Campaign
    from streamdef.lab.evaluation.plan import Plan

    campaign, failed, missed = Campaign(out, Plan(wanted, System(options))), False, 0
    with console.progress() as bars:
        reporter = Reporter(bars)
        tick = reporter.stage(f"utterances to attack: {len(clips)}", len(clips))
        for outcome in campaign.run(clips, reporter.steps, scheduler):
            if row := outcome.row:
                print(outcome_line(row) + " (done before)" * outcome.was_done, flush=True)
                missed += row.get("reached") is False
            else:
                console.warn(str(outcome.error), "red")
                failed = True
            tick()
    if missed:
        console.warn(f"{missed} of {len(clips)} missed: more --steps, or a larger budget, may help.")
    raise Exit(int(failed))
