"""The rules of a challenge, on utterances that have had their verdict."""

from dataclasses import replace
from itertools import cycle

import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamdef import Finding
from streamdef.commands import dialogue
from streamdef.commands.answers import ANSWERS, digits_in
from streamdef.commands.dialogue import Dialogue, Turn
from streamdef.commands.lockouts import Lockouts
from streamdef.commands.meaning import Command, Meaning
from streamdef.commands.pin import Pin
from streamdef.decoding.spoken import number_forms
from streamdef.verdict import Verdict

COMMANDS = {
    "unlock": Command("Unlock", {"door": "front"}, confirm=True),
    "disarm": Command("Disarm", {}, confirm=True, pin=Pin.of("52013")),
    "light": Command("Light", {}),
}
CODE, ANSWER = "four seven one nine", "nine one seven four"
PROMPT = f"to confirm say {CODE} backwards"


class Talk:
    def __init__(self):
        self.now_s = self.real_s = 0.0
        self.lockouts = Lockouts(lambda: self.real_s)
        self.dialogue = Dialogue(self.lockouts)

    def events(self, text, outcome="clear", gap_s=2.0):
        words, start = tuple(text.split()), self.now_s + gap_s
        self.now_s = start + 1
        status = Verdict.of([Finding("any", outcome, 0, 0)], has_words=True, is_guarded=True).status
        commands = tuple(filter(None, map(COMMANDS.get, text.split(" and "))))
        meaning = Meaning(commands) if commands and status.passes else None
        is_answer = self.dialogue.awaits_answer and ANSWERS.accepts(words)
        turn = Turn(status, words, start, self.now_s, meaning, is_answer, is_meant=text in COMMANDS)
        return list(self.dialogue.hear(turn, self.now_s, COMMANDS))

    def say(self, *texts, **how):
        return [getattr(event, "reason", event.type) for text in texts for event in self.events(text, **how)]


@pytest.fixture
def talk(monkeypatch):
    monkeypatch.setattr(dialogue.secrets, "randbelow", lambda _: 4719)
    return Talk()


@pytest.mark.parametrize(
    "answer",
    [
        [ANSWER],
        ["ninety one seventy four"],
        ["nine one", "seven", "four"],
        ["ninety", "one seventy four"],
        ["nine thousand one hundred and seventy four"],
    ],
)
def test_the_code_releases_the_intent_once(talk, answer):
    (challenge,) = talk.events("unlock")
    assert (challenge.name, challenge.slots, challenge.code) == ("Unlock", {"door": "front"}, "4719")
    challenge.slots["door"] = "changed by the program"
    (intent,) = [event for part in answer for event in talk.events(part)]
    assert (intent.type, intent.slots, intent.confirmed) == ("intent", {"door": "front"}, True)
    assert talk.say(ANSWER) == ["not_a_command"]


@pytest.mark.parametrize(
    "answer", ["nine one seven five", f"{ANSWER} two", f"two {ANSWER}", f"{ANSWER} {ANSWER}"]
)
def test_a_wrong_or_longer_answer_uses_the_code_up(talk, answer):
    assert talk.say("unlock", answer, ANSWER) == ["challenge", "wrong_code", "not_a_command"]


@pytest.mark.parametrize(
    ("outcome", "reason"),
    [
        ("suspect", "suspect"),
        ("other_voice", "other_voice"),
        ("failed", "check_failed"),
        ("incomplete", "incomplete"),
        ("doubted", "unclear"),
    ],
)
def test_every_part_of_a_command_and_its_answer_must_be_cleared(talk, outcome, reason):
    assert talk.say("unlock", "light", outcome=outcome) == [reason, reason]
    assert talk.say("unlock") + talk.say("nine one", outcome=outcome) == ["challenge"]
    assert talk.say("seven four") == [reason]


def test_a_code_expires_by_either_clock(talk):
    assert talk.say("unlock") + talk.say(ANSWER, gap_s=20)[:1] == ["challenge", "expired"]
    talk.say("unlock")
    talk.real_s += 21  # a pipe that has sent nothing
    assert talk.say(ANSWER) == ["expired", "not_a_command"]


def test_another_command_ends_the_challenge(talk):
    assert talk.say("unlock", "light", ANSWER) == ["challenge", "cancelled", "intent", "not_a_command"]


def test_the_user_can_call_it_off(talk):
    assert talk.say("unlock", "cancel", ANSWER) == ["challenge", "cancelled", "not_a_command"]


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
    assert talk.say("unlock", ANSWER)[-1] == "intent"
    assert talk.say("unlock") == ["challenge"]
    assert talk.events("one one one one")[0].locked_s is None


def test_a_challenge_that_was_opened_before_the_lock_is_no_free_guess(talk):
    talk.say("unlock")
    for _ in range(3):
        talk.lockouts.begin_attempt("Unlock")
    assert talk.say(ANSWER) == ["locked"]


@pytest.mark.parametrize("gap_s", [0.0, 0.8, 2.0])
@pytest.mark.parametrize(
    "echo",
    [
        [CODE],
        [CODE, CODE],
        [f"{CODE} {CODE}"],
        CODE.split(),
        ["forty seven", "nineteen"],
        [PROMPT],
        [PROMPT, PROMPT],
        ["to confirm say", CODE, "backwards"],
        ["to confirm say four seven", "one nine", "backwards"],
        [f"your code is {CODE}", CODE, CODE],
        ["unlock", PROMPT],
    ],
    ids=" / ".join,
)
def test_a_device_that_speaks_the_code_does_not_confirm_it_and_the_user_then_does(talk, echo, gap_s):
    talk.say("unlock")
    assert talk.say(*echo, gap_s=gap_s) == []
    assert talk.say(ANSWER, gap_s=gap_s) == ["intent"]


def test_the_device_is_not_the_enrolled_voice_and_that_costs_the_user_nothing(talk):
    talk.say("unlock")
    assert talk.say(CODE, PROMPT, outcome="other_voice") + talk.say(ANSWER) == ["intent"]


def test_the_user_may_answer_on_the_heels_of_the_device(talk):
    assert talk.say("unlock", f"{CODE} {ANSWER}") == ["challenge", "intent"]


def test_no_code_is_its_own_answer_however_it_is_repeated_or_cut(monkeypatch):
    draws = cycle(range(10_000))
    monkeypatch.setattr(dialogue.secrets, "randbelow", lambda _: next(draws))
    codes = {dialogue.fresh_code() for _ in range(10_000)}
    assert len(codes) == 7920
    assert [code for code in codes if code[::-1] in code * 3] == []


def test_a_pin_stands_in_for_the_code(talk):
    assert talk.events("disarm")[0].code is None
    assert talk.say("fifty two", "oh one three") == ["intent"]
    assert talk.say("disarm", "five two oh one four") == ["challenge", "wrong_code"]


def test_a_shown_code_does_not_wipe_out_guesses_at_a_pin(talk, monkeypatch):
    monkeypatch.setitem(COMMANDS, "shed", replace(COMMANDS["disarm"], pin=None))
    monkeypatch.setitem(COMMANDS, "safe", replace(COMMANDS["disarm"], name="Safe"))
    for _ in range(3):
        assert talk.say("disarm", "one one one one one", "shed", ANSWER)[1::2] == ["wrong_code", "intent"]
    assert talk.say("disarm", "safe") == ["locked", "locked"]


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


def test_commands_after_a_risky_one_wait_for_its_answer_and_fall_with_it(talk):
    assert talk.say("light and unlock and light") == ["intent", "challenge"]
    assert talk.say(ANSWER) == ["intent", "intent"]
    assert talk.say("unlock and light", "one one one one") == ["challenge", "wrong_code"]
    assert talk.say("unlock and disarm", ANSWER) == ["challenge", "intent", "challenge"]
