"""What a stream reports. All times are seconds from the start of its audio."""

from dataclasses import asdict, dataclass
from typing import Any, ClassVar

from streamdef.decoding.words import Word, join


@dataclass(frozen=True)
class Ready:
    """Capture has begun."""

    type: ClassVar[str] = "ready"
    source: str
    device: str
    defense: str


@dataclass(frozen=True)
class _Words:
    words: tuple[Word, ...]

    @property
    def text(self) -> str:
        return join(self.words)


@dataclass(frozen=True)
class Draft(_Words):
    """The words after the committed ones. They replace the last draft, and may change again."""

    type: ClassVar[str] = "draft"


@dataclass(frozen=True)
class Commit(_Words):
    """New words that will never change."""

    type: ClassVar[str] = "commit"


@dataclass(frozen=True)
class Utterance(_Words):
    """All the words committed since the last utterance, with the verdict on them."""

    type: ClassVar[str] = "utterance"
    start: float
    end: float
    suspect: bool = False
    score: float | None = None
    """Higher for audio that looks crafted. None under a defense without a detector."""
    plain_text: str | None = None
    """What an undefended recogniser hears."""
    probe_text: str | None = None
    """What is heard under loud noise: rough, but hard to steer."""
    withheld_text: str | None = None
    """With `withhold`, a suspect utterance or another voice has no words, and they stand here instead."""
    rejected_text: str | None = None
    """Speech outside the grammar has no words, and what was heard stands here."""
    digits: str | None = None
    """When listening for digits: the words as numerals."""
    conformer_text: str | None = None
    """When listening for digits: what each of the two recognisers heard by itself."""
    hmm_text: str | None = None
    speaker_score: float | None = None
    """With a speaker's profile: higher for a voice like theirs."""
    other_voice: bool = False


Event = Ready | Draft | Commit | Utterance


@dataclass(frozen=True)
class Transcript:
    utterances: tuple[Utterance, ...]

    @property
    def words(self) -> tuple[Word, ...]:
        return tuple(word for utterance in self.utterances for word in utterance.words)

    @property
    def text(self) -> str:
        return join(self.words)

    @property
    def rejected_text(self) -> str | None:
        return " ".join(u.rejected_text for u in self.utterances if u.rejected_text) or None

    @property
    def suspect(self) -> bool:
        return any(utterance.suspect for utterance in self.utterances)

    @property
    def score(self) -> float | None:
        return max((u.score for u in self.utterances if u.score is not None), default=None)


def to_json(event: Event) -> dict[str, Any]:
    text = {} if isinstance(event, Ready) else {"text": event.text}
    return {"type": event.type, **text, **asdict(event)}
