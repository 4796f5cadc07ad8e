"""What the checks made of an utterance. This is the only place where their findings are summed up."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum
from typing import Literal, Self

LANGUAGE = "language"
"""The name of the check that objects to speech in a language that the stream does not read.

Its finding has that language's code in `heard`.
"""


@dataclass(frozen=True)
class Finding:
    """What one check made of an utterance."""

    check: str
    outcome: Literal["clear", "suspect", "unsupported", "doubted", "other_voice", "incomplete", "failed"]
    """`clear`, `suspect`, `unsupported`, `doubted`, `other_voice`, `incomplete`, or `failed` to run."""
    start: float
    """With `end`: the stretch that is amiss, or else all that the check covers."""
    end: float
    score: float | None = None
    """The check's statistic, on its own scale."""
    heard: str | None = None
    """What the check's own reading says."""


class Status(StrEnum):
    """A verdict in one word. Of several, the first in this order stands."""

    CHECK_FAILED = "check_failed"
    SUSPECT = "suspect"
    """The audio looks crafted."""
    OTHER_VOICE = "other_voice"
    INCOMPLETE = "incomplete"
    """Some of the audio is missing."""
    NOT_CLEARED = "not_cleared"
    """Nothing is alleged, but the speech is too hard to check, in doubt, or outside the grammar."""
    UNCHECKED = "unchecked"
    """The user has chosen a defense that gives no verdict."""
    CLEARED = "cleared"
    NO_SPEECH = "no_speech"
    """The audio has no utterance."""

    @classmethod
    def worst(cls, statuses: Iterable["Status"]) -> "Status":
        return min(statuses, key=list(cls).index, default=cls.NO_SPEECH)

    @property
    def is_alarm(self) -> bool:
        """Whether the words may be an attacker's."""
        return self in (Status.SUSPECT, Status.CHECK_FAILED)

    @property
    def passes(self) -> bool:
        """Whether every check that the user asked for has passed the words."""
        return self in (Status.CLEARED, Status.UNCHECKED)


_OBJECTIONS = {
    "failed": Status.CHECK_FAILED,
    "suspect": Status.SUSPECT,
    "other_voice": Status.OTHER_VOICE,
    "incomplete": Status.INCOMPLETE,
    "unsupported": Status.NOT_CLEARED,
    "doubted": Status.NOT_CLEARED,
}


@dataclass(frozen=True)
class Verdict:
    status: Status
    findings: tuple[Finding, ...] = ()

    @classmethod
    def of(cls, findings: Iterable[Finding], *, has_words: bool, is_guarded: bool) -> Self:
        """Sum findings up into a verdict. An outcome that is not known counts as a failure."""
        found = tuple(findings)
        best = Status.CLEARED if is_guarded else Status.UNCHECKED
        objections = (
            _OBJECTIONS.get(one.outcome, Status.CHECK_FAILED) for one in found if one.outcome != "clear"
        )
        return cls(Status.worst([best if has_words else Status.NOT_CLEARED, *objections]), found)

    @property
    def spans(self) -> tuple[Finding, ...]:
        """The findings that object, each with its place in time."""
        return tuple(finding for finding in self.findings if finding.outcome != "clear")

    def has(self, outcome: str) -> bool:
        return any(finding.outcome == outcome for finding in self.findings)

    def finding(self, *checks: str) -> Finding | None:
        """The first finding that comes from any of these checks."""
        return next((finding for finding in self.findings if finding.check in checks), None)
