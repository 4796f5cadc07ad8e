"""What a defense costs on honest speech: errors, delay, compute and memory."""

import os
import platform
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

import psutil
import torch

from streamdef.audio import SAMPLE_RATE, Samples
from streamdef.decoding.words import Word
from streamdef.errors import StreamdefError
from streamdef.events import Commit, collect
from streamdef.lab.attacks.system import System
from streamdef.lab.evaluation.corpus import Clip
from streamdef.lab.evaluation.hearing import Hearing
from streamdef.lab.evaluation.store import Store
from streamdef.lab.wer import count_errors, interval, pooled
from streamdef.models.base import MAX_WHOLE_S
from streamdef.settings import Defense, Settings
from streamdef.stream.pipeline import Pipeline
from streamdef.stream.timing import delays, simulate, spread

Row = dict[str, Any]


def measure(
    clips: Sequence[Clip], systems: Sequence[System], draws: int, store: Store, tick: Callable[[], None]
) -> list[Row]:
    """Measure WER, delays and memory, in a row for each system. `tick` is called as each clip is done."""
    for clip in clips:
        if clip.text is None:
            raise StreamdefError(f"{clip.audio_filepath}: there is no true text to score it against")
    runs: list[list[list[Row]]] = [[[] for _ in clips] for _ in systems]
    # One model at a time; within it, systems take turns on each clip, so a slow spell hits them alike.
    for model in dict.fromkeys(system.options.model for system in systems):
        for n, clip in enumerate(clips):
            samples = clip.read()
            references: dict[str, Row] = {}
            for system, results in zip(systems, runs, strict=True):
                if system.options.model == model:
                    results[n] = _draws(samples, system, draws, n, store, references)
            tick()
    return [summarise(clips, results, system.options) for system, results in zip(systems, runs, strict=True)]


def describe_machine() -> Row:
    cpuinfo = Path("/proc/cpuinfo")
    lines = cpuinfo.read_text().splitlines() if cpuinfo.exists() else []
    names = [line.partition(": ")[2] for line in lines if line.startswith("model name")]
    return {
        "cpu": names[0] if names else platform.processor(),
        "instructions": torch.backends.cpu.get_cpu_capability(),
        "cores": os.cpu_count(),
        "threads": torch.get_num_threads(),
        "gpu": torch.cuda.get_device_name() if torch.cuda.is_available() else None,
        "torch": torch.__version__,
    }


def _draws(
    samples: Samples, system: System, draws: int, n: int, store: Store, references: dict[str, Row]
) -> list[Row]:
    def stored(one: System, reference: Sequence[Word] | None) -> Row:
        key = (
            "benign",
            one.key(),
            one.options.device,
            one.options.threads,
            describe_machine(),
            samples.tobytes(),
        )
        return store.get(key, partial(_run, samples, one, reference))

    plain = System(system.options.undefended())
    if (key := plain.options.key()) not in references:
        references[key] = stored(plain, None)
    if system.options.defense == Defense.OFF and _is_bare(system):
        return [references[key]]
    words = [Word(**word) for word in references[key]["words"]]
    return [stored(one, words) for one in system.fresh_draws(draws, n)]


def _is_bare(system: System) -> bool:
    """Whether the system is a defense of ours, and nothing more."""
    return not (system.own_defense or system.options.acts or system.options.writes)


def _run(samples: Samples, system: System, reference: Sequence[Word] | None) -> Row:
    audio_s, settings = len(samples) / SAMPLE_RATE, system.options
    pipeline = Pipeline(settings, is_short_file=audio_s <= MAX_WHOLE_S)
    began = time.perf_counter()
    samples, is_flagged = system.through_own_defense(samples)
    own_s = time.perf_counter() - began
    with _peak_memory() as peak:
        timed, busy_s = simulate(pipeline, samples)
    words = [word for _, event in timed if isinstance(event, Commit) for word in event.words]
    own = {"words": [asdict(word) for word in words]} if reference is None else {}
    measured = delays(timed, words if reference is None else reference)
    if not _is_bare(system):
        heard = Hearing.of(collect((event for _, event in timed), is_written=settings.writes), is_flagged)
        measured |= {"text": heard.text, "flagged": heard.suspect}
    return {**measured, **own, "audio_s": audio_s, "busy_s": busy_s + own_s, "memory_bytes": max(peak)}


def summarise(clips: Sequence[Clip], results: Sequence[Sequence[Row]], system: Settings) -> Row:
    """One system's figures over a corpus. `results` holds each clip's draws."""
    counts = [
        [count_errors(clip.text or "", Hearing(run["text"]).as_spoken(clip.text).text) for run in runs]
        for clip, runs in zip(clips, results, strict=True)
    ]
    means = [(sum(errors for errors, _ in draws) / len(draws), draws[0][1]) for draws in counts]
    runs = [run for draws in results for run in draws]
    scores = [round(run["score"], 3) for run in runs if run["score"] is not None]
    alarms = [run["flagged"] for run in runs if "flagged" in run]
    alarms = alarms or [score > 1 for score in scores]
    return {
        "defense": system.defense.value,
        "chunk_s": None if system.defense.reads_whole else system.chunk_s,
        "utterances": len(clips),
        "words": sum(words for _, words in means),
        "draws": len(counts[0]),
        "wer": round(pooled(means), 2),
        "wer_interval": [round(bound, 2) for bound in interval(means)],
        "wer_by_draw": [round(pooled(draw), 2) for draw in zip(*counts, strict=True)],
        **{
            f"{kind}_delay_s": spread([s for run in runs for s in run[f"{kind}_s"]])
            for kind in ("draft", "commit", "verdict")
        },
        "real_time_factor": round(
            sum(run["busy_s"] for run in runs) / max(1e-9, sum(run["audio_s"] for run in runs)), 3
        ),
        "peak_memory_mb": round(max(run["memory_bytes"] for run in runs) / 1e6),
        "false_alarms": sum(alarms) if alarms else None,
        "verdicts": len(alarms),
        "scores": scores,
    }


@contextmanager
def _peak_memory() -> Iterator[list[int]]:
    """Resident memory, sampled: the system's own high-water mark cannot tell one run from the last."""
    process, done = psutil.Process(), threading.Event()
    samples = [process.memory_info().rss]

    def watch() -> None:
        while not done.wait(0.1):
            samples.append(process.memory_info().rss)

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield samples
    finally:
        done.set()
