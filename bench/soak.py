"""Play speech, noise and silence into the virtual microphone for an hour, and look for anything that creeps.

One cycle is played over and over, so every cycle should give the same words, times, delays and memory.
"""

import json
import signal
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import psutil
import soundfile
import typer
from rapidfuzz.distance import Levenshtein
from scipy.signal import correlate

from devices.virtual_microphone import VirtualMicrophone
from streamdef.audio import SAMPLE_RATE, Samples, to_samples
from streamdef.audio.files import read_audio
from streamdef.audio.noise import add_noise
from streamdef.audio.saving import to_pcm16
from streamdef.lab.evaluation.benign import describe_machine
from streamdef.lab.evaluation.corpus import read_corpus
from streamdef.lab.wer import wer
from streamdef.stream.timing import spread

NOISE_S = SILENCE_S = 20
SEARCH_S = 5

Row = dict[str, Any]


def make_cycle(corpus: Path, noise: Samples) -> tuple[Samples, str]:
    """Speech with pauses, speech without, speech in noise at 10 dB, that noise alone, and silence."""
    clips, rng = read_corpus(corpus), np.random.default_rng(0)
    paused, rushed, noisy = ([clip.read() for clip in clips[n::3]] for n in range(3))
    parts = [np.pad(x, (0, to_samples(1.5))) for x in paused] + rushed
    parts.append(add_noise(np.pad(np.concatenate(noisy), (0, to_samples(NOISE_S))), noise, 10, rng))
    text = " ".join(clip.text or "" for n in range(3) for clip in clips[n::3])
    return np.pad(np.concatenate(parts), (to_samples(1), to_samples(SILENCE_S))), text


def listen(played: Path, record: Path) -> tuple[list[Row], list[str]]:
    """The events, each with the time `at` which it came and the memory then; and the warnings."""
    command = [sys.executable, "-m", "streamdef", "listen", "--format", "jsonl", "--record", str(record)]
    with (
        VirtualMicrophone() as microphone,
        psutil.Popen(command, env=microphone.env, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process,
        ThreadPoolExecutor() as reader,
    ):
        process.stdout.readline()  # ready
        began = time.monotonic()
        stamped = (
            json.loads(line) | {"at": time.monotonic() - began, "mb": process.memory_info().rss / 1e6}
            for line in process.stdout
        )
        events, warnings = reader.submit(list, stamped), reader.submit(process.stderr.read)
        try:
            microphone.play(played)
        finally:
            process.send_signal(signal.SIGINT)
        return events.result(), warnings.result().decode().splitlines()


def main(corpus: Path, noise: Path, minutes: float = 60) -> None:
    cycle, text = make_cycle(corpus, read_audio(noise))
    cycle_s = len(cycle) / SAMPLE_RATE
    count = int(np.ceil(60 * minutes / cycle_s))
    with tempfile.TemporaryDirectory() as folder:
        played, record = Path(folder, "played.wav"), Path(folder, "heard.wav")
        soundfile.write(played, np.tile(to_pcm16(cycle), count), SAMPLE_RATE)
        events, warnings = listen(played, record)
        heard = read_audio(record)
    first: list[tuple[str, float]] = []
    rows, opening = [], cycle[: to_samples(SEARCH_S)]
    for n in range(count):
        own = [event for event in events if event["words"] and event["words"][0]["start"] // cycle_s == n]
        timed = [(event["at"], word) for event in own if event["type"] == "commit" for word in event["words"]]
        words = [(word["text"], word["end"] - n * cycle_s) for _, word in timed]
        first = first or words
        same = Levenshtein.opcodes([w for w, _ in first], [w for w, _ in words]).as_matching_blocks()
        around = heard[max(0, n * len(cycle) - len(opening)) : n * len(cycle) + 2 * len(opening)]
        rows.append(
            {
                "wer": round(wer(text, " ".join(word for word, _ in words)), 1),
                "commit_delay_s": spread([at_s - word["end"] for at_s, word in timed]),
                "drift_s": round(
                    float(
                        np.median(
                            [words[m.b + k][1] - first[m.a + k][1] for m in same for k in range(m.size)]
                        )
                    ),
                    3,
                ),
                # Where the cycle begins in what was captured. Lost audio would move it earlier.
                "lag_samples": int(correlate(around, opening, "valid").argmax()) - len(opening) * bool(n),
                "memory_mb": round(max(event["mb"] for event in own)),
                "utterances": sum(event["type"] == "utterance" for event in own),
                "suspect": sum(event.get("suspect", False) for event in own),
            }
        )
    print(
        json.dumps({"machine": describe_machine(), "cycle_s": cycle_s, "cycles": rows, "warnings": warnings})
    )


if __name__ == "__main__":
    typer.run(main)
