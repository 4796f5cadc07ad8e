"""What streamdef reports. All times are seconds from the start of the audio."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import Any, ClassVar, Literal

from streamdef.decoding.digit_string import DigitString
from streamdef.decoding.marks import join_written, merged, split_mark, with_mark
from streamdef.decoding.words import Word, join
from streamdef.verdict import LANGUAGE, Finding, Status, Verdict

WITHHELD = "[withheld]"
UNCLEAR = "[unclear]"
OTHER_LANGUAGE = "[another language]"
HIDDEN = "(hidden)"
"""Stands for speech that may hold a PIN."""
LABELS = {Status.SUSPECT: "suspect", Status.CHECK_FAILED: "check failed", Status.INCOMPLETE: "incomplete"}
"""What speech is marked as, where it is shown."""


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
class Language:
    """The speech is now in another language. Any commits since the last utterance are void."""

    type: ClassVar[str] = "language"
    code: str | None
    """Null if it is none of ours."""


@dataclass(frozen=True, kw_only=True)
class Utterance:
    """The speech since the last utterance, with its verdict."""

    type: ClassVar[str] = "utterance"
    start: float
    end: float
    judgement: Verdict
    digit_string: DigitString | None = None
    """When listening for digits: the words, and what each of the two recognisers heard by itself."""
    language: str | None = None
    """With written text: its language's code."""
    written_words: tuple[Word, ...] | None = None
    """With written text: the words with capitals, marks and numerals. An `ending` settles the last mark."""
    channel: int | None = None
    """In a file with a speaker on each channel: which one, counted from 1."""

    level: float = field(default=0.0, compare=False, repr=False)
    """The RMS of its speech, which tells a voice in the background from one that is meant for us."""
    leaves_out: bool = field(default=False, compare=False, repr=False)
    """Its sentence was found beside other words of the same voice."""

    words: tuple[Word, ...] = ()
    withheld_text: str | None = None
    """In a stream that acts: what was heard, and not released."""
    rejected_text: str | None = None
    """What was heard, if it was outside the grammar."""

    @property
    def verdict(self) -> Status:
        """What the findings add up to."""
        return self.judgement.status

    @property
    def cleared(self) -> bool:
        """Whether the verdict is `cleared`. Without `withhold`, `written` may still have unchecked words."""
        return self.verdict == Status.CLEARED

    @property
    def suspect(self) -> bool:
        """The audio looks crafted, or a check has failed."""
        return self.verdict.is_alarm

    @property
    def findings(self) -> tuple[Finding, ...]:
        """What each check found."""
        return self.judgement.findings

    @property
    def checks(self) -> tuple[str, ...]:
        """The names of the checks that ran to their end."""
        return tuple(finding.check for finding in self.findings if finding.outcome != "failed")

    @property
    def score(self) -> float | None:
        """How crafted the audio looks: above 1 is suspect. Only `guard` gives a score."""
        scored = (one for one in self.findings if one.check in ("plain", "whole_file", "probes"))
        return max((one.score for one in scored if one.score is not None), default=None)

    @property
    def plain_text(self) -> str | None:
        """What an undefended recogniser hears."""
        return one.heard if (one := self.judgement.finding("plain", "whole_file")) else None

    @property
    def probe_text(self) -> str | None:
        """What is heard under noise: rough, but hard to steer."""
        return one.heard if (one := self.judgement.finding("probes")) else None

    @property
    def speaker_score(self) -> float | None:
        """With a speaker's profile: higher for a voice like theirs."""
        return one.score if (one := self.judgement.finding("speaker")) else None

    @property
    def other_voice(self) -> bool:
        """With a speaker's profile: whether some of it is in another voice."""
        return (one := self.judgement.finding("speaker")) is not None and one.outcome != "clear"

    @property
    def digits(self) -> str | None:
        """When listening for digits: their numerals."""
        return self.digit_string.digits if self.digit_string else None

    @property
    def conformer_text(self) -> str | None:
        """When listening for digits: what the Conformer heard by itself."""
        return self.digit_string.conformer_text if self.digit_string else None

    @property
    def hmm_text(self) -> str | None:
        """When listening for digits: what the HMMs heard by themselves."""
        return self.digit_string.hmm_text if self.digit_string else None

    @property
    def text(self) -> str:
        return join(self.words)

    @property
    def written(self) -> str | None:
        """With written text: the written words as one string."""
        return None if self.written_words is None else join_written(self.written_words)

    @property
    def best_words(self) -> tuple[Word, ...]:
        """The written words, or else the numerals, or else the words as they were heard."""
        if self.written_words is None and self.digits:
            return (merged(self.words, self.digits),)
        return self.words if self.written_words is None else self.written_words

    @property
    def label(self) -> str:
        """The label, such as "suspect", that all of the utterance's words are shown under. Empty if none."""
        return LABELS.get(self.verdict, "") if self.words else ""

    @property
    def speaker_label(self) -> str:
        return f"Speaker {self.channel}:" if self.channel else ""

    @property
    def _gap(self) -> str:
        """The placeholder for an utterance that has no words. Rejected digits may be a part of a number."""
        if not self.withheld_text and self.verdict in LABELS:
            return f"[{LABELS[self.verdict]}]"
        if self.judgement.finding(LANGUAGE):
            return OTHER_LANGUAGE
        if self.withheld_text or (self.rejected_text and self.digit_string):
            return WITHHELD
        return UNCLEAR if not self.rejected_text and self.judgement.has("unsupported") else ""

    def marked(self, words: Sequence[Word], *, is_labelled: bool = True) -> list[Word]:
        """Mark up `words` for people to read: "[suspect: open the door]", "[nine?]" or "[withheld]"."""
        if not self.words:
            return [Word(self._gap, self.start, self.end, 0.0)] if self._gap else []
        if self.label:
            return _bracketed(words, f"[{self.label}: ", "]") if is_labelled else [*words]
        spans = [one for one in self.findings if one.outcome == "doubted"]

        def holds_doubt(word: Word) -> bool:
            return word.doubted and any(one.start <= word.end and word.start <= one.end for one in spans)

        # Where no word holds the doubt, as when it was about a dictated mark, all of them do.
        is_placed = not spans or any(map(holds_doubt, (*words, *self.best_words)))
        runs = groupby(words, lambda word: holds_doubt(word) or not is_placed)
        return [
            word
            for is_doubted, run in runs
            for word in (_bracketed([*run], "[", "?]") if is_doubted else run)
        ]


def _bracketed(words: Sequence[Word], opening: str, closing: str) -> list[Word]:
    """The words between two brackets. The last word's punctuation stays outside."""
    result = [*words]
    if result:
        result[-1] = replace(result[-1], text=closing.join(split_mark(result[-1].text)))
        result[0] = replace(result[0], text=opening + result[0].text)
    return result


@dataclass(frozen=True, kw_only=True)
class Released(Utterance):
    """An utterance that has its words. In a stream that acts, they have passed every check."""


@dataclass(frozen=True, kw_only=True)
class Withheld(Utterance):
    """An utterance with no words. What was heard is in `withheld_text`, or in `rejected_text`."""

    cause: Literal["verdict", "unconfirmed", "gap", "asleep"] = "verdict"
    """Words that passed are still withheld if they need confirming, follow a gap, or lack their wake word."""

    def __post_init__(self) -> None:
        assert not (self.words or self.written_words or self.digits or self.verdict.passes)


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
    """The end of the command, or of the answer that confirmed it."""
    confirmed: bool = False
    """Whether it passed a challenge."""
    sentence: str = ""
    """The command as its file spells it, with numerals."""


@dataclass(frozen=True)
class Wake:
    """A wake word by itself has passed every check. A command counts if it begins before that `expires`."""

    type: ClassVar[str] = "wake"
    expires: float


@dataclass(frozen=True)
class Challenge:
    """A command waits for the user to say some digits."""

    type: ClassVar[str] = "challenge"
    name: str
    slots: dict[str, Any]
    code: str | None
    """The digits that the user is to say backwards. Null asks for the stored PIN."""
    expires: float
    prompt: str
    """A sentence to show or to speak. Heard through the microphone, it is no answer."""


Reason = Literal[
    "not_a_command",
    "unclear",
    "suspect",
    "other_voice",
    "check_failed",
    "incomplete",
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
Event = Ready | Draft | Commit | Language | Utterance | Ending | Wake | Intent | Challenge | Refused


@dataclass(frozen=True)
class Transcript:
    utterances: tuple[Utterance, ...]
    complete: bool = True
    """False if some of the audio is missing: the file is cut or damaged, or the run broke off."""
    outcomes: tuple[Outcome, ...] = ()
    """With commands: each intent, challenge and refusal."""
    is_written: bool = False

    @property
    def verdict(self) -> Status:
        """The worst of the utterances'; `incomplete` if audio is missing, and `no_speech` with none."""
        missing = [] if self.complete else [Status.INCOMPLETE]
        return Status.worst([*missing, *(utterance.verdict for utterance in self.utterances)])

    @property
    def written_words(self) -> tuple[Word, ...] | None:
        """With written text: all of its words. They are plain until the second reader is ready."""
        return tuple(word for u in self.utterances for word in u.best_words) if self.is_written else None

    @property
    def written(self) -> str | None:
        """With written text: all of it, marked like `text`. Each speaker's turn has a line and a label."""
        if not self.is_written:
            return None
        turns = groupby(self.utterances if self.words else (), lambda u: u.speaker_label)
        return "\n".join(
            f"{label} {self._marked(lambda u: u.best_words, turn)}".lstrip(" ") for label, turn in turns
        )

    def _marked(
        self, words_of: Callable[[Utterance], Sequence[Word]], part: Iterable[Utterance] | None = None
    ) -> str:
        """The words as one text, with their marks.

        Empty if nothing was released, so that a program cannot take a mark for words.
        """
        marked = (word for u in part or self.utterances for word in u.marked(words_of(u)))
        return join_written(marked) if self.words else ""

    @property
    def language(self) -> str | None:
        """The language of most of the written words."""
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
        """All the words, with marks on alarms, doubts and gaps. Empty if nothing was released."""
        return self._marked(lambda u: u.words)

    @property
    def rejected_text(self) -> str | None:
        return " ".join(u.rejected_text for u in self.utterances if u.rejected_text) or None

    @property
    def withheld_text(self) -> str | None:
        return " ".join(u.withheld_text for u in self.utterances if u.withheld_text) or None

    @property
    def digits(self) -> str | None:
        """The numerals of each utterance, with a space between two."""
        if all(u.digits is None for u in self.utterances):
            return None
        return self._marked(lambda u: u.best_words if u.digits else ())

    @property
    def suspect(self) -> bool:
        """Whether any utterance is suspect."""
        return self.verdict.is_alarm

    @property
    def score(self) -> float | None:
        """The worst of the utterances' scores."""
        return max((u.score for u in self.utterances if u.score is not None), default=None)

    @property
    def other_voice(self) -> bool:
        return any(utterance.other_voice for utterance in self.utterances)

    @property
    def speaker_score(self) -> float | None:
        """The worst of the utterances' speaker scores."""
        return min((u.speaker_score for u in self.utterances if u.speaker_score is not None), default=None)

    @property
    def checks(self) -> tuple[str, ...]:
        """The checks that ran on every utterance."""
        first = self.utterances[0].checks if self.utterances else ()
        return tuple(name for name in first if all(name in u.checks for u in self.utterances))

    @property
    def cleared(self) -> bool:
        """Whether it is complete, has an utterance, and all were cleared."""
        return self.verdict == Status.CLEARED


def collect(events: Iterable[Event], *, is_written: bool = False, complete: bool = True) -> Transcript:
    """Gather events into a transcript. `is_written` marks it as written even if it has no utterance."""
    utterances: list[Utterance] = []
    outcomes: list[Outcome] = []
    for event in events:
        if isinstance(event, Utterance):
            utterances.append(event)
        elif isinstance(event, Ending):
            utterances[-1] = ended(utterances[-1], event)
        elif isinstance(event, Outcome):
            outcomes.append(event)
    is_written = is_written or any(utterance.written_words is not None for utterance in utterances)
    return Transcript(tuple(utterances), complete, tuple(outcomes), is_written)


@dataclass(frozen=True)
class Verification:
    """Whether a recording is of the enrolled voice."""

    score: float | None
    """None without speech."""
    accepted: bool

    def __bool__(self) -> bool:
        """Whether the voice was accepted, so that `if speaker.verify(audio):` does not let everybody in."""
        return self.accepted
