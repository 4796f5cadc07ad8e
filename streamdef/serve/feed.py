"""A client's live audio and options, in the order in which they came, as a source for its job."""

import math
import re
import time
from collections import deque
from collections.abc import Callable, Generator
from dataclasses import dataclass
from typing import Any

import numpy as np

from streamdef.audio import Damage, Samples
from streamdef.audio.convert import MAX_CHANNELS, Converter
from streamdef.audio.sources import POLL_S, Pipe, Source
from streamdef.errors import StreamdefError
from streamdef.serve.refusal import Refusal
from streamdef.serve.worker import Job

PIECE_S = 0.1
"""About how much audio is read in one turn."""
LEAST_PIECE_BYTES, LEAST_PIECE_S = 512, 0.005
"""What a frame counts as, however short it is."""
OPTIONS_S, OPTIONS_BYTES = 1.0, 2**20
"""What a change of options counts as, so that a flood of them is no more urgent than a file."""
LEAD_S = 0.5
"""How far ahead of the clock a sender may be, and still be live."""
FILE_START = re.compile(
    rb"\x1aE\xdf\xa3|OggS|fLaC|(?:RIFF|RF64)....WAVE|FORM....AIF|caff|....ftyp|#!AMR|ID3[\x02-\x04]\x00"
    rb"|(\xff[\xe2\xe3\xf1-\xf3\xf9-\xfb])(?:.{,40}(?:Xing|Info)|(?:.{22,1440}?\1){4})",
    re.DOTALL,
)
"""How audio files begin. As PCM they are noise, and their sender would never learn why.

Bare MP3 and AAC begin with two bytes that could be a sample, so those must come again, frame after frame.
"""
SNIFFED_BYTES = 6000
ROOM_POLL_S = 0.32
"""How often a stream that sends only a quiet room is read, in one piece. No first word is final sooner."""
QUIET_POLL_S = 1.0
"""How often a stream that has stopped sending is polled.

Once its last utterance is over, only a challenge can end by itself.
"""


@dataclass(frozen=True)
class _Piece:
    content: bytes | dict[str, Any] | Refusal | None
    """Audio, a change of options, or the stream's end: a refusal, or None."""
    due: float
    """When it came, or would have come at the pace of speech."""
    size: int = 0


class Feed(Source):
    """The queue between a WebSocket and its job.

    `put` and `end` are for the network's thread, and `blocks` is for the job.
    """

    name = "websocket"
    job: Job
    is_hearing = False
    on_options: Callable[[dict[str, Any]], None] | None = None
    on_block: Callable[[], None] | None = None
    """Called once each block has been read."""

    def __init__(self, rate_hz: int, channels: int, *, is_repeatable: bool) -> None:
        """Larger chunks change the draws, so a stream that `is_repeatable` never says that it is behind."""
        super().__init__()
        if not 1 <= channels <= MAX_CHANNELS:
            raise Refusal(f"{channels} channels is outside the limits of 1 to {MAX_CHANNELS}")
        try:
            self._convert = Converter(rate_hz, "a stream")
        except StreamdefError as error:
            raise Refusal(str(error)) from None
        self._channels, self._bytes_per_s, self._is_repeatable = (
            channels,
            2 * channels * rate_hz,
            is_repeatable,
        )
        self._pieces: deque[_Piece] = deque()
        self._paced, self._played_out = -math.inf, time.monotonic()
        self._due, self._idle_s, self._is_first = math.inf, 0.0, True
        self._is_cut, self._audio_s = False, 0.0
        self._put_bytes = self._taken_bytes = 0  # each is written by one thread

    @property
    def waiting_bytes(self) -> int:
        return self._put_bytes - self._taken_bytes

    @property
    def late_s(self) -> float:
        """For how long the audio that is being read has waited."""
        return max(0.0, time.monotonic() - self._due)

    @property
    def backlog_s(self) -> float:
        return 0.0 if self._is_repeatable else self.late_s

    @property
    def idle_s(self) -> float:
        return self._idle_s

    def put(self, content: bytes | dict[str, Any]) -> None:
        if not isinstance(content, bytes):
            self._add(content, OPTIONS_S, OPTIONS_BYTES)
            return
        if self._is_first and FILE_START.match(content[:SNIFFED_BYTES]):
            raise Refusal("this is an audio file, and the socket takes raw 16-bit PCM", "invalid_audio")
        self._is_first &= not content
        size = round(PIECE_S * self._bytes_per_s)
        for start in range(0, len(content), size):
            piece = content[start : start + size]
            piece_s = len(piece) / self._bytes_per_s
            self._add(piece, max(piece_s, LEAST_PIECE_S), max(len(piece), LEAST_PIECE_BYTES))
            now = time.monotonic()
            self._played_out = min(max(self._played_out, now) + piece_s, now + Pipe.BURST_S)

    def end(self, fault: Refusal | None = None, *, is_cut: bool = False) -> None:
        """End the stream.

        The words so far are finished, and then any `fault` is raised. If it `is_cut`, more was to come.
        """
        self._is_cut = is_cut
        self._add(fault, 0.0, 0)

    def blocks(self) -> Generator[Samples, None, None]:
        nothing, pending = np.zeros(0, np.float32), b""
        yield nothing
        while True:
            assert self.on_options and self.on_block
            self.on_block()
            if not self._pieces:
                self._due = math.inf
                poll_s = POLL_S if self.is_hearing or self._idle_s else ROOM_POLL_S
                self.job.rest(poll_s if self._idle_s < 2 * Pipe.BURST_S else QUIET_POLL_S)
            if not self._pieces:
                self._idle_s = max(0.0, time.monotonic() - self._played_out)
                yield self._convert.flush() if self._idle_s > Pipe.BREAK_S else nothing
                continue
            content = self._take()
            if isinstance(content, bytes):
                pending += content + self._more_audio()
                whole = len(pending) - len(pending) % (2 * self._channels)
                yield self._convert(np.frombuffer(pending[:whole], "<i2").reshape(-1, self._channels))
                pending, self._audio_s = pending[whole:], self._audio_s + whole / self._bytes_per_s
            elif isinstance(content, dict):
                self.on_options(content)
            else:
                yield self._convert.flush()
                self.on_block()
                if self._is_cut:
                    self.damage.append(Damage(self._audio_s, math.inf, "the server is shutting down"))
                if content:
                    raise content
                return
            if self._pieces:
                self.job.live_from = self._pieces[0].due - LEAD_S
                self.job.rest()

    def _add(self, content: bytes | dict[str, Any] | Refusal | None, length_s: float, size: int) -> None:
        now = time.monotonic()
        self._paced = max(self._paced, now - Pipe.BURST_S) + length_s
        self._put_bytes += size
        self._pieces.append(_Piece(content, max(now, self._paced), size))

    def _more_audio(self) -> bytes:
        """Take the next few queued pieces of audio.

        Short frames are read together, since a turn costs more than they do.
        """
        audio = b""
        while (
            self._pieces
            and len(audio) < (PIECE_S if self.is_hearing else 2 * ROOM_POLL_S) * self._bytes_per_s
        ):
            if not isinstance(content := self._pieces[0].content, bytes):
                break
            audio += content
            self._take()
        return audio

    def _take(self) -> bytes | dict[str, Any] | Refusal | None:
        piece = self._pieces.popleft()
        self._taken_bytes += piece.size
        self._due, self._idle_s, self.job.live_from = piece.due, 0.0, piece.due - LEAD_S
        return piece.content
