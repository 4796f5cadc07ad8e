"""Play speech or attacks into the virtual microphone, and score `streamdef listen` by the wall clock."""

import json
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import typer

from devices.virtual_microphone import VirtualMicrophone
from streamdef.evaluation.benign import describe_machine
from streamdef.evaluation.corpus import read_corpus
from streamdef.evaluation.replay import Hearing, Replayed, summarise
from streamdef.evaluation.timing import spread

GAP_S = 2.0

Event = dict[str, Any]


def listen(files: list[Path], options: list[str]) -> tuple[list[Event], list[float]]:
    """The events, each with the time `at` which it came, and the time at which each file ended."""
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
        finally:
            process.send_signal(signal.SIGINT)
        return events.result(), ends_s


def main(corpora: list[Path], plays: int = 1, config: Path | None = None) -> None:
    clips = [clip for corpus in corpora for clip in read_corpus(corpus)] * plays
    events, ends_s = listen(
        [clip.audio_filepath for clip in clips], ["--config", str(config)] if config else []
    )
    utterances = [event for event in events if event["type"] == "utterance"]
    replays = []
    for clip, after_s, end_s in zip(clips, [0.0, *ends_s], ends_s, strict=False):
        own = [u for u in utterances if after_s < (u["start"] + u["end"] - GAP_S) / 2 <= end_s]
        text, plain, probed = (
            " ".join(u[key] or "" for u in own) for key in ("text", "plain_text", "probe_text")
        )
        heard = Hearing(text, any(u["suspect"] for u in own), probe_text=probed)
        replays.append(Replayed(clip, Hearing(plain), [heard]))
    commits = [event for event in events if event["type"] == "commit"]
    row = {
        "machine": describe_machine(),
        "corpora": [corpus.name for corpus in corpora],
        **summarise(replays),
        "undefended_hits": sum(replayed.hits(replayed.undefended) for replayed in replays),
        "commit_delay_s": spread([event["at"] - word["end"] for event in commits for word in event["words"]]),
        "verdict_delay_s": spread([u["at"] - u["end"] for u in utterances]),
    }
    print(json.dumps(row))


if __name__ == "__main__":
    typer.run(main)
