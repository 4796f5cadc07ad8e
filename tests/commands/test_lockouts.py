"""Failed answers are counted on disk."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from streamdef import Recognizer, StreamdefError
from streamdef.commands.lockouts import Lockouts
from tests.commands.test_streams import ANSWER, commands, outcomes, write  # noqa: F401
from tests.support import say

THREE_GUESSES = """
from streamdef.commands.lockouts import Lockouts
assert all(Lockouts().begin_attempt("Unlock") for _ in range(3))
"""

pytestmark = pytest.mark.usefixtures("commands")


@pytest.fixture
def hear(tmp_path):
    return lambda text: outcomes(
        Recognizer(seed=0).transcribe(say(text), commands=tmp_path / "c.yaml").outcomes
    )


@pytest.fixture
def state(tmp_path, monkeypatch):
    monkeypatch.setenv("STREAMDEF_STATE", str(tmp_path / "state"))
    return tmp_path / "state"


def test_a_lock_outlasts_its_process_and_holds_for_all_that_share_its_folder(hear, state, monkeypatch):
    subprocess.run([sys.executable, "-c", THREE_GUESSES], check=True)
    assert hear(f"two two, {ANSWER}") == ["locked", "not_a_command"]
    monkeypatch.setenv("STREAMDEF_STATE", str(state.with_name("other")))
    assert hear(f"two two, {ANSWER}") == ["challenge", "intent"]


def test_guesses_at_the_same_moment_are_all_counted():
    with ThreadPoolExecutor(8) as pool:
        assert sum(pool.map(lambda _: Lockouts().begin_attempt("Unlock"), range(8))) == 3


def test_a_folder_that_cannot_be_used_is_refused_at_the_start(state, cli, spoken, tmp_path):
    state.write_text("a file")
    result = cli("transcribe", spoken(f"two two, {ANSWER}"), "--commands", tmp_path / "c.yaml")
    assert (result.code, result.out.strip(), result.err.count("\n")) == (1, "", 1)
    assert "STREAMDEF_STATE" in result.err


def test_commands_with_no_challenge_do_not_need_it(state, hear, tmp_path):
    state.write_text("a file")
    (tmp_path / "c.yaml").write_text("{language: en, intents: {Go: {data: [sentences: [one two]]}}}")
    assert hear("one two") == ["intent"]


def test_an_answer_that_cannot_be_counted_confirms_nothing(state, tmp_path):
    stream = Recognizer(seed=0).stream(commands=tmp_path / "c.yaml")
    assert outcomes(stream.push(say("two two,"))) == ["challenge"]
    state.rename(tmp_path / "gone")
    state.write_text("a file")
    with pytest.raises(StreamdefError, match="cannot count"):
        stream.push(say(f"{ANSWER},"))
    assert outcomes(stream.close()) == []


@pytest.mark.parametrize(
    "content",
    ["", "[1]", '{"version": 2}', '{"version": 1, "until": "soon"}'],
)
def test_a_damaged_count_is_no_fresh_start(state, hear, content):
    hear("two two, one one one one")
    (record,) = state.glob("locks/*.json")
    record.write_text(content)
    with pytest.raises(StreamdefError, match=record.name):
        hear(f"two two, {ANSWER}")
