"""The one place that decides which words get out. Every output takes only the events that are made here.

A stream that *shows* is given everything, with its verdict. A stream that *acts* is given only what passed.
"""

import math
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from streamdef.checks.writing import Written
from streamdef.commands.dialogue import AWAKE_S, Turn
from streamdef.decoding.stakes import is_negation
from streamdef.decoding.words import Word, join
from streamdef.defense.readings import FAINT_DB
from streamdef.events import HIDDEN, Commit, Draft, Language, Released, Utterance, Withheld
from streamdef.options import Options
from streamdef.segment import Hypothesis, Segment
from streamdef.verdict import Finding, Status, Verdict

REACH_S = 4.0
"""How long a gap affects later speech: what begins this soon after it may be the rest of its sentence."""
FRAGMENT_WORDS = 3
JOINS_S = 2.0
"""The time after a command within which another that begins with "and" shares its wake word."""


@dataclass(frozen=True)
class Judged:
    """An utterance that has been through its checks."""

    segment: Segment
    hypothesis: Hypothesis
    verdict: Verdict
    written: Written | None = None


class Gate:
    """Decides which of one stream's words are given out, and makes its events."""

    def __init__(self) -> None:
        self._draft = ""
        self._gaps: deque[tuple[float, float]] = deque(maxlen=16)
        """The end and the level of the latest speech that did not pass, and could reverse what follows it."""
        self._awake_until_s = self._joins_until_s = -math.inf

    def wait(self, idle_s: float) -> None:
        """Note that nothing has been sent for `idle_s`.

        The audio's clock has stood still, but that is a pause too.
        """
        if idle_s >= REACH_S:
            self._gaps.clear()
            self._joins_until_s = -math.inf
        if idle_s >= AWAKE_S:
            self._awake_until_s = -math.inf

    def early(
        self, options: Options, final: Sequence[Word], draft: Sequence[Word]
    ) -> Iterator[Commit | Draft]:
        """The commit and the draft for words that have had no verdict yet.

        They are shown, and never acted on.
        """
        if options.acts:
            return
        final, draft = _spelled(options, final), _spelled(options, draft)
        if final:
            yield Commit(final)
        if join(draft) != self._draft or (final and draft):
            yield Draft(draft)
        self._draft = join(draft)

    def switched(self, language: str | None) -> Language:
        """The event for a change of language. It takes back the early words of the open utterance."""
        self._draft = ""
        return Language(language)

    def late(self, options: Options, utterance: Utterance) -> Iterator[Commit]:
        """The one commit in which a stream that acts gets an utterance's words, once they are released."""
        if options.acts and utterance.words:
            yield Commit(utterance.words)

    def missing(self, finding: Finding) -> Withheld:
        """A withheld utterance that stands for audio that was lost where nothing was heard."""
        verdict = Verdict(Status.INCOMPLETE, (finding,))
        return Withheld(start=finding.start, end=finding.end, judgement=verdict)

    def __call__(self, options: Options, judged: Judged) -> tuple[Utterance, Turn]:
        """The utterance as it is given out, and what the dialogue may know of it."""
        hypothesis, verdict = judged.hypothesis, judged.verdict
        heard = hypothesis.words or judged.segment.words
        start, end = (heard[0].start, heard[-1].end) if heard else judged.segment.span_s()
        meaning, level = hypothesis.meaning, judged.segment.readings.level
        is_addressed = self._is_addressed(options, hypothesis, start)
        if options.acts and verdict.status.passes and self._follows_gap(options, hypothesis, start, level):
            verdict = replace(verdict, status=Status.NOT_CLEARED)
        is_asleep = verdict.status.passes and not is_addressed
        if is_asleep:
            verdict = replace(verdict, status=Status.NOT_CLEARED)
        passed = meaning if verdict.status.passes else None
        is_unconfirmed = hypothesis.is_answer or bool(passed and any(one.confirm for one in passed.commands))
        if passed:
            self._awake_until_s = -math.inf if passed.commands else end + AWAKE_S
            self._joins_until_s = end + JOINS_S

        utterance: Utterance = _released(options, judged, start, end)
        if not utterance.words or (options.acts and (is_unconfirmed or not verdict.status.passes)):
            utterance = _withheld(
                options,
                judged,
                utterance,
                "unconfirmed" if is_unconfirmed else "asleep" if is_asleep else "gap",
            )
        # Also while it shows: the stream may act from its next utterance on.
        if not (verdict.status.passes or is_unconfirmed) and _may_reverse(options, judged):
            self._gaps.append((end, level))
        if options.commands and options.commands.has_pin:
            utterance = _without_pin(
                utterance, is_command=bool(meaning and hypothesis.words and not meaning.free_words)
            )
        said = tuple(word.text for word in heard)
        is_meant = meaning is not None and is_addressed
        turn = Turn(verdict.status, said, start, end, passed, hypothesis.is_answer, is_meant, is_asleep)
        return replace(utterance, level=level, leaves_out=hypothesis.leaves_out), turn

    def _is_addressed(self, options: Options, hypothesis: Hypothesis, start_s: float) -> bool:
        """Whether a command is meant for us. With wake words, it needs one that has passed the checks."""
        if not (options.commands and options.commands.has_wake_words and hypothesis.meaning):
            return True
        is_joined = start_s <= self._joins_until_s and join(hypothesis.words[:1]) == "and"
        return hypothesis.meaning.wakes or is_joined or start_s <= self._awake_until_s

    def _follows_gap(self, options: Options, hypothesis: Hypothesis, start_s: float, level: float) -> bool:
        """Whether speech begins so soon after withheld speech that its meaning may have been reversed.

        An answer is held against the secret, so nothing before it can change what it means. Nor can a voice
        in the background call off a sentence of a fixed language.
        """
        least_level = level * 10 ** (-FAINT_DB / 20) if options.finds_sentences else 0.0
        is_reached = any(start_s < end_s + REACH_S and own >= least_level for end_s, own in self._gaps)
        return is_reached and not hypothesis.is_answer


def _spelled(options: Options, words: Sequence[Word]) -> tuple[Word, ...]:
    """The words with hot words in the user's spelling. Until the checks are done, they stay as they sound."""
    return options.bias.spelled(words) if options.bias else tuple(words)


def _released(options: Options, judged: Judged, start: float, end: float) -> Released:
    words, string, written = judged.hypothesis.words, judged.hypothesis.digit_string, judged.written
    return Released(
        words=_spelled(options, words),
        start=start,
        end=end,
        judgement=judged.verdict,
        digit_string=string and replace(string, words=words),
        written_words=written.words if written else None,
        language=written.language if written else None,
    )


def _withheld(
    options: Options, judged: Judged, whole: Utterance, cause: Literal["unconfirmed", "asleep", "gap"]
) -> Withheld:
    """The utterance `whole` with its words withheld.

    `cause` stands only if the words have passed their checks.
    """
    status = judged.verdict.status
    return Withheld(
        cause=cause if status.passes else "verdict",
        withheld_text=whole.text or None,
        rejected_text=None if whole.words else join(judged.segment.words) or None,
        start=whole.start,
        end=whole.end,
        judgement=replace(judged.verdict, status=Status.worst([status, Status.NOT_CLEARED])),
        digit_string=whole.digit_string and replace(whole.digit_string, words=()),
        written_words=() if judged.written else None,
        language=whole.language if len(options.languages) == 1 else None,
    )


def _may_reverse(options: Options, judged: Judged) -> bool:
    """Whether speech that is withheld may have been a "do not", by any reading of it."""
    verdict, words = judged.verdict, judged.hypothesis.words
    if verdict.status.is_alarm:
        return True
    # Nobody can tell what a misheard fragment or drowned speech was, and we know English negations only.
    is_unknown = len(words) <= FRAGMENT_WORDS or verdict.has("unsupported") or not options.begins_in_english
    if options.is_free_text and is_unknown and not verdict.status.passes:
        return True
    texts = [join(judged.segment.words), *(finding.heard or "" for finding in verdict.findings)]
    return any(map(is_negation, " ".join([*texts, *(word.rival or "" for word in words)]).split()))


def _without_pin(utterance: Utterance, *, is_command: bool) -> Utterance:
    """The utterance with all text hidden that could hold a PIN.

    A PIN may be said too early, too late or among other words, so only a command's own words are shown.
    """
    findings = tuple(replace(finding, heard=None) for finding in utterance.findings)
    return replace(
        utterance,
        withheld_text=utterance.withheld_text if is_command else utterance.withheld_text and HIDDEN,
        rejected_text=utterance.rejected_text and HIDDEN,
        digit_string=None,
        judgement=replace(utterance.judgement, findings=findings),
    )
