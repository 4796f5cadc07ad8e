"""One audio track of a file, decoded past any damage and kept on the file's own clock."""

import logging
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import av

from streamdef.audio import Damage, add_damage, framing
from streamdef.errors import StreamdefError

GAP_S = 0.1
"""The largest jump ahead in the timestamps that is jitter and no gap, as in FFmpeg's resampler."""
RESTART_S = 1.0
"""A jump this far back begins another recording, in files that were joined."""
MAX_GAP_S = 3600.0
MISSING_S = 0.5
"""How much shorter than its header's length a whole file may be.

Headers round, and some count an encoder's padding.
"""
COUNTED_FORMATS = ("mp3", "aac")
"""The formats that store no timestamps, so a damaged stretch's length is known only from its bytes."""
SIZE_FIELDS = {"ac3": slice(4, 5), "eac3": slice(2, 4), "mp2": slice(1, 3), "mp3": slice(1, 3)}
"""The bytes of a frame's header that fix its size. These codecs decode a cut frame without an error."""
SELF_CONTAINED_FORMATS = (
    *("aac", "ac3", "aiff", "amr", "asf", "au", "avi", "caf", "flac", "matroska"),
    *("mov", "mp3", "mpeg", "mpegts", "ogg", "w64", "wav"),
)
"""FFmpeg's readers that open no other file, as those of playlists and scripts do."""

Packets = list[Any]
"""A list of av.Packet, which only some versions of PyAV make generic."""

log = logging.getLogger(__name__)


def open_container(path: Path, *, is_untrusted: bool = False) -> av.container.InputContainer:
    # Up to version 18, PyAV fails on tags that are not UTF-8 unless told not to. Then the argument went.
    tags: dict[str, Any] = {"metadata_errors": "ignore"} if int(av.__version__.split(".")[0]) < 19 else {}
    # Local files only: neither a name nor a playlist can make FFmpeg open a connection.
    options = {"protocol_whitelist": "file"}
    if is_untrusted:
        options["format_whitelist"] = ",".join(SELF_CONTAINED_FORMATS)
    if path.is_file() and framing.understates_its_audio(path):
        options["ignore_length"] = "1"
    return av.open(f"file:{path}", options=options, **tags)


class Track:
    def __init__(
        self, path: Path, container: av.container.InputContainer, number: int | None, damage: list[Damage]
    ) -> None:
        """`number` counts the audio tracks from 1. Without it, the track is the one that FFmpeg plays.

        `damage` gets each stretch that cannot be read.
        """
        tracks = container.streams.audio
        if not tracks:
            raise StreamdefError("there is no audio in it")
        if number is not None and not 1 <= number <= len(tracks):
            raise StreamdefError(f"there is no audio track {number}: it has {len(tracks)}, counted from 1")
        stream = container.streams.best("audio") if number is None else tracks[number - 1]
        self._stream = stream if isinstance(stream, av.AudioStream) else tracks[0]
        if self._stream.codec_context is None:
            raise StreamdefError("its audio is in a form that FFmpeg cannot decode")
        self._path, self._container = path, container
        self._bytes_per_s = (self._stream.bit_rate or 0) / 8
        self._shift_s = -(container.start_time or 0) / av.time_base
        """The offset from a timestamp to the time in our audio."""
        self._end_s = 0.0
        self._first_byte: int | None = None
        self._damage = damage
        self._size_field = SIZE_FIELDS.get(self._stream.codec_context.name.removesuffix("float"))
        self._frame_sizes: dict[bytes, int] = {}

    def frames(self) -> Iterator[tuple[float, av.AudioFrame]]:
        """Each decoded frame, as a pair: the seconds of silence that must come before it, and the frame."""
        skipped: Packets = []
        is_last_corrupt = is_last_short = False
        for packet in self._container.demux(self._stream):
            if self._first_byte is None:
                self._first_byte = packet.pos
            if packet.size:
                is_last_corrupt, is_last_short = packet.is_corrupt, self._is_short(packet)
            try:
                frames = self._stream.decode(packet)
            except av.FFmpegError:
                skipped.append(packet)
                continue
            for frame in frames:
                gap_s = self._pass_over(skipped, frame) if skipped else self._gap_before(frame)
                skipped = []
                self._end_s += gap_s + frame.samples / frame.sample_rate
                yield gap_s, frame
        if skipped and not self._end_s:
            raise StreamdefError("not an audio file, or a damaged one")
        if is_last_short or self._is_cut(is_last_corrupt):
            self._note(math.inf, "it ends after %.1f s, sooner than its header says. Was it cut off?")
        elif skipped and not _is_filler(skipped):
            self._note(math.inf, "damaged from %.1f s to its end, which is left out.")

    def _pass_over(self, packets: Packets, frame: av.AudioFrame) -> float:
        """The gap before `frame`, which follows `packets` that could not be decoded."""
        if _is_tag(packets):
            return self._gap_before(frame)
        if self._container.format.name in COUNTED_FORMATS and self._bytes_per_s:
            counted_s = float(sum((packet.duration or 0) * packet.time_base for packet in packets))
            self._shift_s += max(0.0, sum(packet.size for packet in packets) / self._bytes_per_s - counted_s)
        gap_s = self._gap_before(frame)
        self._note(gap_s, "damaged at %.1f s. What cannot be decoded is read as silence.")
        return gap_s

    def _gap_before(self, frame: av.AudioFrame) -> float:
        if frame.time is None:
            return 0.0
        gap_s = frame.time + self._shift_s - self._end_s
        if gap_s > MAX_GAP_S:
            self._note(0.0, "its clock jumps by over an hour at %.1f s. Later times leave the jump out.")
        if not -RESTART_S < gap_s <= MAX_GAP_S:
            self._shift_s -= gap_s
            return 0.0
        return gap_s if gap_s > GAP_S else 0.0

    def _is_short(self, packet: Any) -> bool:
        """Whether the packet is smaller than every earlier one whose header states the same size."""
        if not self._size_field:
            return False
        field = bytes(packet)[self._size_field]
        smallest = self._frame_sizes.get(field, packet.size)
        self._frame_sizes[field] = min(smallest, packet.size)
        return packet.size < smallest

    def _is_cut(self, is_last_corrupt: bool) -> bool:
        if not self._path.is_file():  # a pipe's header was written before the length was known
            return False
        is_cut = framing.is_cut(self._path, self._container.format.name)
        return (is_last_corrupt or self._ends_early()) if is_cut is None else is_cut

    def _ends_early(self) -> bool:
        claimed_s = float((self._stream.duration or 0) * (self._stream.time_base or 0))
        if not claimed_s and not self._container.streams.video:
            claimed_s = (self._container.duration or 0) / av.time_base
        if self._container.format.name in COUNTED_FORMATS:
            audio_bytes = self._path.stat().st_size - (self._first_byte or 0)
            if abs(claimed_s * self._bytes_per_s - audio_bytes) < 0.01 * audio_bytes:
                return False  # no header gave that length: FFmpeg guessed it from the size
        return self._end_s + MISSING_S < claimed_s

    def _note(self, length_s: float, message: str) -> None:
        """Record damage that begins here, and log a file's first. `message` has a place for the time."""
        found = Damage(self._end_s, self._end_s + length_s, f"{self._path}: {message % self._end_s}")
        if not self._damage:
            log.warning("%s", found.message)
        add_damage(self._damage, found)


def _is_tag(packets: Packets) -> bool:
    """Whether undecodable packets are a tag.

    Where mp3 files were joined, their tags lie between the frames.
    """
    return bytes(packets[0]).startswith((b"ID3", b"TAG", b"APETAGEX"))


def _is_filler(packets: Packets) -> bool:
    return _is_tag(packets) or not any(bytes(packet).strip(b"\0") for packet in packets)
