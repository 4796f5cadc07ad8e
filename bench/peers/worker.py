"""One contender in a process of its own. Each line of stdin names a clip, and is answered in JSON."""

import json
import sys
from pathlib import Path

import numpy as np

from bench.peers.contenders import CONTENDERS, RATE, Clock


def peak_memory_mb(process: int | str = "self") -> int:
    fields = dict(line.split(":", 1) for line in Path(f"/proc/{process}/status").read_text().splitlines())
    return round(int(fields["VmHWM"].split()[0]) * 1024 / 1e6)


def main(name: str, folder: str, threads: str, *model: str) -> None:
    contender = CONTENDERS[name](Path(folder), int(threads), *model)
    list(contender(Clock(np.random.default_rng(0).normal(0, 1e-3, RATE // 2).astype(np.float32))))
    print("ready", flush=True)
    for line in sys.stdin:
        clock = Clock(np.load(line.strip()))
        commits = [(clock.now_s, word) for words in contender(clock) for word in words]
        print(
            json.dumps({"commits": commits, "busy_s": clock.busy_s, "memory_mb": peak_memory_mb()}),
            flush=True,
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
