"""Written text under `guard`: its WER as the Open ASR Leaderboard scores it, its doubts, and its cost."""

import json
import time
from collections import Counter
from functools import cache, partial
from pathlib import Path
from statistics import median
from typing import Any

import jiwer
import numpy as np
import typer
from huggingface_hub import hf_hub_download

from streamdef import Recognizer
from streamdef.audio import SAMPLE_RATE, Samples
from streamdef.decoding.marks import join_written
from streamdef.decoding.words import join
from streamdef.lab.attacks.system import System
from streamdef.lab.evaluation.benign import describe_machine
from streamdef.lab.evaluation.corpus import read_corpus
from streamdef.lab.evaluation.store import Store
from streamdef.lab.wer import interval, pooled
from streamdef.options import Options, load_options


@cache
def _normaliser() -> Any:
    from transformers.models.whisper.english_normalizer import EnglishTextNormalizer  # `cost` weighs memory

    return EnglishTextNormalizer(
        json.loads(Path(hf_hub_download("openai/whisper-small", "normalizer.json")).read_bytes())
    )


def leaderboard_errors(reference: str, heard: str) -> tuple[int, int]:
    """The errors and the words, after Whisper's English normaliser."""
    reference, heard = (_normaliser()(text) for text in (reference, heard))
    counts = jiwer.process_words(reference, heard)
    return counts.substitutions + counts.deletions + counts.insertions, len(reference.split())


def hear(samples: Samples, options: Options) -> dict[str, Any]:
    transcript = Recognizer(config=options, written=True).transcribe(samples)
    words = transcript.written_words or ()
    return {
        "checked": join(transcript.words),
        "written": join_written(words),
        "words": len(words),
        "doubted": sum(word.doubted for word in words),
        "checked_doubted": sum(word.doubted for word in transcript.words),
    }


def accuracy(corpora: list[Path], draws: int = 1, defense: str = "guard", threads: int | None = None) -> None:
    store, base = Store(Path("runs/written")), load_options(seed=0, defense=defense, threads=threads)
    errors: dict[str, list[tuple[float, int]]] = {"off": [], "checked": [], "written": []}
    counts = Counter[str]()
    for n, clip in enumerate(clip for corpus in corpora for clip in read_corpus(corpus)):
        samples, score = clip.read(), partial(leaderboard_errors, clip.text or "")
        plays = [
            store.get((one.options.seed, defense, samples.tobytes()), partial(hear, samples, one.options))
            for one in System(base).fresh_draws(draws, n)
        ]
        errors["off"].append(score(Recognizer(config=base.undefended()).transcribe(samples).text))
        for name in ("checked", "written"):
            errors[name].append(
                (float(np.mean([score(play[name])[0] for play in plays])), errors["off"][-1][1])
            )
        for play in plays:
            counts.update({name: play[name] for name in ("words", "doubted", "checked_doubted")})
    wer = {name: [round(x, 2) for x in (pooled(rows), *interval(rows))] for name, rows in errors.items()}
    print(json.dumps({"corpora": [corpus.name for corpus in corpora], "draws": draws, "wer": wer, **counts}))


def cost(corpora: list[Path]) -> None:
    """The clips as one live stream, with a second between two, in turns with and without written text."""
    clips = [clip.read() for corpus in corpora for clip in read_corpus(corpus)]
    recognizer, rng = Recognizer(seed=0), np.random.default_rng(0)
    streams = {written: recognizer.stream(written=written) for written in (False, True)}
    busy_s, waits_s = dict.fromkeys(streams, 0.0), {written: list[float]() for written in streams}
    for samples in clips:
        audio = np.concatenate([samples, rng.normal(0, 1e-4, SAMPLE_RATE)])
        for written, stream in streams.items():
            for block in np.array_split(audio, len(audio) // 320):
                began = time.perf_counter()
                events = stream.push(block)
                spent_s = time.perf_counter() - began
                busy_s[written] += spent_s
                waits_s[written] += [spent_s for event in events if event.type == "utterance"]
    # The seed gives both streams the same utterances and the same probes.
    later_s = [late - early for early, late in zip(waits_s[False], waits_s[True], strict=True)]
    peak_kb = next(
        line for line in Path("/proc/self/status").read_text().splitlines() if "VmHWM" in line
    ).split()[1]
    row = {
        "machine": describe_machine(),
        "utterances": len(later_s),
        "later_s": {"median": round(median(later_s), 2), "p95": round(float(np.percentile(later_s, 95)), 2)},
        "guard_real_time_factor": round(busy_s[False] * SAMPLE_RATE / sum(map(len, clips)), 3),
        "more_compute": round(busy_s[True] / busy_s[False] - 1, 3),
        "peak_memory_mb": round(int(peak_kb) * 1024 / 1e6),
    }
    print(json.dumps(row))


if __name__ == "__main__":
    app = typer.Typer()
    app.command()(accuracy)
    app.command()(cost)
    app()
