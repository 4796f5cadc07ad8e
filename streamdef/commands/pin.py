"""A stored PIN: its length, a salt and its scrypt hash (RFC 7914), as one line for a command file."""

import hashlib
import hmac
import re
import secrets
from dataclasses import dataclass
from typing import Self

from streamdef.errors import StreamdefError

FORMAT = "pin1"
"""The prefix of a stored PIN, with its version. Version 1 has the costs below."""
COSTS = {"n": 2**15, "r": 8, "p": 1, "maxmem": 2**26, "dklen": 32}
SALT_BYTES = 16
LENGTHS = range(4, 13)


@dataclass(frozen=True, repr=False)
class Pin:
    length: int
    salt: bytes
    hash: bytes

    @classmethod
    def of(cls, digits: str) -> Self:
        if not (digits.isascii() and digits.isdecimal() and len(digits) in LENGTHS):
            raise StreamdefError(f"a PIN has {LENGTHS[0]} to {LENGTHS[-1]} digits, and nothing else")
        salt = secrets.token_bytes(SALT_BYTES)
        return cls(len(digits), salt, hashlib.scrypt(digits.encode(), salt=salt, **COSTS))

    @classmethod
    def parse(cls, stored: object) -> Self:
        """Read a stored hash.

        An error's message never repeats what it was given, which may be the PIN itself.
        """
        match = re.fullmatch(rf"{FORMAT}-([0-9]{{1,2}})-([0-9a-f]{{32}})-([0-9a-f]{{64}})", str(stored))
        if not match or int(match[1]) not in LENGTHS:
            raise StreamdefError(
                "`pin` must be the hash that `streamdef commands pin` prints, and not the PIN"
            )
        return cls(int(match[1]), bytes.fromhex(match[2]), bytes.fromhex(match[3]))

    def stored(self) -> str:
        return f"{FORMAT}-{self.length}-{self.salt.hex()}-{self.hash.hex()}"

    def matches(self, digits: str) -> bool:
        return hmac.compare_digest(hashlib.scrypt(digits.encode(), salt=self.salt, **COSTS), self.hash)
