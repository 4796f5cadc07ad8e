import fcntl
import io
import logging
import os
import pty
import re
import signal
import struct
import subprocess
import termios
from contextlib import suppress
from types import SimpleNamespace

import pytest
import soundfile
from rich.cells import cell_len
from rich.console import Console

from streamdef import Commit, Draft, Finding, Language, Ready, Word
from streamdef.ui import listening
from streamdef.ui.screen import Screen
from tests.support import STREAMDEF, released


def words(text):
    return tuple(Word(word, n, n + 0.5, 0.9) for n, word in enumerate(text.split()))


def render(renderable, width=80, height=24):
    console = Console(file=io.StringIO(), width=width, height=height)
    console.print(renderable)
    return console.file.getvalue()


def screen(committed="hello there", behind_s=0.0, is_paused=False, saved_in=()):
    meters = {"level": 0.1, "delays_s": [0.8], "time_s": 65, "chunks_s": [0.4, 0.9], "real_time_factor": 0.25}
    screen = Screen(
        SimpleNamespace(**meters, behind_s=behind_s, is_paused=is_paused), saved_in, has_keys=True
    )
    for event in (
        Ready("[red]USB\x1b", "cpu int8", "guard"),
        Commit(words(committed)),
        Draft(words("my frien")),
    ):
        screen.update(event)
    return screen


def test_the_screen_shows_the_text_the_level_and_where_it_is_saved():
    shown = render(screen(saved_in=["notes.txt"]))
    assert all(
        part in shown for part in ("hello there my frien", "-20 dB", "notes.txt", "01:05", "Space: pause")
    )
    assert not any(part in shown for part in ("chunks", "int8", "guard", "factor"))
    assert "--output" in render(screen())
    assert "Paused: nothing is heard" in render(screen(is_paused=True))


def test_the_details_are_behind_a_key():
    (shown := screen()).has_details = True
    assert all(
        part in render(shown) for part in ("━┫━━━━┫", "0.80 s", "0.25", "guard", "cpu int8", "[red]USB?")
    )


def test_a_doubt_is_told_in_words():
    pay, nine = words("pay nine")
    heard = pay, Word("nine", 1, 1.5, 0.9, True, "five"), Word("now", 2, 2.5, 0.9, True, "")
    shown = screen()
    finished = render(shown.update(released(heard, Finding("words", "doubted", nine.start, nine.end))))
    assert finished.split(None, 1)[1].strip() == 'pay nine now  ("nine" may be "five")'
    assert "Underlined words may have been misheard" in render(shown)


def test_another_language_is_announced_and_takes_the_gibberish_away():
    shown = screen()
    shown.update(Language("de"))
    assert "hello" not in render(shown)
    assert render(shown.update(released(words("ja")))).split()[-3:] == ["German.", "00:00", "ja"]


def test_draft_and_committed_words_look_different():
    styles = {segment.text.strip(): segment.style for segment in Console(width=80).render(screen())}
    assert styles["my frien"].italic
    assert not any(style and style.italic for text, style in styles.items() if "hello" in text)


@pytest.mark.parametrize(("width", "height"), [(80, 24), (40, 10), (200, 60)])
def test_long_speech_fits_any_size_and_shows_its_end(width, height):
    lines = render(screen("word " * 500), width, height).splitlines()
    assert len(lines) < height
    assert {cell_len(line) for line in lines} == {width}
    assert "frien" in "".join(lines)


def test_falling_behind_is_shown():
    assert "Words are 4 s late, but none is lost" in render(screen(behind_s=4))


def test_a_suspect_utterance_shows_its_readings():
    shown = screen()
    plain = Finding("plain", "suspect", 0, 1, 3.2, "unlock the door")
    finished = render(
        shown.update(released(words("hi"), plain, Finding("probes", "clear", 0, 1, 0.1, "high")))
    )
    assert all(
        part in finished for part in ("SUSPECT", "hi", "without the defense", "unlock the door", "high")
    )
    shown.has_details = True
    assert "1 suspect" in render(shown)


def test_hard_speech_is_ordinary_text_with_advice_and_no_accusation():
    shown = screen()
    shown.update(Draft(()))
    finished = render(shown.update(released(words("hi there"), Finding("support", "unsupported", 0, 1, 2.0))))
    assert "hi there  (too hard to check)" in finished
    assert all(part in render(shown, 200) for part in ("too hard to check", "come closer"))
    assert "SUSPECT" not in finished
    shown.has_details = True
    assert "0 suspect" in render(shown)
    assert "too hard" not in render(shown.update(released(words("hi"), Finding("support", "clear", 0, 1))))
    assert "too hard" not in render(shown)


def test_an_attack_is_not_excused_as_hard_speech():
    shown = screen()
    shown.update(Draft(()))
    findings = Finding("probes", "suspect", 0, 1, 3.2, "high"), Finding("support", "unsupported", 0, 1, 2.0)
    finished = render(shown.update(released(words("hi"), *findings)))
    assert "SUSPECT" in finished
    assert "too hard" not in finished + render(shown)


def test_a_warning_is_printed_above_the_live_screen(monkeypatch):
    out, err = (Console(file=io.StringIO(), force_terminal=True, _environ={"TERM": "xterm"}) for _ in "12")
    monkeypatch.setattr(listening, "out", out)
    monkeypatch.setattr(listening, "err", err)
    monkeypatch.setattr(logging.getLogger("streamdef"), "handlers", [])
    meters = SimpleNamespace(level=0, delays_s=[], time_s=0, chunks_s=[], real_time_factor=0, behind_s=0)
    meters.is_hearing, meters.is_paused = True, False
    with listening._screen(meters):
        logging.getLogger("streamdef.audio").warning("unplugged")
        logging.getLogger("streamdef.live").warning("behind")
    assert "behind" not in out.file.getvalue()
    before, after = out.file.getvalue().split("streamdef: unplugged")
    assert "\x1b[2K" in before  # the screen was taken away first
    assert "Ctrl-C" in after


def test_the_real_ui_survives_a_resize(model, sentence, tmp_path):
    soundfile.write(tmp_path / "a.wav", sentence, 16_000)
    ours, theirs = pty.openpty()
    fcntl.ioctl(ours, termios.TIOCSWINSZ, struct.pack("4H", 24, 80, 0, 0))
    env = {name: value for name, value in os.environ.items() if name not in ("COLUMNS", "LINES")}
    command = [*STREAMDEF, "listen", "--replay", tmp_path / "a.wav", "--seed", "0", "--no-written"]
    process = subprocess.Popen(
        command, stdin=theirs, stdout=theirs, stderr=theirs, env=env | {"TERM": "xterm"}
    )
    os.close(theirs)
    shown, resized = b"", False
    with suppress(OSError):  # how a terminal says that the program has gone
        while data := os.read(ours, 65_536):
            shown += data
            if b"Ctrl-C" in shown and not resized:
                resized = fcntl.ioctl(ours, termios.TIOCSWINSZ, struct.pack("4H", 12, 50, 0, 0))
                process.send_signal(signal.SIGWINCH)
                os.write(ours, b"d")
    assert termios.tcgetattr(ours)[3] & termios.ECHO
    assert b"real-time factor" in shown
    os.close(ours)
    assert process.wait() == 0
    assert "five five five" in shown.decode()
    assert all(
        f"╭─ streamdef 00:0X {'─' * (width - 20)}╮"
        in re.sub(r"00:0\d", "00:0X", re.sub(r"\x1b\[\d+m", "", shown.decode()))
        for width in (80, 50)
    )
