"""Tell users how `listen` will do on their machine."""

import psutil

from streamdef.audio import SAMPLE_RATE, Samples
from streamdef.events import Commit, Utterance
from streamdef.options import Options
from streamdef.pace import MOST_LOAD, Pace
from streamdef.stream.pipeline import Pipeline
from streamdef.stream.stages import first_pass
from streamdef.stream.timing import Timed, simulate, spread
from streamdef.ui.console import out, warn

PLAYS = 2
"""The plays that are timed.

One more before them only teaches the pace, as a listener's first utterances do.
"""
BUSY_PERCENT = 25


def show_benchmark(options: Options, speech: Samples) -> None:
    """Measure and print the real-time factor, the delays and the memory.

    The speech is read as fast as the machine can, on the clock that a live run would have.
    """
    warn(f"Measuring on {(1 + PLAYS) * len(speech) / SAMPLE_RATE:.0f} s of speech...", "dim")
    if (others := psutil.cpu_percent(0.3)) > BUSY_PERCENT:
        warn(
            f"Other programs are using {others:.0f}% of the CPU, so the figures will be worse, and will vary."
        )
    pace = Pace(options)
    model = first_pass(options).model
    pace.try_out(model)

    def play() -> tuple[list[Timed], float]:
        pipeline = Pipeline(options)
        pipeline.segmenter.backlog_s = pace.chunk_s
        return simulate(pipeline, speech)

    pace.learn(len(speech) / SAMPLE_RATE, play()[1])
    commits_s, verdicts_s, busy_s = [], [], 0.0
    for _ in range(PLAYS):
        timed, spent_s = play()
        busy_s += spent_s
        for at_s, event in timed:
            if isinstance(event, Commit):
                commits_s += [at_s - word.end for word in event.words]
            elif isinstance(event, Utterance) and event.score is not None:
                verdicts_s.append(at_s - event.end)
    audio_s = PLAYS * len(speech) / SAMPLE_RATE
    factor = busy_s / audio_s
    how = f"{model.precision} on {model.device.type}"
    out.print(f"Read {audio_s:.0f} s of speech in {how}, with {pace.choices()}.", soft_wrap=True)
    out.print(f"Real-time factor  {factor:.2f}: {_judgement(factor)}", soft_wrap=True)
    for name, delays_s, unit in (
        ("Words final", commits_s, "each"),
        ("Verdict", verdicts_s, "the last word"),
    ):
        if figures := spread(delays_s):
            out.print(
                f"{name:<18}{figures['median']:.2f} s after {unit} (slowest 5%: {figures['p95']:.2f} s)"
            )
    out.print(f"Memory            {psutil.Process().memory_info().rss / 1e9:.2f} GB")


def _judgement(factor: float) -> str:
    if factor <= MOST_LOAD:
        return "it keeps up"
    return "it barely keeps up" if factor <= 1 else "it falls behind in speech, and catches up in pauses"
