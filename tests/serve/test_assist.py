"""What Home Assistant gets over Wyoming, with the toy models. tests/home_assistant has the real one."""

import asyncio
import socket

import pytest
from zeroconf.asyncio import AsyncServiceBrowser, AsyncZeroconf

from streamdef.commands import dialogue, entry
from streamdef.commands.pin import Pin
from streamdef.serve import discovery
from streamdef.serve.options import HomeAssistant
from tests.serve.clients import pcm

FILE = """
language: en
skip_words: [five]
intents:
  Light: {data: [{sentences: ["one {1..4:n}"]}]}
  Fan: {data: [{sentences: ["three three two"]}]}
  Unlock: {data: [{sentences: ["two two"], metadata: %s}]}
"""
PROMPT, ANSWER = "Streamdef asks for 3 4 1 3 backwards", "three one four three"


@pytest.fixture
def ask(serve, tmp_path, agreeing_hmms, monkeypatch):
    monkeypatch.setattr(dialogue.secrets, "randbelow", lambda _: 3413)

    def start(metadata="{confirm: true}"):
        (tmp_path / "c.yaml").write_text(FILE % metadata)
        server = serve({"commands": tmp_path / "c.yaml"} if metadata else {})

        def ask(*texts, **wanted):
            replies = (server.assist(pcm(text), **wanted) for text in texts)
            return [reply if isinstance(reply, str) else reply[0]["code"] for reply in replies]

        return ask

    return start


def test_a_command_is_spelled_as_in_its_file_and_other_speech_is_free_text(ask):
    assert ask()("one four", "four four", "four, one four") == ["one 4", "Four four.", "Four one four."]


def test_a_risky_command_is_given_only_after_its_answer(ask):
    assert ask()("two two", ANSWER, ANSWER) == [PROMPT, "two two", "Three. One four three."]


def test_an_answer_may_come_in_parts_and_a_wrong_one_is_an_error(ask):
    ask = ask()
    assert ask("two two", "three one", "four three") == [PROMPT, PROMPT, "two two"]
    assert ask("two two", "one one one one") == [PROMPT, "wrong_code"]


def test_a_skip_word_is_no_way_round_the_challenge(ask):
    assert ask()("two five two") == [PROMPT]


def test_a_pin_is_asked_for_and_never_passed_on(ask):
    ask = ask(f"{{pin: {Pin.of('3143').stored()}}}")
    assert ask("two two", ANSWER, ANSWER) == ["Streamdef asks for your PIN", "two two", "not_a_command"]


def test_free_text_about_a_lock_gets_a_challenge_with_no_flag(ask, monkeypatch):
    monkeypatch.setattr(entry, "_speaks_of_entry", lambda text: "two" in text)
    assert ask(None)("four two", ANSWER, "four") == [PROMPT, "Four two.", "Four."]


def test_a_hot_word_is_no_way_round_that(ask, monkeypatch):
    monkeypatch.setattr(entry, "_speaks_of_entry", lambda text: "two" in text)
    assert ask(None)("four two", transcript_names=["Two"]) == [PROMPT]


def test_an_answer_with_more_words_after_it_does_nothing(ask):
    assert ask()("two two", f"{ANSWER}, one four") == [PROMPT, "cancelled"]


def test_a_command_among_other_words_of_the_same_voice_is_passed_on_whole(ask):
    assert ask()("four four three three two") == ["Four four three. Three. Two."]


def test_the_server_starts_while_home_assistant_is_down_but_takes_no_request(serve, caplog):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        home = HomeAssistant(f"http://127.0.0.1:{closed.getsockname()[1]}", "the-secret")
        assert serve(home_assistant=home).assist(pcm("four"))[0]["code"] == "no_house"
    assert "not known yet" in caplog.text
    assert "the-secret" not in caplog.text + repr(home)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--home-assistant", "http://127.0.0.1:1", "--wyoming", 0], "STREAMDEF_HOME_ASSISTANT_TOKEN"),
        (["--home-assistant", "http://me:the-secret@127.0.0.1:1", "--wyoming", 0], "a plain URL"),
    ],
)
def test_bad_flags_get_one_line(cli, flags, cause):
    result = cli("serve", *flags)
    assert (result.code, cause in result.err, "the-secret" in result.err) == (1, True, False)


def test_only_a_server_beyond_loopback_has_addresses_to_announce():
    assert (discovery.addresses_of("127.0.0.1"), discovery.addresses_of("192.0.2.7")) == ([], ["192.0.2.7"])


def test_an_announcement_is_found_on_loopback():
    async def browse():
        names = asyncio.Queue()
        async with discovery.announced(["127.0.0.1"], 10300), AsyncZeroconf(interfaces=["127.0.0.1"]) as own:
            handlers = [lambda name, **_: names.put_nowait(name)]
            async with AsyncServiceBrowser(own.zeroconf, discovery.SERVICE, handlers):
                return await own.async_get_service_info(discovery.SERVICE, await names.get())

    info = asyncio.run(asyncio.wait_for(browse(), 20))
    assert (info.port, info.parsed_addresses()) == (10300, ["127.0.0.1"])
