"""Check the path at which a trained model or a profile is to be saved."""

from collections.abc import Iterable
from pathlib import Path

from streamdef.audio import AUDIO_SUFFIXES
from streamdef.common.storage import check_apart, check_writable
from streamdef.errors import StreamdefError


def check_model_output(out: Path, inputs: Iterable[Path | None]) -> None:
    check_apart([out], inputs)
    if out.suffix.lower() in AUDIO_SUFFIXES and out.exists():  # as when `--out rec/*.wav` lacks its own name
        raise StreamdefError(f"{out}: this would replace a recording: give --out a name of its own")
    check_writable(out)
