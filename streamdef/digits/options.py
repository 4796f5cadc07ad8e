"""Which digit strings to listen for."""

from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path

from streamdef.common.storage import digest, sha256_of
from streamdef.decoding.grammar import digit_strings
from streamdef.digits.model import DigitModel


@dataclass(frozen=True)
class Digits:
    """Listen for digit strings only.

    Args:
        length: The string has this many digits, up to 24. One of another length is rejected.
        luhn: Pick the best string that ends in a valid check digit.
        model: A digit model from `streamdef digits train` or `adapt`, if not the one that ships.
    """

    length: int | None = None
    luhn: bool = False
    model: str | PathLike[str] | None = None
    _loaded: DigitModel = field(init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        """Refuse bad values here, and not when the first string has been spoken."""
        digit_strings(self.length, self.luhn)
        object.__setattr__(self, "_loaded", DigitModel.load(Path(self.model) if self.model else None))

    @property
    def checksum(self) -> str:
        """A name for all that its strings depend on."""
        return digest(self.length, self.luhn, self.model and sha256_of(Path(self.model)))


def model_of(digits: Digits) -> DigitModel:
    return digits._loaded
