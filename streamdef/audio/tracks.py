"""One audio track of a file, decoded past any damage and kept on the file's own clock."""

import logging
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import av

from streamdef.errors import StreamdefError

GAP_S = 0.1
"""Timestamps jitter. As in FFmpeg's resampler, only a larger jump ahead is a gap."""
RESTART_S = 1.0
"""A jump this far back begins another recording, in files that were joined."""
MAX_GAP_S = 3600.0
MISSING_S = 0.5
"""Headers round, and some count an encoder's padding."""
COUNTED_FORMATS = ("mp3", "aac")
"""These store no timestamps, so the length of a damaged stretch is known only from its bytes."""
UNKNOWN_WAV_BYTES = 0x7FFF_0000
"""A program that writes a WAV file into a pipe cannot know its size, and claims 0, or at least this."""
SELF_CONTAINED_FORMATS = (
    *("aac", "ac3", "aiff", "amr", "asf", "au", "avi", "caf", "flac", "matroska"),
    *("mov", "mp3", "mpeg", "mpegts", "ogg", "w64", "wav"),
)
"""FFmpeg's readers that open no other file, as those of playlists and scripts do."""

Packets = list[Any]
"""Of av.Packet, which only some versions of PyAV make generic."""

log = logging.getLogger(__name__)


def open_container(path: Path, *, is_untrusted: bool = False) -> av.container.InputContainer:
    # Up to version 18, PyAV fails on tags that are not UTF-8 unless told not to. Then the argument went.
    tags: dict[str, Any] = {"metadata_errors": "ignore"} if int(av.__version__.split(".")[0]) < 19 else {}
    # Local files only: neither a name nor a playlist can make FFmpeg open a connection.
    options = {"protocol_whitelist": "file"}
    if is_untrusted:
        options["format_whitelist"] = ",".join(SELF_CONTAINED_FORMATS)
    return av.open(f"file:{path}", options=options, **tags)


class Track:
    def __init__(
        self, path: Path, container: av.container.InputContainer, number: int | None, damage: list[str]
    ) -> None:
        """`number` counts the audio tracks from 1. Without it, the track is the one that FFmpeg plays.

        `damage` gets the warning, if some of the audio cannot be read.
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
        """From a timestamp to the time in our audio."""
        self._end_s = 0.0
        self._first_byte: int | None = None
        self._damage = damage

    def frames(self) -> Iterator[tuple[float, av.AudioFrame]]:
        """Each frame, after the seconds of silence that must come before it."""
        skipped: Packets = []
        is_last_whole = True
        for packet in self._container.demux(self._stream):
            if self._first_byte is None:
                self._first_byte = packet.pos
            if packet.size:
                is_last_whole = not packet.is_corrupt
            try:
                frames = self._stream.decode(packet)
            except av.FFmpegError:
                skipped.append(packet)
                continue
            for frame in frames:
                if skipped:
                    self._pass_over(skipped)
                    skipped = []
                gap_s = self._gap_before(frame)
                self._end_s += gap_s + frame.samples / frame.sample_rate
                yield gap_s, frame
        if skipped and not self._end_s:
            raise StreamdefError("not an audio file, or a damaged one")
        if self._ends_early() or not (is_last_whole or self._was_streamed()):
            self._warn("it ends after %.1f s, sooner than its header says. Was it cut off?")
        elif skipped and not _is_filler(skipped):
            self._warn("damaged from %.1f s to its end, which is left out.")

    def _pass_over(self, packets: Packets) -> None:
        if _is_tag(packets):
            return
        self._warn("damaged at %.1f s. What cannot be decoded is read as silence.")
        if self._container.format.name in COUNTED_FORMATS and self._bytes_per_s:
            counted_s = float(sum((packet.duration or 0) * packet.time_base for packet in packets))
            self._shift_s += max(0.0, sum(packet.size for packet in packets) / self._bytes_per_s - counted_s)

    def _gap_before(self, frame: av.AudioFrame) -> float:
        if frame.time is None:
            return 0.0
        gap_s = frame.time + self._shift_s - self._end_s
        if gap_s > MAX_GAP_S:
            self._warn("its clock jumps by over an hour at %.1f s. Later times leave the jump out.")
        if not -RESTART_S < gap_s <= MAX_GAP_S:
            self._shift_s -= gap_s
            return 0.0
        return gap_s if gap_s > GAP_S else 0.0

    def _ends_early(self) -> bool:
        claimed_s = float((self._stream.duration or 0) * (self._stream.time_base or 0))
        if self._path.is_file() and self._container.format.name in COUNTED_FORMATS:
            audio_bytes = self._path.stat().st_size - (self._first_byte or 0)
            if abs(claimed_s * self._bytes_per_s - audio_bytes) < 0.01 * audio_bytes:
                return False  # no header gave that length: FFmpeg guessed it from the size
        return self._end_s + MISSING_S < claimed_s and not self._was_streamed()

    def _was_streamed(self) -> bool:
        """Whether the header was written before the length was known."""
        if not self._path.is_file():
            return True
        if self._container.format.name != "wav":
            return False
        with self._path.open("rb") as file:
            return not 0 < int.from_bytes(file.read(8)[4:], "little") < UNKNOWN_WAV_BYTES

    def _warn(self, message: str) -> None:
        """One line for a file is enough. `message` has a place for the time."""
        if not self._damage:
            self._damage.append(f"{self._path}: {message % self._end_s}")
            log.warning("%s", self._damage[0])


def _is_tag(packets: Packets) -> bool:
    """Where mp3 files were joined, their tags lie between the frames."""
    return bytes(packets[0]).startswith((b"ID3", b"TAG", b"APETAGEX"))


def _is_filler(packets: Packets) -> bool:
    return _is_tag(packets) or not any(bytes(packet).strip(b"\0") for packet in packets)
