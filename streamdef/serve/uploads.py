"""Receive a form with an audio file, and decode that file with no trust in it."""

import asyncio
import math
import threading
from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import ExitStack, asynccontextmanager, closing
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from aiohttp import BodyPartReader, web
from aiohttp.http import HttpProcessingError

from streamdef.audio import SAMPLE_RATE, Damage, Samples, to_samples
from streamdef.audio.files import duration_s, read_blocks
from streamdef.audio.sides import Side, find_sides
from streamdef.errors import StreamdefError
from streamdef.serve.options import Limits
from streamdef.serve.refusal import Refusal, timed_out, too_large
from streamdef.serve.worker import Job, Result

MOST_FIELDS, FIELDS_BYTES, CHUNK_BYTES = 6000, 2**18, 2**16
SLOWEST_BYTES_PER_S = 2**14
"""The slowest rate that an upload may keep. An upload holds one of a few places, so it may not trickle."""
DECODED_S, TURN_S = 10.0, 0.5


@dataclass
class Upload:
    path: Path
    limits: Limits
    fields: defaultdict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    """The form's values, by their fields' names without the brackets of a list's."""
    damage: list[Damage] = field(default_factory=list)
    duration_s: float = 0.0
    """The length of what has been decoded."""
    _decoders: ExitStack = field(default_factory=ExitStack)
    _decoding: threading.Lock = field(default_factory=threading.Lock)

    def close(self) -> None:
        """Let go of the file, which Windows cannot delete while it is open."""
        with self._decoding:
            self._decoders.close()

    def parts(self, job: Job, *, splits: bool) -> dict[int | None, Iterator[Samples]]:
        """The audio's blocks by channel: each speaker's if it `splits`, or else all of it under None."""
        self._check_length(job.aside(partial(self._alone, duration_s)) or 0.0)
        sides = job.aside(partial(self._alone, find_sides)) if splits else []
        return {side.channel: self._blocks(job, side) for side in sides} or {None: self._blocks(job, None)}

    def _alone(self, read: Callable[..., Result]) -> Result:
        with self._decoding:
            return read(self.path, is_untrusted=True)

    def _blocks(self, job: Job, side: Side | None) -> Iterator[Samples]:
        decoded, read_s = read_blocks(self.path, None, side, self.damage, is_untrusted=True), 0.0
        self._decoders.enter_context(closing(decoded))
        while len(samples := job.aside(partial(self._next, decoded, read_s))):
            read_s += len(samples) / SAMPLE_RATE
            self._check_length(read_s)
            self.duration_s = max(self.duration_s, read_s)
            for start in range(0, len(samples), to_samples(TURN_S)):
                yield samples[start : start + to_samples(TURN_S)]
                job.rest()

    def _next(self, decoded: Iterator[Samples], read_s: float) -> Samples:
        blocks, count = [np.zeros(0, np.float32)], 0
        try:
            with self._decoding:
                for block in decoded:
                    blocks.append(block)
                    if (count := count + len(block)) >= to_samples(DECODED_S):
                        break
        except StreamdefError as error:
            cause = str(error).replace(f"{self.path}: ", "")
            if not (count or read_s):
                cause = cause.replace(
                    "Invalid argument", "not an audio file of a kind that this server reads"
                )
                raise Refusal(f"file: {cause}", "invalid_audio", param="file") from None
            self.damage.append(Damage(read_s + count / SAMPLE_RATE, math.inf, cause))
        return np.concatenate(blocks)

    def _check_length(self, length_s: float) -> None:
        if length_s > self.limits.file_s:
            raise too_large(f"file: longer than the limit of {self.limits.file_s:g} s", "file")


@asynccontextmanager
async def received(request: web.Request, limits: Limits) -> AsyncIterator[Upload]:
    """Receive the form, with its file in a temporary folder that is deleted when the block is left.

    The file's own name is never used.
    """
    if request.content_type != "multipart/form-data":
        raise Refusal("send multipart/form-data, with the audio as `file`", param="file")
    _check_size((request.content_length or 0) - FIELDS_BYTES, limits)
    with TemporaryDirectory(prefix="streamdef-") as folder:
        upload = Upload(Path(folder, "upload"), limits)
        try:
            async with asyncio.timeout(limits.stall_s) as deadline:
                await _read_form(request, upload, deadline)
        except TimeoutError:
            raise timed_out("the upload has stalled") from None
        except (ValueError, AssertionError, RuntimeError, HttpProcessingError, web.RequestPayloadError):
            raise Refusal("the form is damaged") from None
        if not upload.path.exists():
            raise Refusal("file: the form has none", "missing_required_parameter", param="file")
        if not upload.path.stat().st_size:
            raise Refusal("file: it is empty", "invalid_audio", param="file")
        try:
            yield upload
        finally:
            await asyncio.to_thread(upload.close)


async def _read_form(request: web.Request, upload: Upload, deadline: asyncio.Timeout) -> None:
    limits, loop, fields_bytes = upload.limits, asyncio.get_running_loop(), 0

    async def chunks(part: BodyPartReader) -> AsyncIterator[bytes]:
        while chunk := await part.read_chunk(CHUNK_BYTES):
            earned = (deadline.when() or 0) + len(chunk) / SLOWEST_BYTES_PER_S
            deadline.reschedule(min(earned, loop.time() + limits.stall_s))
            yield chunk

    parts = 0
    async for part in await request.multipart():
        if not isinstance(part, BodyPartReader) or (parts := parts + 1) > MOST_FIELDS:
            raise ValueError
        if part.name == "file":
            if upload.path.exists():
                raise Refusal("file: send one in each request", param="file")
            with upload.path.open("wb") as file:
                async for chunk in chunks(part):
                    file.write(chunk)
                    _check_size(file.tell(), limits)
            continue
        if part.filename:
            raise Refusal(f"{part.name}: send the audio as `file`", param="file")
        value, fields_bytes = b"", _counted(fields_bytes + len(part.name or ""))
        async for chunk in chunks(part):
            value, fields_bytes = value + chunk, _counted(fields_bytes + len(chunk))
        upload.fields[(part.name or "").removesuffix("[]")].append(value.decode())


def _counted(fields_bytes: int) -> int:
    if fields_bytes > FIELDS_BYTES:
        raise too_large(f"the form's fields are past the limit of {FIELDS_BYTES >> 10} kB")
    return fields_bytes


def _check_size(size: int, limits: Limits) -> None:
    if size > limits.upload_bytes:
        raise too_large(f"file: larger than the limit of {limits.upload_bytes / 2**20:g} MB", "file")
