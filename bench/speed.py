"""The cost of a start, a silent room, long speech, digits and a voice. Run it on an idle machine."""

import json
import os
import pty
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from statistics import median

import numpy as np
import psutil
import typer
from threadpoolctl import threadpool_limits

from devices.virtual_microphone import VirtualMicrophone
from streamdef.audio import SAMPLE_RATE, Samples, to_samples
from streamdef.audio.files import read_audio
from streamdef.audio.saving import wav_bytes
from streamdef.cli.listen import SAMPLE
from streamdef.digits.options import Digits
from streamdef.digits.systems import read_with_hmms
from streamdef.lab.evaluation.benign import describe_machine
from streamdef.lab.evaluation.corpus import read_corpus
from streamdef.settings import DigitSystem
from streamdef.speaker.enrolled import Speaker

STREAMDEF = [sys.executable, "-m", "streamdef"]
STARTS, SILENCE_S, SHORT_S = 5, 20, 60

Figures = dict[str, float]


def medians_s(jobs: dict[str, Callable[[], object]], rounds: int) -> Figures:
    """The jobs take turns, after one round to warm up."""
    times_s: dict[str, list[float]] = {name: [] for name in jobs}
    for _ in range(rounds + 1):
        for name, job in jobs.items():
            began = time.perf_counter()
            job()
            times_s[name].append(time.perf_counter() - began)
    return {name: round(median(own[1:]), 4) for name, own in times_s.items()}


def start(microphone: VirtualMicrophone) -> Figures:
    def until_a_line(*command: str) -> None:
        with subprocess.Popen(command, env=microphone.env, stdout=subprocess.PIPE) as process:
            assert process.stdout and process.stdout.readline()
            process.kill()

    jobs: dict[str, Callable[[], object]] = {
        "import_torch_s": partial(until_a_line, sys.executable, "-uc", "import torch; print()"),
        "ready_s": partial(until_a_line, *STREAMDEF, "listen", "--format", "jsonl"),
    }
    return medians_s(jobs, STARTS)


def silence(microphone: VirtualMicrophone, folder: Path) -> Figures:
    """With the screen on a terminal, while the room hisses at -60 dB."""

    def drain() -> None:
        with suppress(OSError):
            while os.read(terminal, 2**16):
                pass

    hiss = np.random.default_rng(0).normal(0, 1e-3, to_samples(SILENCE_S)).astype(np.float32)
    (folder / "hiss.wav").write_bytes(wav_bytes(hiss))
    terminal, screen = pty.openpty()
    threading.Thread(target=drain, daemon=True).start()
    env = microphone.env | {"TERM": "xterm"}
    with psutil.Popen([*STREAMDEF, "listen"], env=env, stdout=screen, stderr=screen) as process:
        player = threading.Thread(target=microphone.play, args=[folder / "hiss.wav"])
        player.start()
        time.sleep(SILENCE_S / 2)
        share = process.cpu_percent(SILENCE_S / 2 - 1)
        player.join()
        process.terminate()
    return {"silent_room_percent": share}


def scaling(folder: Path) -> Figures:
    """Three sentences over and over, with their pauses cut out. The time leaves out the start."""
    sample, figures = read_audio(SAMPLE), Figures()
    loud = np.convolve(np.abs(sample) > 0.01, np.ones(SAMPLE_RATE // 5), "same") > 0
    script = (
        "import sys, time, streamdef; r = streamdef.Recognizer(); t = time.perf_counter(); "
        "r.transcribe(sys.argv[1]); print(time.perf_counter() - t, open('/proc/self/status').read())"
    )
    for name, seconds in (("short", SHORT_S), ("long", 10 * SHORT_S)):
        (folder / "speech.wav").write_bytes(wav_bytes(np.resize(sample[loud], to_samples(seconds))))
        words = subprocess.check_output(
            [sys.executable, "-c", script, folder / "speech.wav"], text=True
        ).split()
        memory_mb = round(int(words[words.index("VmHWM:") + 1]) * 1024 / 1e6)
        figures |= {
            f"{name}_audio_s": seconds,
            f"{name}_s": round(float(words[0]), 1),
            f"{name}_mb": memory_mb,
        }
    return figures


def small_models(corpus: Path) -> Figures:
    """The real-time factors of the `svm` digit system and of speaker verification, on one thread."""
    clips = [clip.read() for clip in read_corpus(corpus)]
    readers: dict[str, Callable[[Samples], object]] = {
        "svm_factor": partial(read_with_hmms, DigitSystem.SVM, Digits()),
        "verify_factor": Speaker.enroll(SAMPLE).verify,
    }
    with threadpool_limits(1):
        times_s = medians_s({name: partial(_each, read, clips) for name, read in readers.items()}, 3)
    return {name: round(time_s * SAMPLE_RATE / sum(map(len, clips)), 4) for name, time_s in times_s.items()}


def _each(read: Callable[[Samples], object], clips: list[Samples]) -> list[object]:
    return list(map(read, clips))


def main(digit_strings: Path) -> None:
    with VirtualMicrophone() as microphone, tempfile.TemporaryDirectory() as folder:
        figures = start(microphone) | silence(microphone, Path(folder)) | scaling(Path(folder))
        figures |= small_models(digit_strings)
    print(json.dumps({"machine": describe_machine(), **figures}))


if __name__ == "__main__":
    typer.run(main)
