"""What streamdef reports, and its JSON. All times are seconds from the start of the audio."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, fields, is_dataclass, replace
from typing import Any, ClassVar, Literal

from streamdef.decoding.digit_string import DigitString
from streamdef.decoding.marks import join_written, with_mark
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
class Finding:
    """What one check made of an utterance."""

    check: str
    outcome: Literal["clear", "suspect", "doubted", "other_voice", "failed"]
    """A check that raised an error, or could not run, has failed."""
    start: float
    """The stretch that is amiss, or else all that the check covers."""
    end: float
    score: float | None = None
    """On the check's own scale."""
    heard: str | None = None
    """What the check's own reading says."""


@dataclass(frozen=True)
class Utterance(_Words):
    """All the words committed since the last utterance, with the verdict on them."""

    type: ClassVar[str] = "utterance"
    start: float
    end: float
    suspect: bool = False
    """The audio looks crafted, or a check has failed."""
    score: float | None = None
    """Higher for audio that looks crafted. None under a defense without a detector."""
    plain_text: str | None = None
    """What an undefended recogniser hears."""
    probe_text: str | None = None
    """What is heard under loud noise: rough, but hard to steer."""
    withheld_text: str | None = None
    """With `withhold`, an utterance that is not cleared has no words, and they stand here instead."""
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
    findings: tuple[Finding, ...] = ()
    written_words: tuple[Word, ...] | None = None
    """With written text: the words with capitals, marks and numerals. An `Ending` settles the last mark."""
    language: str | None = None
    """Of the written text."""

    @property
    def written(self) -> str | None:
        return None if self.written_words is None else join_written(self.written_words)

    @property
    def checks(self) -> tuple[str, ...]:
        """The names of the checks that ran to their end."""
        return tuple(finding.check for finding in self.findings if finding.outcome != "failed")

    @property
    def cleared(self) -> bool:
        """Whether there are words, guard has judged them, and every check found them clear."""
        return (
            bool(self.words)
            and self.score is not None
            and {finding.outcome for finding in self.findings} == {"clear"}
        )


@dataclass(frozen=True)
class Ending:
    """The final mark after the last written word: only what follows a pause shows if it ends a sentence."""

    type: ClassVar[str] = "ending"
    mark: str
    """It replaces any marks that the word had, and may be empty."""
    continues: bool = False
    """The sentence goes on in the utterance that comes next."""


def ended(utterance: Utterance, ending: Ending) -> Utterance:
    if not (words := utterance.written_words):
        return utterance
    return replace(utterance, written_words=(*words[:-1], with_mark(words[-1], ending.mark)))


@dataclass(frozen=True)
class Intent:
    """A command that has passed every check, and its challenge if it has one. Act on this."""

    type: ClassVar[str] = "intent"
    name: str
    slots: dict[str, Any]
    text: str
    start: float
    end: float
    """Of the command, or of the answer that confirmed it."""
    confirmed: bool = False


@dataclass(frozen=True)
class Challenge:
    """A command waits for the user to say some digits."""

    type: ClassVar[str] = "challenge"
    name: str
    slots: dict[str, Any]
    code: str | None
    """None asks for the stored PIN."""
    expires: float
    prompt: str
    """A sentence to show or to speak. Heard through the microphone, it is no answer."""


Reason = Literal[
    "not_a_command",
    "unclear",
    "suspect",
    "other_voice",
    "check_failed",
    "wrong_code",
    "expired",
    "cancelled",
    "locked",
]


@dataclass(frozen=True)
class Refused:
    """Speech that gave no intent, or a challenge that ended without one."""

    type: ClassVar[str] = "refused"
    reason: Reason
    retry: bool
    """Whether it is worth saying the command again now."""
    message: str
    name: str | None = None
    """With `slots`: the command that needed confirming."""
    slots: dict[str, Any] | None = None
    locked_s: int | None = None
    """For so many seconds, that command is locked."""


Outcome = Intent | Challenge | Refused
Event = Ready | Draft | Commit | Utterance | Ending | Intent | Challenge | Refused


@dataclass(frozen=True)
class Transcript:
    utterances: tuple[Utterance, ...]
    complete: bool = True
    """False if some of the audio is missing: the file is cut or damaged, or the run broke off."""
    outcomes: tuple[Outcome, ...] = ()
    """With commands: each intent, challenge and refusal."""
    written_words: tuple[Word, ...] | None = None

    @property
    def written(self) -> str | None:
        return None if self.written_words is None else join_written(self.written_words)

    @property
    def language(self) -> str | None:
        """That of most of the written words."""
        counts = Counter(u.language for u in self.utterances for _ in u.written_words or ())
        return max(counts, key=counts.__getitem__, default=None)

    @property
    def intents(self) -> tuple[Intent, ...]:
        return tuple(outcome for outcome in self.outcomes if isinstance(outcome, Intent))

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
    def withheld_text(self) -> str | None:
        return " ".join(u.withheld_text for u in self.utterances if u.withheld_text) or None

    @property
    def digits(self) -> str | None:
        """The numerals of each utterance, with a space between two."""
        strings = [u.digits for u in self.utterances if u.digits is not None]
        return " ".join(filter(None, strings)) if strings else None

    @property
    def suspect(self) -> bool:
        return any(utterance.suspect for utterance in self.utterances)

    @property
    def score(self) -> float | None:
        return max((u.score for u in self.utterances if u.score is not None), default=None)

    @property
    def other_voice(self) -> bool:
        return any(utterance.other_voice for utterance in self.utterances)

    @property
    def speaker_score(self) -> float | None:
        return min((u.speaker_score for u in self.utterances if u.speaker_score is not None), default=None)

    @property
    def checks(self) -> tuple[str, ...]:
        """Those that ran on every utterance."""
        first = self.utterances[0].checks if self.utterances else ()
        return tuple(name for name in first if all(name in u.checks for u in self.utterances))

    @property
    def cleared(self) -> bool:
        return (
            self.complete
            and bool(self.utterances)
            and all(utterance.cleared for utterance in self.utterances)
        )


def collect(events: Iterable[Event], *, is_written: bool = False) -> Transcript:
    """`is_written` says so even of audio that has no utterance."""
    utterances: list[Utterance] = []
    outcomes: list[Outcome] = []
    for event in events:
        if isinstance(event, Utterance):
            utterances.append(event)
        elif isinstance(event, Ending):
            utterances[-1] = ended(utterances[-1], event)
        elif isinstance(event, Outcome):
            outcomes.append(event)
    written_words = None
    if is_written or any(utterance.written_words is not None for utterance in utterances):
        written_words = tuple(word for utterance in utterances for word in best_words(utterance))
    return Transcript(tuple(utterances), outcomes=tuple(outcomes), written_words=written_words)


def best_words(utterance: Utterance) -> tuple[Word, ...]:
    """Those from before the second reader was ready have no written form."""
    return utterance.words if utterance.written_words is None else utterance.written_words


@dataclass(frozen=True)
class Verification:
    """Whether a recording is of the enrolled voice."""

    score: float | None
    """None without speech."""
    accepted: bool

    def __bool__(self) -> bool:
        """So that `if speaker.verify(audio):` does not let everybody in."""
        return self.accepted


_PROPERTIES: dict[type, tuple[str, ...]] = {
    Ready: ("type",),
    Draft: ("type", "text"),
    Commit: ("type", "text"),
    Utterance: ("type", "text", "cleared", "checks", "written"),
    Ending: ("type",),
    Intent: ("type",),
    Challenge: ("type",),
    Refused: ("type",),
    Transcript: (
        *("text", "words", "suspect", "score", "rejected_text", "withheld_text", "digits"),
        *("speaker_score", "other_voice", "cleared", "checks", "intents", "written", "language"),
    ),
    DigitString: ("text", "digits"),
}
"""What the JSON of each result has, before its fields."""
_OF_WRITTEN_TEXT = ("written", "written_words", "language")
"""Left out of the JSON where nobody asked for it."""


def to_json(result: Event | Transcript | DigitString | Verification) -> dict[str, Any]:
    """A result in dicts, lists, strings and numbers. Every JSON that the commands give is made here."""
    return _plain(result)


def _plain(value: Any) -> Any:
    if isinstance(value, tuple | list):
        return [_plain(item) for item in value]
    if isinstance(value, dict):
        return {name: _plain(item) for name, item in value.items()}
    if not is_dataclass(value):
        return value
    names = [*_PROPERTIES.get(type(value), ()), *(field.name for field in fields(value))]
    if getattr(value, "written_words", None) is None:
        names = [name for name in names if name not in _OF_WRITTEN_TEXT]
    return {name: _plain(getattr(value, name)) for name in names}
