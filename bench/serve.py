"""Load a server that this program starts on loopback. The clients share its machine."""

import asyncio
import json
import random
import re
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import AsyncExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any

import httpx
import numpy as np
import psutil
import typer
from websockets.asyncio.client import ClientConnection, connect
from websockets.exceptions import InvalidStatus

from streamdef.audio.saving import to_pcm16
from streamdef.lab.evaluation.benign import describe_machine
from streamdef.lab.evaluation.corpus import read_corpus

BYTES_PER_S, FRAME_BYTES = 32_000, 1280
KILLED_SHARE, SOAK_CLIPS = 0.3, 12
MOST_CLIENTS, MOST_S = 200, 3600

Events = list[dict[str, Any]]


@dataclass(frozen=True)
class Server:
    process: psutil.Process
    address: str
    capacity: int

    def socket(self) -> connect:
        return connect(f"ws://{self.address}/v1/stream?rate=16000", proxy=None, max_queue=None)

    def metric(self, name: str) -> float:
        lines = httpx.get(f"http://{self.address}/metrics", trust_env=False).text.splitlines()
        return sum(float(line.split()[-1]) for line in lines if line.startswith(f"streamdef_{name}"))

    @property
    def memory_mb(self) -> int:
        return round(self.process.memory_info().rss / 1e6)


@contextmanager
def started(*flags: str) -> Iterator[Server]:
    command = [sys.executable, "-m", "streamdef", "serve", "--port", "0", *flags]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert process.stderr
            ready = next(
                filter(None, (re.search(r"http://([\d.:]+).* (\d+) live", line) for line in process.stderr))
            )
            yield Server(psutil.Process(process.pid), ready[1], int(ready[2]))
        finally:
            process.terminate()
            print(process.communicate()[1], end="", file=sys.stderr)


async def play(socket: ClientConnection, audio: bytes, *, is_paced: bool = True) -> Events:
    """Each event gains `at_s`: when it came, on the audio's clock."""
    began = time.monotonic()

    async def send() -> None:
        for start in range(0, len(audio), FRAME_BYTES):
            await asyncio.sleep(is_paced * (began + (start + FRAME_BYTES) / BYTES_PER_S - time.monotonic()))
            await socket.send(audio[start : start + FRAME_BYTES])
        await socket.send('{"type": "end"}')

    async with asyncio.TaskGroup() as group:
        group.create_task(send())
        return [json.loads(text) | {"at_s": time.monotonic() - began} async for text in socket]


def clips_of(corpora: list[Path]) -> list[bytes]:
    return [to_pcm16(clip.read()).tobytes() for corpus in corpora for clip in read_corpus(corpus)]


async def at_once(
    server: Server, clips: list[bytes], count: int, seconds: float, apart_s: float = 1.0
) -> dict[str, Any]:
    """Each stream plays the clips back to back, from another one on. They begin within `apart_s`."""
    memory = [server.memory_mb]
    names = ("busy_seconds_total", "batch_streams_sum", "batch_streams_count")
    before = [server.metric(name) for name in names]

    async def one(n: int) -> Events:
        first = n * len(clips) // count
        async with server.socket() as socket:
            await asyncio.sleep(apart_s * n / count)
            return await play(socket, b"".join(clips[first:] + clips[:first])[: round(seconds * BYTES_PER_S)])

    streams = asyncio.gather(*map(one, range(count)))
    while not (await asyncio.wait([streams], timeout=0.5))[0]:
        memory.append(server.memory_mb)
    events = [event for stream in streams.result() for event in stream]
    busy_s, stepped, steps = (server.metric(name) - old for name, old in zip(names, before, strict=True))
    commits = [e["at_s"] - word["end"] for e in events if e["type"] == "commit" for word in e["words"]]
    verdicts = [e["at_s"] - e["end"] for e in events if e["type"] == "utterance"]
    return {
        "streams": count,
        "capacity": server.capacity,
        "words": len(commits),
        "utterances": len(verdicts),
        "commit_s": [round(float(x), 2) for x in np.percentile(commits, [50, 95])],
        "verdict_s": [round(float(x), 2) for x in np.percentile(verdicts, [50, 95])],
        "real_time_factor": round(busy_s / count / seconds, 3),
        "streams_in_a_step": round(stepped / steps, 2),
        "peak_memory_mb": max(memory),
    }


def streams(
    corpora: list[Path],
    count: list[int] = [1, 2, 4, 6],  # noqa: B006
    seconds: float = 60,
    config: Path | None = None,
) -> None:
    """Delays, compute and memory for each number of live streams."""
    clips, flags = clips_of(corpora), ["--config", str(config)] if config else []
    with started("--written", "--max-streams", str(max(count)), *flags) as server:
        rows = [
            asyncio.run(at_once(server, clips, min(n, MOST_CLIENTS), min(seconds, MOST_S))) for n in count
        ]
    print(json.dumps({"machine": describe_machine(), "seconds": seconds, "rows": rows}))


def commands(corpus: Path, sentences: Path, count: int = 25, seconds: float = 60) -> None:
    """Streams that each say an order, and are then a quiet room for nine times as long."""
    rng, count = np.random.default_rng(0), min(count, MOST_CLIENTS)
    orders = [clip.read() for clip in read_corpus(corpus)]
    rooms = [rng.normal(0, np.percentile(np.abs(order), 5) + 3e-5, 9 * len(order)) for order in orders]
    clips = [
        to_pcm16(np.concatenate(pair).astype(np.float32)).tobytes()
        for pair in zip(orders, rooms, strict=True)
    ]
    apart_s = float(np.mean([len(clip) for clip in clips])) / BYTES_PER_S
    with started("--commands", str(sentences)) as server:
        row = asyncio.run(at_once(server, clips, count, min(seconds, MOST_S), apart_s))
    print(json.dumps({"machine": describe_machine(), "seconds": seconds, **row}))


def idle(count: int = 50, seconds: float = 20) -> None:
    """The share of a core for connections that send nothing, and for those that send a quiet room."""
    count, seconds = min(count, MOST_CLIENTS), min(seconds, 200)
    room = to_pcm16(
        np.random.default_rng(0).normal(0, 1e-3, round(seconds * 16_000)).astype(np.float32)
    ).tobytes()

    async def measure(server: Server) -> dict[str, float]:
        async with AsyncExitStack() as stack:
            sockets = [await stack.enter_async_context(server.socket()) for _ in range(count)]
            server.process.cpu_percent()
            await asyncio.sleep(seconds)
            silent = server.process.cpu_percent()
            await asyncio.gather(*(play(socket, room) for socket in sockets))
            return {"sending_nothing": silent, "sending_a_quiet_room": server.process.cpu_percent()}

    with started("--max-streams", "1") as server:
        print(json.dumps({"connections": count, "percent_of_a_core": asyncio.run(measure(server))}))


def soak(corpora: list[Path], minutes: float = 20) -> None:
    """Twice as many clients as it admits. With a seed, each clip must give the words that it gave alone."""
    clips, counts, memory = clips_of(corpora)[:SOAK_CLIPS], Counter[str](), list[int]()

    async def words(
        server: Server, audio: bytes, *, is_paced: bool, killed_after_s: float | None = None
    ) -> list[str]:
        async with server.socket() as socket:
            try:
                async with asyncio.timeout(killed_after_s):
                    events = await play(socket, audio, is_paced=is_paced)
            except TimeoutError:
                socket.transport.abort()
                raise
        return [word["text"] for event in events if event["type"] == "utterance" for word in event["words"]]

    async def client(server: Server, alone: list[list[str]], rng: random.Random, end: float) -> None:
        await asyncio.sleep(rng.uniform(0, 5))
        while time.monotonic() < end:
            n = rng.randrange(len(clips))
            killed_after_s = (
                rng.uniform(0, len(clips[n]) / BYTES_PER_S) if rng.random() < KILLED_SHARE else None
            )
            try:
                heard = await words(server, clips[n], is_paced=True, killed_after_s=killed_after_s)
            except InvalidStatus as error:
                counts[f"refused with {error.response.status_code}"] += 1
                await asyncio.sleep(rng.uniform(0, 2))
            except TimeoutError:
                counts["killed"] += 1
            else:
                counts.update(
                    {"finished": 1, "words": len(heard), "with other words": int(heard != alone[n])}
                )

    async def run(server: Server) -> None:
        alone = [await words(server, audio, is_paced=False) for audio in clips]
        end, count = time.monotonic() + min(60 * minutes, MOST_S), min(2 * server.capacity, MOST_CLIENTS)
        clients = asyncio.gather(*(client(server, alone, random.Random(n), end) for n in range(count)))
        while not (await asyncio.wait([clients], timeout=1))[0]:
            memory.append(server.memory_mb)
        clients.result()

    with started("--seed", "0") as server:
        asyncio.run(run(server))
        fifths = [round(median(part)) for part in np.array_split(memory, 5)]
        row = {"capacity": server.capacity, "minutes": minutes, **counts, "memory_mb_by_fifths": fifths}
        print(json.dumps(row | {"left_open": server.metric("open_streams")}))


if __name__ == "__main__":
    app = typer.Typer()
    for command in (streams, commands, idle, soak):
        app.command()(command)
    app()
