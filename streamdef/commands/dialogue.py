"""From judged utterances to intents, challenges and refusals. docs/voice-commands.md gives the rules."""

import math
import secrets
from collections.abc import Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass, field, replace

from streamdef.commands.answers import digits_in
from streamdef.commands.lockouts import Lockouts
from streamdef.commands.meaning import Command, Meaning
from streamdef.events import Challenge, Intent, Outcome, Reason, Refused, Wake
from streamdef.verdict import Status

CODE_DIGITS = 4
ANSWER_S = 20.0
AWAKE_S = 8.0
"""How long after its wake word a command may begin."""
CANCELS = frozenset({"cancel", "cancel it", "cancel that", "stop", "no", "never mind", "nevermind", "abort"})
CAUSES: dict[Reason, str] = {
    "not_a_command": "That is not one of the commands.",
    "unclear": "That was not clear.",
    "suspect": "That audio looks crafted.",
    "other_voice": "That is not the enrolled voice.",
    "check_failed": "A check could not run.",
    "incomplete": "Some of the audio is missing.",
    "wrong_code": "Those were not the right digits.",
    "expired": "No answer came in time.",
    "cancelled": "The command was dropped before it was confirmed.",
    "locked": "Too many answers have failed.",
}
REASONS: dict[Status, Reason] = {
    Status.CHECK_FAILED: "check_failed",
    Status.SUSPECT: "suspect",
    Status.OTHER_VOICE: "other_voice",
    Status.INCOMPLETE: "incomplete",
}
WORTH_RETRYING = ("unclear", "check_failed", "incomplete", "wrong_code", "expired")


@dataclass(frozen=True)
class Turn:
    """What the gate lets the dialogue know of an utterance."""

    status: Status
    words: tuple[str, ...]
    """The final words, or else all that were heard."""
    start_s: float
    end_s: float
    meaning: Meaning | None = None
    """The meaning of the words, only if they were cleared."""
    is_answer: bool = False
    is_meant: bool = False
    """Whether the utterance is a command, or was probably meant as one."""
    is_asleep: bool = False
    """Whether it is a command that had no wake word."""


@dataclass
class _Pending:
    turn: Turn
    command: Command
    rest: Sequence[Command]
    """The commands that were said after this one. They wait for its answer, and fall with it."""
    catalogue: object
    code: str | None
    asked_s: float
    """When the challenge was given, on the stream's clock."""
    real_deadline_s: float
    words: list[str] = field(default_factory=list)
    """The words of the answer so far."""
    status: Status = Status.CLEARED

    @property
    def length(self) -> int:
        return self.command.pin.length if self.command.pin else CODE_DIGITS


def fresh_code() -> str:
    """Digits to say backwards. However often a device reads them aloud, it never says the answer.

    They come from the system's entropy: a seed would give the stream's generator away.
    """
    while True:
        code = f"{secrets.randbelow(10**CODE_DIGITS):0{CODE_DIGITS}}"
        if code[::-1] not in 2 * code:
            return code


class Dialogue:
    """Turns one stream's utterances into intents, challenges and refusals. Times are seconds of its audio."""

    def __init__(self, lockouts: Lockouts) -> None:
        self._lockouts = lockouts
        self._pending: _Pending | None = None

    @property
    def awaits_answer(self) -> bool:
        return self._pending is not None

    def wait(self, now_s: float, catalogue: object) -> Iterator[Outcome]:
        """End a challenge whose time is up, or whose command file the stream no longer has."""
        if not (pending := self._pending):
            return
        if catalogue is not pending.catalogue:
            yield from self.drop("cancelled")
        elif now_s > pending.asked_s + ANSWER_S or self._lockouts.clock() > pending.real_deadline_s:
            yield from self.drop("expired")

    def drop(self, reason: Reason) -> Iterator[Outcome]:
        """End a challenge that has had no whole answer. Nothing was guessed, so it is no failure."""
        if pending := self._pending:
            self._pending = None
            yield self._refused(reason, pending.command)

    def hear(self, turn: Turn, now_s: float, catalogue: object) -> Iterator[Outcome | Wake]:
        yield from self.wait(now_s, catalogue)
        pending, commands = self._pending, turn.meaning.commands if turn.meaning else ()
        if pending and turn.is_answer:
            yield from self._gather(pending, turn, now_s)
        elif pending and not commands and " ".join(turn.words) in CANCELS:
            yield from self.drop("cancelled")
        elif pending and commands[:1] in ((), (pending.command,)):  # a device's prompt, or its reading back
            pending.words = []
        elif commands:
            yield from self.drop("cancelled")
            yield from self._obey(commands, turn, now_s, catalogue)
        elif turn.meaning:
            yield Wake(round(turn.end_s + AWAKE_S, 3))
        elif turn.is_meant or turn.status.is_alarm or turn.status == Status.INCOMPLETE:
            yield self._refused(REASONS.get(turn.status, "unclear"))
        elif turn.is_asleep:
            yield Refused("not_a_command", retry=False, message="That had no wake word.")
        else:
            yield self._refused("not_a_command")

    def _obey(
        self, commands: Sequence[Command], turn: Turn, now_s: float, catalogue: object
    ) -> Iterator[Outcome]:
        for count, command in enumerate(commands, 1):
            if command.confirm:
                yield self._challenge(command, commands[count:], turn, now_s, catalogue)
                return
            yield _intent(command, turn)

    def _challenge(
        self, command: Command, rest: Sequence[Command], turn: Turn, now_s: float, catalogue: object
    ) -> Outcome:
        if self._lockouts.left_s(command.lock):
            return self._refused("locked", command)
        code = None if command.pin else fresh_code()
        self._pending = _Pending(
            turn, command, rest, catalogue, code, now_s, self._lockouts.clock() + ANSWER_S
        )
        prompt = f"To confirm, say {' '.join(code)} backwards." if code else "To confirm, say your PIN."
        return Challenge(command.name, deepcopy(command.slots), code, round(now_s + ANSWER_S, 3), prompt)

    def _gather(self, pending: _Pending, turn: Turn, now_s: float) -> Iterator[Outcome]:
        """Add an utterance to the answer, and judge that once it is whole.

        Digits add up across pauses, unless an utterance is a whole answer by itself.
        """
        if not pending.words or len(digits_in(turn.words)) >= pending.length:
            pending.words, pending.status = [], Status.CLEARED
        pending.words += turn.words
        pending.status = Status.worst([pending.status, turn.status])
        digits = digits_in(pending.words)
        while pending.code and digits.startswith(pending.code):  # the device's own voice
            digits = digits.removeprefix(pending.code)
        if not digits:
            pending.words = []
        elif len(digits) >= pending.length:
            self._pending = None
            yield (outcome := self._judge(pending, digits, turn.end_s))
            if isinstance(outcome, Intent):
                yield from self._obey(pending.rest, pending.turn, now_s, pending.catalogue)

    def _judge(self, pending: _Pending, digits: str, end_s: float) -> Outcome:
        command, asked = pending.command, pending.turn
        if not self._lockouts.begin_attempt(command.lock):
            return self._refused("locked", command)
        if (
            pending.status != Status.CLEARED
        ):  # first, so that another voice never learns that its PIN was right
            return self._refused(REASONS.get(pending.status, "unclear"), command)
        if not (command.pin.matches(digits) if command.pin else digits[::-1] == pending.code):
            return self._refused("wrong_code", command)
        self._lockouts.succeeded(command.lock)
        return replace(_intent(command, asked), end=end_s, confirmed=True)

    def _refused(self, reason: Reason, command: Command | None = None) -> Refused:
        locked_s = math.ceil(self._lockouts.left_s(command.lock)) if command else 0
        message, retry = CAUSES[reason], reason in WORTH_RETRYING and not locked_s
        if retry:
            message += " Say the command again."
        elif locked_s:
            message += f" Try again in {locked_s} seconds."
        if not command:
            return Refused(reason, retry, message)
        return Refused(reason, retry, message, command.name, deepcopy(command.slots), locked_s or None)


def _intent(command: Command, turn: Turn) -> Intent:
    """The intent for a command. Of several commands in one utterance, each has its own words."""
    words = command.words if turn.meaning and len(turn.meaning.commands) > 1 else turn.words
    slots = deepcopy(command.slots)
    return Intent(command.name, slots, " ".join(words), turn.start_s, turn.end_s, sentence=command.sentence)
