"""From judged utterances to intents, challenges and refusals. docs/voice-commands.md gives the rules."""

import math
import secrets
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from streamdef.commands.answers import digits_in
from streamdef.commands.lockouts import Lockouts
from streamdef.commands.meaning import Command
from streamdef.results import Challenge, Intent, Outcome, Reason, Refused, Utterance

CODE_DIGITS = 4
ANSWER_S = 20.0
REACTION_S = 0.5
"""Nobody reads a code and begins to say it sooner than this. A device does."""
PROMPT_GAP_S = 1.5
"""Digits that follow other words this closely may be the end of a device's prompt."""
PROMPT_END = "now"
"""Our own prompt ends in this word, so the user may answer it at once."""
CANCELS = frozenset({"cancel", "cancel it", "cancel that", "stop", "no", "never mind", "nevermind", "abort"})

CAUSES: dict[Reason, str] = {
    "not_a_command": "That is not one of the commands.",
    "unclear": "That was not clear.",
    "suspect": "That audio looks crafted.",
    "other_voice": "That is not the enrolled voice.",
    "check_failed": "A check could not run.",
    "wrong_code": "Those were not the right digits.",
    "expired": "No answer came in time.",
    "cancelled": "The command was dropped before it was confirmed.",
    "locked": "Too many answers have failed.",
}
WORTH_RETRYING = ("unclear", "check_failed", "wrong_code", "expired")


@dataclass(frozen=True)
class Turn:
    """One utterance, before any of its words are withheld."""

    utterance: Utterance
    words: tuple[str, ...]
    """The final ones, or else all that were heard."""
    command: Command | None = None
    is_answer: bool = False
    is_near: bool = False
    """It is no command, but may have been meant as one."""


@dataclass
class _Pending:
    command: Command
    text: str
    start_s: float
    code: str | None
    asked_s: float
    """On the stream's clock."""
    real_deadline_s: float
    echo_until_s: float
    """Digits that begin before this may be the device's own."""
    was_echoed: bool = False
    words: list[str] = field(default_factory=list)
    may_be_echo: bool = False
    fault: Reason | None = None

    @property
    def length(self) -> int:
        return self.command.pin.length if self.command.pin else CODE_DIGITS


class Dialogue:
    """Of one stream. Times are seconds of its audio."""

    def __init__(self, lockouts: Lockouts) -> None:
        self._lockouts = lockouts
        self._pending: _Pending | None = None

    @property
    def awaits_answer(self) -> bool:
        return self._pending is not None

    def wait(self, now_s: float) -> Iterator[Outcome]:
        pending = self._pending
        if pending and (
            now_s > pending.asked_s + ANSWER_S or self._lockouts.clock() > pending.real_deadline_s
        ):
            yield from self.drop("expired")

    def note_break(self) -> None:
        """The audio has stopped for a while, as with push to talk, so what comes next is not too soon."""
        if self._pending:
            self._pending.echo_until_s = -math.inf

    def drop(self, reason: Reason) -> Iterator[Outcome]:
        """End a challenge that has had no whole answer. Nothing was guessed, so it is no failure."""
        if pending := self._pending:
            self._pending = None
            yield self._refused(reason, pending.command)

    def hear(self, turn: Turn, now_s: float, *, speaks_codes: bool) -> Iterator[Outcome]:
        yield from self.wait(now_s)
        pending, command, fault = self._pending, turn.command, _fault(turn.utterance)
        awaits_echo = bool(speaks_codes and pending and pending.code and not pending.was_echoed)
        if pending and turn.is_answer:
            yield from self._gather(pending, turn, awaits_echo)
        elif pending and not command and " ".join(turn.words) in CANCELS:
            yield from self.drop("cancelled")
        elif pending and (not command or fault or (awaits_echo and command == pending.command)):
            self._overhear(pending, turn)
        elif not command:
            is_plainly_other = fault not in ("suspect", "check_failed") and not turn.is_near
            yield self._refused("not_a_command" if is_plainly_other else fault or "unclear")
        elif fault:
            yield self._refused(fault)
        else:
            yield from self.drop("cancelled")
            yield self._obey(command, turn, now_s)

    def _obey(self, command: Command, turn: Turn, now_s: float) -> Outcome:
        text, start_s = " ".join(turn.words), turn.utterance.start
        if not command.confirm:
            return Intent(command.name, command.slots, text, start_s, turn.utterance.end)
        if self._lockouts.left_s(command.lock):
            return self._refused("locked", command)
        # Never from the stream's generator, which a seed would give away.
        code = None if command.pin else f"{secrets.randbelow(10**CODE_DIGITS):0{CODE_DIGITS}}"
        deadline_s = self._lockouts.clock() + ANSWER_S
        self._pending = _Pending(command, text, start_s, code, now_s, deadline_s, now_s + REACTION_S)
        prompt = f"To confirm say {' '.join(code) if code else 'your PIN'} {PROMPT_END}."
        return Challenge(command.name, dict(command.slots), code, round(now_s + ANSWER_S, 3), prompt)

    def _overhear(self, pending: _Pending, turn: Turn) -> None:
        """Speech that is no answer. It may be the device's prompt, and the code may follow once more."""
        pending.words = []
        has_code = bool(pending.code and pending.code in digits_in(turn.words))
        pending.was_echoed |= has_code
        is_over = has_code and turn.words[-1] == PROMPT_END
        pending.echo_until_s = -math.inf if is_over else turn.utterance.end + PROMPT_GAP_S

    def _gather(self, pending: _Pending, turn: Turn, awaits_echo: bool) -> Iterator[Outcome]:
        if not pending.words:
            pending.may_be_echo = awaits_echo or turn.utterance.start < pending.echo_until_s
            pending.fault = None
        pending.words += turn.words
        pending.fault = pending.fault or _fault(turn.utterance)
        if len(digits := digits_in(pending.words)) < pending.length:
            return
        if pending.may_be_echo and digits == pending.code:
            self._overhear(pending, replace(turn, words=tuple(pending.words)))
            return
        self._pending = None
        yield self._judge(pending, digits, turn.utterance.end)

    def _judge(self, pending: _Pending, digits: str, end_s: float) -> Outcome:
        command = pending.command
        if not self._lockouts.begin_attempt(command.lock):
            return self._refused("locked", command)
        if pending.fault:  # first, so that a refusal never tells another voice that its PIN was right
            return self._refused(pending.fault, command)
        if not (command.pin.matches(digits) if command.pin else digits == pending.code):
            return self._refused("wrong_code", command)
        self._lockouts.succeeded(command.lock)
        return Intent(command.name, command.slots, pending.text, pending.start_s, end_s, confirmed=True)

    def _refused(self, reason: Reason, command: Command | None = None) -> Refused:
        locked_s = math.ceil(self._lockouts.left_s(command.lock)) if command else 0
        message, retry = CAUSES[reason], reason in WORTH_RETRYING and not locked_s
        if retry:
            message += " Say the command again."
        elif locked_s:
            message += f" Try again in {locked_s} seconds."
        if not command:
            return Refused(reason, retry, message)
        return Refused(reason, retry, message, command.name, dict(command.slots), locked_s or None)


def _fault(utterance: Utterance) -> Reason | None:
    outcomes = {finding.outcome for finding in utterance.findings}
    if "failed" in outcomes:
        return "check_failed"
    if utterance.suspect:
        return "suspect"
    if utterance.other_voice:
        return "other_voice"
    return None if utterance.cleared else "unclear"
