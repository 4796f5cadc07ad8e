"""Find cut files, by comparing a file's length with the sizes that its container states.

FFmpeg reads most cut files to their end without an error, and takes a placeholder for a real size.
"""

import re
from collections.abc import Callable, Iterator
from io import SEEK_END
from pathlib import Path
from struct import Struct
from typing import BinaryIO, NamedTuple

PLACEHOLDER_BYTES = 0x7E00_0000
"""The least chunk size that is taken for a placeholder.

A program that writes into a pipe cannot know a chunk's size, and states 0, -1, or at least this.
"""
SLACK_BYTES = 128
"""How far a chunk may overrun its file.

Some programs count the header, or a byte of padding, into a chunk's size.
"""
MAX_CHUNKS, MAX_ELEMENTS = 10_000, 2_000_000
"""The most chunks and Matroska elements that are read, to bound the work on a crafted file.

A live recorder writes so many elements in ten hours.
"""
OGG_PAGE_BYTES = 27 + 255 + 255 * 255
TS_PACKET_BYTES, TS_SYNC = 188, b"G"
TS_STRIDES = (188, 192, 204)
"""The bytes from one packet to the next: plain, with a time before it, or with a checksum after it."""
RIFF, IFF, CAF = Struct("<4sI"), Struct(">4sI"), Struct(">4sq")
"""The layouts of a chunk's header: its name and its size."""


class Chunk(NamedTuple):
    name: bytes
    start: int
    size: int

    @property
    def end(self) -> int:
        return self.start + self.size

    def overruns(self, file_size: int) -> bool:
        return 0 < self.size < PLACEHOLDER_BYTES and self.end > file_size + SLACK_BYTES


def is_cut(path: Path, container: str) -> bool | None:
    """Whether the file ends inside a part whose size it states. None if we do not read this container.

    `container` is FFmpeg's name for the format.
    """
    if not (check := CHECKS.get(container)):
        return None
    with path.open("rb") as file:
        return check(file, file.seek(0, SEEK_END))


def understates_its_audio(path: Path) -> bool:
    """Whether this is a WAV file whose samples go on past their stated size, where a chunk or tag is due."""
    with path.open("rb") as file:
        size = file.seek(0, SEEK_END)
        if not (data := _wav_data(file)):
            return False
        after = _read(file, data.end, 1 + RIFF.size).removeprefix(b"\0" * (data.size % 2))
    is_chunk = re.match(rb"(?s)[ -~]{4}.{4}", after) and data.end + RIFF.unpack_from(after)[1] < size
    return bool(after) and not is_chunk and not after.startswith((b"ID3", b"TAG", b"APETAGEX", b"LIST"))


def _read(file: BinaryIO, at: int, count: int) -> bytes:
    file.seek(max(0, at))
    return file.read(count)


def _chunks(file: BinaryIO, at: int, header: Struct, alignment: int) -> Iterator[Chunk]:
    size = file.seek(0, SEEK_END)
    for _ in range(MAX_CHUNKS):
        if at + header.size > size:
            return
        name, length = header.unpack(_read(file, at, header.size))
        if length < 0 or not name.strip(b"\0"):
            return
        yield Chunk(name, at + header.size, length)
        at += header.size + length + -length % alignment


def _wav_data(file: BinaryIO) -> Chunk | None:
    """The data chunk of a WAV file.

    None for the relatives of RIFF, whose sizes FFmpeg gives as a duration.
    """
    chunks = _chunks(file, 12, RIFF, 2) if _read(file, 0, 4) == b"RIFF" else ()
    return next((chunk for chunk in chunks if chunk.name == b"data"), None)


def _wav(file: BinaryIO, size: int) -> bool | None:
    data = _wav_data(file)
    return data.overruns(size) if data else None


def _chunked(first: int, header: Struct, alignment: int, name: bytes) -> Callable[[BinaryIO, int], bool]:
    return lambda file, size: any(
        chunk.name == name and chunk.overruns(size) for chunk in _chunks(file, first, header, alignment)
    )


def _matroska(file: BinaryIO, size: int) -> bool:
    """Whether a Matroska file is cut.

    This skips each element of known size, and enters the others, which are what a live recorder writes.
    """
    at = 0
    for _ in range(MAX_ELEMENTS):
        if at >= size:
            break
        head = _read(file, at, 12).ljust(12, b"\x80")
        name_bytes = 9 - head[0].bit_length()
        if name_bytes > 4 or not head[name_bytes]:  # no element
            return False
        size_bytes = 9 - head[name_bytes].bit_length()
        unknown = 2 ** (7 * size_bytes) - 1
        length = int.from_bytes(head[name_bytes : name_bytes + size_bytes]) & unknown
        at += name_bytes + size_bytes + (0 if length == unknown else length)
        if head.startswith(b"\x18\x53\x80\x67") and length != unknown:  # the segment, which holds all
            break
    return at > size


def _ogg(file: BinaryIO, size: int) -> bool:
    """Whether an Ogg file is cut.

    This looks only at the last page's length, since not every recorder marks the end of its stream.
    """
    _, capture, rest = _read(file, size - OGG_PAGE_BYTES, OGG_PAGE_BYTES).rpartition(b"OggS\0")
    page = capture + rest
    if len(page) < 27:
        return True
    lengths = page[27 : 27 + page[26]]
    return bool(capture) and len(page) < 27 + page[26] + sum(lengths)


def _transport_stream(file: BinaryIO, size: int) -> bool:
    """Whether an MPEG transport stream is cut.

    A whole one ends with a packet, so its last few packets begin at even steps from the end.
    """
    return not any(
        all(_read(file, size - last - n * stride, 1) == TS_SYNC for n in range(3))
        for stride in TS_STRIDES
        for last in (TS_PACKET_BYTES, stride)
    )


CHECKS: dict[str, Callable[[BinaryIO, int], bool | None]] = {
    "aiff": _chunked(12, IFF, 2, b"SSND"),
    "avi": _chunked(0, RIFF, 2, b"RIFF"),
    "caf": _chunked(8, CAF, 1, b"data"),
    "matroska,webm": _matroska,
    "mpegts": _transport_stream,
    "ogg": _ogg,
    "wav": _wav,
}
