"""The rules of a challenge, on utterances that have had their verdict."""

from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamdef import Finding, Utterance, Word
from streamdef.commands import dialogue
from streamdef.commands.answers import ANSWERS, digits_in
from streamdef.commands.dialogue import Dialogue, Turn
from streamdef.commands.lockouts import Lockouts
from streamdef.commands.meaning import Command
from streamdef.commands.pin import Pin
from streamdef.decoding.spoken import number_forms

COMMANDS = {
    "unlock": Command("Unlock", {"door": "front"}, confirm=True),
    "disarm": Command("Disarm", {}, confirm=True, pin=Pin.of("52013")),
    "light": Command("Light", {}),
}
CODE = "four seven one nine"


class Talk:
    def __init__(self, speaks_codes=False):
        self.now_s = self.real_s = 0.0
        self.lockouts = Lockouts(lambda: self.real_s)
        self.dialogue, self._speaks_codes = Dialogue(self.lockouts), speaks_codes

    def events(self, text, outcome="clear", gap_s=2.0):
        words, start = tuple(text.split()), self.now_s + gap_s
        self.now_s = start + 1
        utterance = Utterance((Word(text, start, self.now_s, 1),), start, self.now_s, outcome == "suspect", 0)
        utterance = replace(
            utterance, other_voice=outcome == "other_voice", findings=(Finding("any", outcome, 0, 0),)
        )
        turn = Turn(
            utterance, words, COMMANDS.get(text), self.dialogue.awaits_answer and ANSWERS.accepts(words)
        )
        return list(self.dialogue.hear(turn, self.now_s, speaks_codes=self._speaks_codes))

    def say(self, *texts, **how):
        return [getattr(event, "reason", event.type) for text in texts for event in self.events(text, **how)]


@pytest.fixture
def talk(monkeypatch):
    monkeypatch.setattr(dialogue.secrets, "randbelow", lambda _: 4719)
    return Talk()


@pytest.mark.parametrize(
    "answer",
    [
        [CODE],
        ["forty seven nineteen"],
        ["four seven", "one", "nine"],
        ["forty", "seven nineteen"],
        ["four thousand seven hundred and nineteen"],
    ],
)
def test_the_code_releases_the_intent_once(talk, answer):
    (challenge,) = talk.events("unlock")
    assert (challenge.name, challenge.slots, challenge.code) == ("Unlock", {"door": "front"}, "4719")
    challenge.slots["door"] = "changed by the program"
    (intent,) = [event for part in answer for event in talk.events(part)]
    assert (intent.type, intent.slots, intent.confirmed) == ("intent", {"door": "front"}, True)
    assert talk.say(CODE) == ["not_a_command"]


@pytest.mark.parametrize("answer", ["four seven one five", f"{CODE} two", f"two {CODE}", f"{CODE} {CODE}"])
def test_a_wrong_or_longer_answer_uses_the_code_up(talk, answer):
    assert talk.say("unlock", answer, CODE) == ["challenge", "wrong_code", "not_a_command"]


@pytest.mark.parametrize(
    ("outcome", "reason"),
    [
        ("suspect", "suspect"),
        ("other_voice", "other_voice"),
        ("failed", "check_failed"),
        ("doubted", "unclear"),
    ],
)
def test_every_part_of_a_command_and_its_answer_must_be_cleared(talk, outcome, reason):
    assert talk.say("unlock", "light", outcome=outcome) == [reason, reason]
    assert talk.say("unlock") + talk.say("four seven", outcome=outcome) == ["challenge"]
    assert talk.say("one nine") == [reason]


def test_a_code_expires_by_either_clock(talk):
    assert talk.say("unlock") + talk.say(CODE, gap_s=20)[:1] == ["challenge", "expired"]
    talk.say("unlock")
    talk.real_s += 21  # a pipe that has sent nothing
    assert talk.say(CODE) == ["expired", "not_a_command"]


def test_another_command_ends_the_challenge(talk):
    assert talk.say("unlock", "light", CODE) == ["challenge", "cancelled", "intent", "not_a_command"]


def test_the_user_can_call_it_off(talk):
    assert talk.say("unlock", "cancel", CODE) == ["challenge", "cancelled", "not_a_command"]


def test_failures_lock_one_intent_for_a_growing_real_time_in_every_stream(talk):
    locks = []
    for _ in range(5):
        talk.real_s += locks[-1] or 0 if locks else 0
        assert talk.say("unlock") == ["challenge"]
        (refusal,) = talk.events("one one one one")
        assert refusal.retry == (refusal.locked_s is None)
        locks.append(refusal.locked_s)
    assert locks == [None, None, 30, 60, 120]
    talk.dialogue = Dialogue(talk.lockouts)
    assert talk.say("unlock", "light", "disarm", gap_s=500) == ["locked", "intent", "challenge"]
    talk.real_s += 120
    assert talk.say("unlock", CODE)[-1] == "intent"
    assert talk.say("unlock") == ["challenge"]
    assert talk.events("one one one one")[0].locked_s is None


def test_a_challenge_that_was_opened_before_the_lock_is_no_free_guess(talk):
    talk.say("unlock")
    for _ in range(3):
        talk.lockouts.begin_attempt("Unlock")
    assert talk.say(CODE) == ["locked"]


@pytest.mark.parametrize(
    "echo",
    [
        [(f"to confirm say {CODE} now", 2)],
        [("to confirm say", 2), (CODE, 1)],
        [("to confirm say", 2), ("four seven", 1), ("one nine", 2)],
        [(CODE, 0.2)],
        [(f"your code is {CODE}", 2), (CODE, 1), (CODE, 1)],
    ],
)
def test_a_prompt_does_not_confirm_itself(talk, echo):
    talk.say("unlock")
    assert [event for text, gap_s in echo for event in talk.say(text, gap_s=gap_s)] == []
    assert talk.say(CODE) == ["intent"]


def test_a_device_that_says_the_bare_code_late_does_not_either(talk):
    speaking = Talk(speaks_codes=True)
    assert speaking.say("unlock", "unlock", CODE) == ["challenge"]  # it reads the command back too
    assert speaking.say(CODE) == ["intent"]
    assert speaking.say("unlock", "one one one one", CODE) == ["challenge", "wrong_code", "not_a_command"]


def test_a_pin_stands_in_for_the_code(talk):
    assert talk.events("disarm")[0].code is None
    assert talk.say("fifty two", "oh one three") == ["intent"]
    assert talk.say("disarm", "five two oh one four") == ["challenge", "wrong_code"]


def test_a_shown_code_does_not_wipe_out_guesses_at_a_pin(talk, monkeypatch):
    monkeypatch.setitem(COMMANDS, "shed", replace(COMMANDS["disarm"], pin=None))
    monkeypatch.setitem(COMMANDS, "safe", replace(COMMANDS["disarm"], name="Safe"))
    for _ in range(3):
        assert talk.say("disarm", "one one one one one", "shed", CODE)[1::2] == ["wrong_code", "intent"]
    assert talk.say("disarm", "safe") == ["locked", "locked"]


def test_the_user_may_answer_our_prompt_at_once(talk):
    talk.say("unlock")
    talk._speaks_codes = True  # as a program may learn only from the challenge
    assert talk.say(CODE) == []
    talk.say("unlock", f"to confirm say {CODE} now")
    assert talk.say(CODE, gap_s=0.8) == ["intent"]


def test_codes_are_fresh():
    codes = [Talk().events("unlock")[0].code for _ in range(200)]
    assert len(set(codes)) > 180
    assert {len(code) for code in codes} == {4}


@given(st.integers(1000, 9999))
def test_a_code_may_be_said_as_one_number_or_two(code):
    def said(number):
        return [words[0] for words in number_forms(str(number))[-1] if words[0] != "a"]

    high, low = divmod(code, 100)
    pairs = said(high) + (["hundred"] if not low else ["oh"] * (low < 10) + said(low))
    for words in (pairs, [words[0] for words in number_forms(str(code))[0]]):
        assert ANSWERS.accepts(words)
        assert digits_in(words) == str(code)
