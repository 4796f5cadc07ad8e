"""Install the peers, and run them beside streamdef in turns on each clip, with equal threads. Linux only."""

import json
import subprocess
import sys
import time
import venv
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import typer
from rapidfuzz.distance import Levenshtein

from bench.peers.contenders import CONTENDERS
from streamdef.audio import SAMPLE_RATE
from streamdef.lab.evaluation.benign import describe_machine
from streamdef.lab.evaluation.corpus import read_corpus
from streamdef.lab.evaluation.plots import wer_against_delay
from streamdef.lab.evaluation.store import Store, save_results
from streamdef.lab.wer import count_errors, interval, pooled
from streamdef.models.ctc import PARAKEET_CTC
from streamdef.recognizer import Recognizer
from streamdef.stream.timing import spread

STARTS = 3
MODEL = PARAKEET_CTC.repository, PARAKEET_CTC.revision

Row = dict[str, Any]


def install(out: Path) -> Path:
    python, done = out / "env" / "bin" / "python", out / "env" / "installed"
    if not done.exists():
        venv.create(out / "env", with_pip=True)
        subprocess.run(
            [python, "-m", "pip", "install", "-qr", Path(__file__).with_name("requirements.txt")], check=True
        )
        done.touch()
    subprocess.run([python, "-m", "bench.peers.prepare", out, *MODEL], check=True)
    return python


class Worker:
    def __init__(self, name: str, python: Path, out: Path, threads: int, stack: ExitStack) -> None:
        program = sys.executable if name.startswith("streamdef") else python
        command = [program, "-m", "bench.peers.worker", name, out, threads, *MODEL]
        self.starts_s: list[float] = []
        for left in reversed(range(STARTS)):
            began = time.perf_counter()
            process = subprocess.Popen(
                list(map(str, command)), stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
            )
            assert process.stdout
            if process.stdout.readline() != "ready\n":
                sys.exit(f"{name} did not start")
            self.starts_s.append(time.perf_counter() - began)
            if left:
                process.communicate()
        stack.enter_context(process)
        assert process.stdin and process.stdout
        self._in, self._out = process.stdin, process.stdout

    def read(self, path: Path) -> Row:
        print(path, file=self._in, flush=True)
        return json.loads(self._out.readline())


def main(corpora: list[Path], out: Path = Path("runs/peers"), threads: int = 2, draws: int = 3) -> None:
    clips, python = [clip for corpus in corpora for clip in read_corpus(corpus)], install(out)
    store, reference = Store(out / "cache"), Recognizer(defense="off", threads=threads)
    runs: dict[str, list[list[Row]]] = {name: [] for name in CONTENDERS}
    with ExitStack() as stack:
        workers = {name: Worker(name, python, out, threads, stack) for name in CONTENDERS}
        for clip in clips:
            np.save(out / "clip.npy", samples := clip.read())
            words = reference.transcribe(samples).words
            for name, worker in workers.items():
                runs[name].append([])
                for draw in range(draws if name == "streamdef guard" else 1):
                    run = store.get(
                        (name, threads, draw, samples.tobytes()), partial(worker.read, out / "clip.npy")
                    )
                    heard = [word for _, word in run["commits"]]
                    same = Levenshtein.opcodes([word.text for word in words], heard).as_matching_blocks()
                    run["delays_s"] = [
                        run["commits"][m.b + n][0] - words[m.a + n].end for m in same for n in range(m.size)
                    ]
                    run |= {
                        "count": count_errors(clip.text or "", " ".join(heard)),
                        "audio_s": len(samples) / SAMPLE_RATE,
                    }
                    runs[name][-1].append(run)
    rows = [summarise(name, runs[name], workers[name].starts_s) for name in CONTENDERS]
    results = {"machine": describe_machine(), "utterances": len(clips), "rows": rows}
    save_results(out, results, {"wer-against-delay": wer_against_delay(rows)})
    print(json.dumps(results))


def summarise(name: str, by_clip: list[list[Row]], starts_s: list[float]) -> Row:
    counts = [(float(np.mean([run["count"][0] for run in draws])), draws[0]["count"][1]) for draws in by_clip]
    runs = [run for draws in by_clip for run in draws]
    return {
        "name": name,
        "wer": round(pooled(counts), 2),
        "wer_interval": [round(bound, 2) for bound in interval(counts)],
        "commit_delay_s": spread([delay_s for run in runs for delay_s in run["delays_s"]]),
        "real_time_factor": round(
            sum(run["busy_s"] for run in runs) / sum(run["audio_s"] for run in runs), 4
        ),
        "peak_memory_mb": max(run["memory_mb"] for run in runs),
        "start_s": round(median(starts_s), 2),
    }


if __name__ == "__main__":
    typer.run(main)
