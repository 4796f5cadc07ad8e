"""Audio as the Python interface takes it: a file's name, or an array."""

from collections.abc import Iterator
from os import PathLike
from pathlib import Path

import numpy as np
import numpy.typing as npt

from streamdef.audio import Damage, Samples
from streamdef.audio.convert import Converter
from streamdef.errors import StreamdefError

Audio = str | PathLike[str] | npt.ArrayLike
BLOCK_SAMPLES = 2**16


def blocks_of(
    audio: Audio,
    sample_rate: int,
    track: int | None = None,
    channel: int | None = None,
    damage: list[Damage] | None = None,
) -> Iterator[Samples]:
    if isinstance(audio, str | PathLike):
        from streamdef.audio.files import read_blocks  # FFmpeg is 25 MB that a microphone does without

        yield from read_blocks(Path(audio), track, channel, damage)
        return
    convert, array = Converter(sample_rate, channel=channel), np.atleast_1d(audio)
    for block in np.array_split(array, len(array) // BLOCK_SAMPLES + 1):
        yield convert(block)
    yield convert.flush()


def samples_of(
    audio: Audio,
    sample_rate: int,
    limit_s: float,
    track: int | None = None,
    channel: int | None = None,
    damage: list[Damage] | None = None,
) -> Samples:
    from streamdef.audio.files import joined, read_audio

    if isinstance(audio, str | PathLike):
        return read_audio(Path(audio), limit_s, track, channel, damage)
    too_long = f"this takes at most {limit_s:g} s of audio"
    return joined(blocks_of(audio, sample_rate, track, channel), limit_s, too_long)


def whole_samples(
    audio: Audio, sample_rate: int, limit_s: float, track: int | None = None, channel: int | None = None
) -> Samples:
    """As `samples_of`, but a file that is cut or damaged is an error. It is for a result that is acted on."""
    damage: list[Damage] = []
    samples = samples_of(audio, sample_rate, limit_s, track, channel, damage)
    if damage:
        raise StreamdefError(f"{audio!s}: a part of it is missing, so it gives no result")
    return samples
