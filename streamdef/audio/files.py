"""Decode audio files block by block."""

from collections import deque
from collections.abc import Generator, Iterable, Iterator
from contextlib import suppress
from itertools import chain, groupby, islice
from pathlib import Path

import av
import numpy as np

from streamdef.audio import SAMPLE_RATE, Damage, Samples, to_samples
from streamdef.audio.convert import Chosen, Converter
from streamdef.audio.sides import find_sides
from streamdef.audio.tracks import Track, open_container
from streamdef.errors import StreamdefError


def read_blocks(
    path: Path,
    track: int | None = None,
    channel: Chosen = None,
    damage: list[Damage] | None = None,
    *,
    is_untrusted: bool = False,
) -> Generator[Samples, None, None]:
    """Decode a file into blocks of 16 kHz mono.

    `track` and `channel` count from 1. Without them, the default track's channels are mixed. `damage` gets
    each missing stretch before the audio that follows it is given. Only the first is logged.
    """
    damage = [] if damage is None else damage
    try:
        if path.is_file() and path.stat().st_size == 0:
            raise StreamdefError("the file is empty")
        with open_container(path, is_untrusted=is_untrusted) as container:
            # Files that were joined end to end can change their form on the way.
            forms = groupby(Track(path, container, track, damage).frames(), lambda timed: _form(timed[1]))
            for (rate_hz, channels, layout, _), frames in forms:
                convert = Converter(rate_hz, str(path), channel, _downmix_weights(layout, channels))
                to_floats = av.AudioResampler("flt")
                for gap_s, frame in frames:
                    for start_s in np.arange(0, gap_s):
                        yield convert(np.zeros((round(min(1, gap_s - start_s) * rate_hz), channels)))
                    for packed in to_floats.resample(frame):
                        yield convert(packed.to_ndarray().reshape(-1, channels))
                yield convert.flush()
    except (av.InvalidDataError, av.EOFError) as error:
        raise StreamdefError(f"{path}: not an audio file, or a damaged one") from error
    except (av.FFmpegError, OSError) as error:
        raise StreamdefError(f"{path}: {error.strerror}") from error
    except StreamdefError as error:
        raise StreamdefError(f"{path}: {error}") from error


def file_blocks(
    path: Path, track: int | None, channel: Chosen, damage: list[Damage], *, is_acted_on: bool
) -> Iterator[Samples]:
    """As `read_blocks`, but a file that is to be acted on is first searched for damage, to its end."""
    if is_acted_on and path.is_file():
        found: list[Damage] = []
        with suppress(av.FFmpegError, OSError, StreamdefError), open_container(path) as container:
            deque(Track(path, container, track, found).frames(), 0)
        damage += (one.throughout() for one in found[:1])
    yield from read_blocks(path, track, channel, damage)


def file_parts(
    path: Path,
    track: int | None,
    channel: int | None,
    damage: list[Damage],
    *,
    is_acted_on: bool,
    splits: bool,
) -> dict[int | None, Iterable[Samples]]:
    """A file's blocks, by speaker's channel if it `splits` and has such, or else all under the key None.

    A bad file fails here.
    """
    sides = find_sides(path, track) if splits and channel is None else []
    chosen: dict[int | None, Chosen] = {side.channel: side for side in sides} or {None: channel}
    parts = {n: file_blocks(path, track, one, damage, is_acted_on=is_acted_on) for n, one in chosen.items()}
    return {n: chain([*islice(blocks, 1)], blocks) for n, blocks in parts.items()}


def read_audio(
    path: Path,
    limit_s: float = np.inf,
    track: int | None = None,
    channel: int | None = None,
    damage: list[Damage] | None = None,
) -> Samples:
    too_long = f"{path}: longer than the limit of {limit_s:g} s"
    return joined(read_blocks(path, track, channel, damage), limit_s, too_long)


def joined(blocks: Iterable[Samples], limit_s: float, too_long: str) -> Samples:
    """Join blocks into one array. As soon as they pass the limit, they are refused with `too_long`."""
    kept, count = [np.zeros(0, np.float32)], 0
    for block in blocks:
        kept.append(block)
        count += len(block)
        if count > limit_s * SAMPLE_RATE:
            raise StreamdefError(too_long)
    return np.concatenate(kept)


def read_stretch(path: Path, start_s: float, end_s: float) -> Samples:
    """Read a file from `start_s` to `end_s`, which may be infinite.

    Nothing before the stretch is kept, and nothing after it is decoded.
    """
    blocks, count, start = [np.zeros(0, np.float32)], 0, to_samples(start_s)
    for block in read_blocks(path):
        blocks.append(block[max(0, start - count) :].copy())
        count += len(block)
        if count >= end_s * SAMPLE_RATE:
            return np.concatenate(blocks)[: to_samples(end_s - start_s)]
    return np.concatenate(blocks)


def duration_s(path: Path, *, is_untrusted: bool = False) -> float | None:
    """The duration that the file's header claims, which may be wrong."""
    if not path.is_file():  # a pipe can be read only once
        return None
    try:
        with open_container(path, is_untrusted=is_untrusted) as container:
            return container.duration / av.time_base if container.duration else None
    except (av.FFmpegError, OSError):
        return None


def _form(frame: av.AudioFrame) -> tuple[int, int, str, str]:
    return frame.sample_rate, frame.layout.nb_channels, frame.layout.name, frame.format.name


def _downmix_weights(layout: str, channels: int) -> list[float] | None:
    """FFmpeg's downmix weights for a layout with a centre loudspeaker, or else None.

    They are what it makes of an impulse on each channel.
    """
    if channels <= 2 or layout.endswith("channels"):  # "6 channels" names no loudspeakers
        return None
    if "FC" not in [channel.name for channel in av.AudioLayout(layout).channels]:
        return None
    impulses = av.AudioFrame.from_ndarray(np.eye(channels, dtype=np.float32).reshape(1, -1), "flt", layout)
    impulses.sample_rate = SAMPLE_RATE
    return av.AudioResampler("flt", "mono").resample(impulses)[0].to_ndarray()[0].tolist()
