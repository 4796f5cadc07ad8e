"""Decode audio files block by block, and write them."""

import io
import logging
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

import av
import numpy as np
import soundfile

from streamdef.audio import SAMPLE_RATE, Samples
from streamdef.audio.convert import Converter
from streamdef.errors import StreamdefError

FULL_SCALE = 32_768
MISSING_S = 0.5
"""Headers round, and some count an encoder's padding."""

log = logging.getLogger(__name__)


def read_blocks(path: Path) -> Iterator[Samples]:
    try:
        if path.is_file() and path.stat().st_size == 0:
            return
        with _open(path) as container:
            if not container.streams.audio:
                raise StreamdefError("there is no audio in it")
            # Files that were joined end to end can change their form on the way.
            for (rate_hz, channels, _), frames in groupby(_frames(path, container), _form):
                convert, to_floats = Converter(rate_hz), av.AudioResampler("flt")
                for frame in frames:
                    for packed in to_floats.resample(frame):
                        yield convert(packed.to_ndarray().reshape(-1, channels))
                yield convert.flush()
    except (av.InvalidDataError, av.EOFError) as error:
        raise StreamdefError(f"{path}: not an audio file, or a damaged one") from error
    except (av.FFmpegError, OSError) as error:
        raise StreamdefError(f"{path}: {error.strerror}") from error
    except StreamdefError as error:
        raise StreamdefError(f"{path}: {error}") from error


def read_audio(path: Path, limit_s: float = np.inf) -> Samples:
    blocks, count = [np.zeros(0, np.float32)], 0
    for block in read_blocks(path):
        blocks.append(block)
        count += len(block)
        if count > limit_s * SAMPLE_RATE:
            raise StreamdefError(f"{path}: longer than the limit of {limit_s:g} s")
    return np.concatenate(blocks)


def duration_s(path: Path) -> float | None:
    """What the header claims, for progress bars only."""
    if not path.is_file():  # a pipe can be read only once
        return None
    try:
        with _open(path) as container:
            return container.duration / av.time_base if container.duration else None
    except av.FFmpegError:
        return None


def to_pcm16(samples: Samples) -> np.ndarray:
    return np.clip(np.round(samples * FULL_SCALE), -FULL_SCALE, FULL_SCALE - 1).astype(np.int16)


def wav_bytes(samples: Samples) -> bytes:
    file = io.BytesIO()
    soundfile.write(file, to_pcm16(samples), SAMPLE_RATE, "PCM_16", format="WAV")
    return file.getvalue()


class Recording:
    """A 16-bit WAV or FLAC file that grows as audio arrives."""

    def __init__(self, path: Path) -> None:
        if path.suffix.lower() not in (".wav", ".flac"):
            raise StreamdefError(f"{path}: a recording's name must end in .wav or .flac")
        self._path = path
        path.touch()  # names the cause of a fault, which libsndfile does not
        try:
            self._file = soundfile.SoundFile(path, "w", SAMPLE_RATE, 1, "PCM_16")
        except soundfile.SoundFileError as error:
            raise StreamdefError(f"{path}: cannot write to it; is the disk full?") from error

    def write(self, samples: Samples) -> None:
        try:
            self._file.write(to_pcm16(samples))
        except (soundfile.SoundFileError, AssertionError) as error:  # soundfile asserts on a short write
            raise StreamdefError(f"{self._path}: cannot write to it; is the disk full?") from error

    def close(self) -> None:
        self._file.close()


def _open(path: Path) -> av.container.InputContainer:
    # Local files only: neither a name nor a playlist can make FFmpeg open a connection.
    return av.open(f"file:{path}", options={"protocol_whitelist": "file"}, metadata_errors="ignore")


def _frames(path: Path, container: av.container.InputContainer) -> Iterator[av.AudioFrame]:
    stream, read_s, is_cut = container.streams.audio[0], 0.0, False
    for packet in container.demux(stream):
        is_cut |= packet.is_corrupt
        for frame in stream.decode(packet):
            read_s += frame.samples / frame.sample_rate
            yield frame
    if is_cut or read_s + MISSING_S < (stream.duration or 0) * (stream.time_base or 0):
        log.warning("%s: it ends after %.1f s, sooner than its header says. Was it cut off?", path, read_s)


def _form(frame: av.AudioFrame) -> tuple[int, int, str]:
    return frame.sample_rate, frame.layout.nb_channels, frame.format.name
