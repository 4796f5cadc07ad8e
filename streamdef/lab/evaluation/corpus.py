"""Read a NeMo manifest, a LibriSpeech folder or plain audio files."""

import math
import os
from collections.abc import Iterator
from pathlib import Path

from pydantic import AliasChoices, BaseModel, ConfigDict, Field

from streamdef.audio import AUDIO_SUFFIXES, SAMPLE_RATE, Samples, to_samples
from streamdef.audio.files import duration_s, read_stretch
from streamdef.common.userfiles import check_version, read_json_lines, read_lines, read_text, validate
from streamdef.errors import StreamdefError

MANIFEST = "manifest.jsonl"
MANIFEST_VERSION = 1
MANIFEST_SUFFIXES = (".jsonl", ".json", ".ndjson", ".manifest", ".txt")

ROUNDING_S = 0.1
"""A `duration` this near to the length of its file is that length, rounded."""


class Clip(BaseModel):
    """One line of a manifest. Fields that we do not know are kept."""

    model_config = ConfigDict(frozen=True, extra="allow", coerce_numbers_to_str=True)

    audio_filepath: Path = Field(validation_alias=AliasChoices("audio_filepath", "audio_filename"))
    text: str | None = None
    target_text: str | None = None
    speaker: str | None = None
    offset: float | None = Field(default=None, ge=0, le=1e9, allow_inf_nan=False)
    duration: float | None = Field(default=None, ge=0, le=1e9, allow_inf_nan=False)
    snr_db: float | None = None

    def measure(self, name: str) -> float | None:
        """A number that `attack` records. In someone else's manifest, that name may hold anything."""
        value = (self.model_extra or {}).get(name)
        return float(value) if isinstance(value, int | float) and math.isfinite(value) else None

    def length_s(self) -> float:
        """The clip's length, without decoding it. 0 if its container does not say."""
        return self.duration or duration_s(self.audio_filepath) or 0.0

    def overlaps(self, other: "Clip") -> bool:
        first, second = sorted((self, other), key=lambda clip: clip.offset or 0.0)
        is_one_file = self.audio_filepath.samefile(other.audio_filepath)
        return is_one_file and (second.offset or 0.0) < (first.offset or 0.0) + (first.duration or math.inf)

    def read(self, limit_s: float = math.inf) -> Samples:
        """Read `duration` seconds from `offset` on, as NeMo does. With no duration, read all the rest."""
        start_s, wanted_s = self.offset or 0.0, self.duration or math.inf
        samples = read_stretch(
            self.audio_filepath, start_s, start_s + min(wanted_s, limit_s) + 2 * ROUNDING_S
        )
        if self.offset is not None or len(samples) / SAMPLE_RATE > wanted_s + ROUNDING_S:
            samples = samples[: to_samples(min(wanted_s, len(samples) / SAMPLE_RATE))]
        if len(samples) > limit_s * SAMPLE_RATE:
            raise StreamdefError(f"{self.audio_filepath}: longer than the limit of {limit_s:g} s")
        return samples


def read_corpus(path: Path) -> list[Clip]:
    if not path.exists():
        raise StreamdefError(f"{path}: No such file or directory")
    if path.is_dir():
        clips = list(_folder(path))
    elif path.suffix.lower() in MANIFEST_SUFFIXES:
        clips = list(read_manifest(path))
    else:
        clips = [_described(path)]
    if not clips:
        raise StreamdefError(f"{path}: no utterances in it")
    for clip in clips:
        if not clip.audio_filepath.is_file():
            raise StreamdefError(f"{path}: it lists {clip.audio_filepath}, which does not exist")
    return clips


def read_manifest(path: Path) -> Iterator[Clip]:
    for place, row in read_json_lines(path):
        check_version(row, MANIFEST_VERSION, place)
        if row.get("text") is None and isinstance(text_file := row.get("text_filepath"), str):
            row["text"] = " ".join(read_text(_beside(path, text_file)).split())
        clip = validate(Clip, row, place)
        yield clip.model_copy(update={"audio_filepath": _beside(path, clip.audio_filepath)})


def _beside(manifest: Path, listed: Path | str) -> Path:
    return manifest.parent / os.path.expanduser(listed)  # noqa: PTH111 (Path's raises on an unknown user)


def _folder(folder: Path) -> Iterator[Clip]:
    if manifests := [folder / MANIFEST] if (folder / MANIFEST).exists() else sorted(folder.rglob(MANIFEST)):
        for manifest in manifests:
            yield from read_manifest(manifest)
    elif transcripts := sorted(folder.rglob("*.trans.txt")):
        for transcript in transcripts:
            yield from _chapter(transcript)
    else:
        yield from (
            Clip(audio_filepath=p) for p in sorted(folder.rglob("*")) if p.suffix.lower() in AUDIO_SUFFIXES
        )


def _chapter(transcript: Path) -> Iterator[Clip]:
    audio = {path.stem: path for path in transcript.parent.iterdir() if path.suffix.lower() in AUDIO_SUFFIXES}
    for _, line in read_lines(transcript):
        name, *words = line.split()
        path = audio.get(name, transcript.with_name(f"{name}.flac"))
        yield Clip(audio_filepath=path, text=" ".join(words).lower(), speaker=name.partition("-")[0])


def _described(audio: Path) -> Clip:
    """One file, with its texts if a manifest beside it has them."""
    manifest = audio.with_name(MANIFEST)
    listed = read_manifest(manifest) if manifest.exists() else ()
    return next((clip for clip in listed if clip.audio_filepath == audio), Clip(audio_filepath=audio))
