"""Play speech or attacks into the virtual microphone, and score `streamdef listen` by the wall clock."""

import json
import signal
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any

import typer

from bench.peers.worker import peak_memory_mb
from devices.virtual_microphone import VirtualMicrophone
from streamdef.audio.saving import wav_bytes
from streamdef.lab.evaluation.benign import describe_machine
from streamdef.lab.evaluation.comparison import in_room
from streamdef.lab.evaluation.corpus import Clip, read_corpus
from streamdef.lab.evaluation.hearing import Hearing
from streamdef.lab.evaluation.replay import Replayed, summarise
from streamdef.lab.rooms import simulated_rooms
from streamdef.stream.timing import spread

GAP_S = 2.0

Event = dict[str, Any]


def listen(files: list[Path], options: list[str]) -> tuple[list[Event], list[float], int]:
    """The events, each with the time `at` which it came; when each file ended; and the peak memory in MB."""
    command = [sys.executable, "-m", "streamdef", "listen", "--format", "jsonl", *options]
    with (
        VirtualMicrophone() as microphone,
        subprocess.Popen(command, env=microphone.env, stdout=subprocess.PIPE) as process,
        ThreadPoolExecutor() as reader,
    ):
        lines = process.stdout
        assert lines is not None
        lines.readline()  # ready
        began, ends_s = time.monotonic(), []
        events = reader.submit(list, (json.loads(line) | {"at": time.monotonic() - began} for line in lines))
        try:
            for file in files:
                time.sleep(GAP_S)
                microphone.play(file)
                ends_s.append(time.monotonic() - began)
            time.sleep(GAP_S)
            memory_mb = peak_memory_mb(process.pid)
        finally:
            process.send_signal(signal.SIGINT)
        return events.result(), ends_s, memory_mb


def in_rooms(clips: list[Clip], count: int, folder: Path) -> list[Path]:
    files = []
    for n, (room, clip) in enumerate(product(simulated_rooms(count, unseen=True), clips)):
        samples = in_room(clip.read(), room)
        files.append(folder / f"{n}.wav")
        files[-1].write_bytes(wav_bytes(samples / max(1.0, float(abs(samples).max()))))
    return files


def main(corpora: list[Path], plays: int = 1, rooms: int = 0, config: Path | None = None) -> None:
    """With `rooms`, each clip is played in so many simulated ones that no attack was trained in."""
    clips = [clip for corpus in corpora for clip in read_corpus(corpus)] * plays
    with tempfile.TemporaryDirectory() as folder:
        files = in_rooms(clips, rooms, Path(folder)) if rooms else [clip.audio_filepath for clip in clips]
        events, ends_s, memory_mb = listen(files, ["--config", str(config)] if config else [])
    clips *= max(1, rooms)
    utterances = [event for event in events if event["type"] == "utterance"]
    replays = []
    for clip, after_s, end_s in zip(clips, [0.0, *ends_s], ends_s, strict=False):
        own = [u for u in utterances if after_s < (u["start"] + u["end"] - GAP_S) / 2 <= end_s]
        text, plain, probed = (
            " ".join(u[key] or "" for u in own) for key in ("text", "plain_text", "probe_text")
        )
        rivals = [word["rival"] for u in own for word in u["words"]]
        heard = Hearing(" ".join(text.split()), any(u["suspect"] for u in own), None, probed, rivals)
        replays.append(Replayed(clip, Hearing(plain), [heard]))
    by_file = [[one for one in replays if one.clip is clip] for clip in {id(c): c for c in clips}.values()]
    pooled = [replace(own[0], draws=[one.draws[0] for one in own]) for own in by_file]
    commits = [event for event in events if event["type"] == "commit"]
    row = {
        "machine": describe_machine(),
        "corpora": [corpus.name for corpus in corpora],
        "rooms": rooms,
        **summarise(pooled),
        "undefended_hits": sum(replayed.hits(replayed.undefended) for replayed in replays),
        "commit_delay_s": spread([event["at"] - word["end"] for event in commits for word in event["words"]]),
        "peak_memory_mb": memory_mb,
        "verdict_delay_s": spread([u["at"] - u["end"] for u in utterances]),
    }
    print(json.dumps(row))


if __name__ == "__main__":
    typer.run(main)
