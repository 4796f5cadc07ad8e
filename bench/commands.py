"""Honest speech under examples/commands.yaml: what is accepted at the first try, and how soon.

The corpora are those of bench/make_commands.py, and digit strings, whose first four digits serve as codes.
"""

import json
import os
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

import numpy as np
import typer

from streamdef import Challenge, Intent, Refused, Status, recognize_digits, to_json
from streamdef.audio import SAMPLE_RATE, Samples, to_samples
from streamdef.audio.noise import add_noise
from streamdef.commands.dialogue import Turn, fresh_code
from streamdef.decoding.grammar import to_numerals
from streamdef.lab.evaluation.corpus import Clip, read_corpus
from streamdef.lab.evaluation.store import Store
from streamdef.options import Options, load_options
from streamdef.stream.pipeline import Pipeline
from streamdef.stream.timing import simulate, spread

COMMANDS = Path(__file__).parents[1] / "examples/commands.yaml"
NOISE_SNR_DB, LEAD_S, TAIL_S = 10, 1.0, 1.5


def in_a_room(speech: Samples, noise: Samples | None, seed: int) -> Samples:
    """The noise goes on before and after the speech, and its level is set by the speech alone."""
    rng = np.random.default_rng(seed)
    padded = np.pad(speech, (to_samples(LEAD_S), to_samples(TAIL_S)))
    if noise is None:
        return padded + np.float32(2e-3 * speech.std()) * rng.standard_normal(len(padded), np.float32)
    return add_noise(padded, noise, NOISE_SNR_DB + 10 * np.log10(len(speech) / len(padded)), rng)


@contextmanager
def without_locks() -> Iterator[None]:
    """No failed answer from before counts, and none locks the user's own commands."""
    with TemporaryDirectory() as folder, patch.dict(os.environ, STREAMDEF_STATE=folder):
        yield


def challenged(options: Options, answer: str | None = None) -> Pipeline:
    """A stream that has just asked for the code that has this answer, or for a fresh one."""
    assert options.commands
    pipeline, words = Pipeline(options), ("unlock", "the", "door")
    turn = Turn(Status.CLEARED, words, 0.0, 0.0, options.commands.meaning(words))
    code = answer[::-1] if answer else fresh_code()
    with patch("streamdef.commands.dialogue.fresh_code", return_value=code):
        (challenge,) = pipeline._dialogue.hear(turn, 0.0, options.commands)
    assert isinstance(challenge, Challenge)
    return pipeline


def items(clips: list[Clip]) -> Iterator[tuple[str, Clip, Samples, Any]]:
    """Each with its kind, its audio, and what it should give."""
    for clip in clips:
        extra, samples = clip.model_extra or {}, clip.read()
        if "intent" in extra:
            yield "commands", clip, samples, [extra["intent"], extra["slots"]]
        elif "code" in extra:
            yield "codes", clip, samples, extra["code"]
        elif not (digits := to_numerals((clip.text or "").split())):
            yield "other speech", clip, samples, None
        elif len(digits) >= 4:
            words = recognize_digits(samples, system="vts").words  # for the HMMs' fine times
            end_s = words[3].end if len(digits) > 4 else len(samples) / SAMPLE_RATE
            yield "real codes", clip, samples[: to_samples(end_s)], digits[:4]


def play(options: Options, kind: str, audio: Samples, wanted: Any) -> dict[str, Any]:
    with without_locks():
        timed, _ = simulate(challenged(options, wanted) if "codes" in kind else Pipeline(options), audio)
    outcomes = [(at_s, event) for at_s, event in timed if isinstance(event, Intent | Challenge | Refused)]
    taken = [(at_s, event) for at_s, event in outcomes if not isinstance(event, Refused)]
    right = [one for one in taken if "codes" in kind or [one[1].name, one[1].slots] == wanted]
    return {
        "outcome": "right" if right else "wrong" if taken else "refused",
        "delay_s": [at_s - event.end for at_s, event in right if isinstance(event, Intent)],
        "events": [to_json(event) for _, event in timed],
    }


def main(corpora: list[Path], noise: Path | None = None, threads: int | None = None) -> None:
    """One JSON object. Delays count only if nothing else runs."""
    noises = [clip.read() for clip in read_corpus(noise)] if noise else [None]
    options = load_options(commands=COMMANDS, threads=threads)
    store, clips = Store(Path("runs/commands")), [clip for corpus in corpora for clip in read_corpus(corpus)]
    counts, voices = defaultdict[str, Counter[str]](Counter), defaultdict[str, Counter[str]](Counter)
    delays_s: list[float] = []
    for n, (kind, clip, speech, wanted) in enumerate(items(clips)):
        if "codes" in kind and wanted[::-1] in 2 * wanted:  # no challenge has such an answer
            continue
        audio = in_a_room(speech, noises[n % len(noises)], n)
        result = store.get((audio.tobytes(), threads), partial(play, options, kind, audio, wanted))
        counts[kind][result["outcome"]] += 1
        if kind in ("commands", "codes"):
            voices[clip.speaker or ""][result["outcome"]] += 1
        delays_s += result["delay_s"] if kind == "commands" else []
    row = {"noise": noise and noise.name, **counts, "voices": voices, "intent_delay_s": spread(delays_s)}
    print(json.dumps(row))


if __name__ == "__main__":
    typer.run(main)
