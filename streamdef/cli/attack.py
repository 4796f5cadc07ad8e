"""`streamdef attack`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from streamdef.attacks.options import METHODS, Attack, Attacker
from streamdef.cli import options
from streamdef.common.userfiles import validate
from streamdef.settings import load_settings
from streamdef.ui import console


def attack(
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
        float | None, Option(metavar="DB", help="The budget of adam and noise.  [default: 20]")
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
    room: Annotated[Path | None, Option(metavar="FILE", help="Attack through this impulse response.")] = None,
    noise: Annotated[
        Path | None, Option(metavar="FILE", help="Average over stretches of this noise.")
    ] = None,
    noise_snr: Annotated[float, Option(metavar="DB", help="The SNR of --noise.")] = 20.0,
    seed: Annotated[int, Option(help="Seeds the attack, and the view that a matched attacker knows.")] = 0,
    scheduler: options.Scheduler = None,
    defense: options.Defense = None,
    chunk: options.Chunk = None,
    device: options.Device = None,
    threads: options.Threads = None,
    model: options.Model = None,
    config: options.Config = None,
) -> None:
    """Make adversarial examples."""
    victim = load_settings(
        config, defense=defense, chunk_s=chunk, device=device, threads=threads, model=model
    )
    budget = {"method": method, "preset": preset, "epsilon": epsilon, "snr_db": snr, "steps": steps}
    aim = {"target": target, "targets": targets, "attacker": attacker, "detector_weight": detector_weight}
    air = {"room": room, "noise": noise, "noise_snr_db": noise_snr}
    plan = validate(Attack, budget | aim | air | {"seed": seed, "second_reader": second_reader})

    from streamdef.evaluation.corpus import read_corpus

    clips = [clip for source in sources for clip in read_corpus(source)]

    from streamdef.evaluation.campaign import Campaign
    from streamdef.ui.harness import Reporter

    campaign, failed = Campaign(out, plan, victim), False
    with console.progress() as bars:
        reporter = Reporter(bars)
        tick = reporter.stage(f"attacking {len(clips)} utterances", len(clips))
        for outcome in campaign.run(clips, reporter.steps, scheduler):
            if row := outcome.row:
                note = " (done before)" if outcome.was_done else ""
                print(
                    console.printable(
                        f'{row["audio_filepath"]}: {row["snr_db"]:.1f} dB, heard "{row["heard"]}"{note}'
                    ),
                    flush=True,
                )
            else:
                console.warn(str(outcome.error), "red")
                failed = True
            tick()
    raise Exit(int(failed))
