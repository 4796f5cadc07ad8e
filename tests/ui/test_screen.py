import fcntl
import io
import logging
import os
import pty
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

from streamdef import Commit, Draft, Finding, Ready, Word
from streamdef.ui import listening
from streamdef.ui.screen import Screen
from tests.support import STREAMDEF, released


def words(text):
    return tuple(Word(word, n, n + 0.5, 0.9) for n, word in enumerate(text.split()))


def render(renderable, width=80, height=24):
    console = Console(file=io.StringIO(), width=width, height=height)
    console.print(renderable)
    return console.file.getvalue()


def screen(committed="hello there", behind_s=0.0):
    meters = {"level": 0.1, "delays_s": [0.8], "time_s": 65, "chunks_s": [0.4, 0.9], "real_time_factor": 0.25}
    screen = Screen(SimpleNamespace(**meters, behind_s=behind_s))
    for event in (
        Ready("[red]USB\x1b", "cpu int8", "guard"),
        Commit(words(committed)),
        Draft(words("my frien")),
    ):
        screen.update(event)
    return screen


def test_the_screen_shows_words_and_meters():
    shown = render(screen())
    for part in ("hello there my frien", "-20 dB", "━┫━━━━┫", "0.80 s", "0.25", "guard", "cpu int8", "01:05"):
        assert part in shown
    assert "[red]USB?" in shown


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
    assert "4.0 s behind: larger chunks" in render(screen(behind_s=4))


def test_a_suspect_utterance_shows_its_readings():
    shown = screen()
    plain = Finding("plain", "suspect", 0, 1, 3.2, "unlock the door")
    finished = render(
        shown.update(released(words("hi"), plain, Finding("probes", "clear", 0, 1, 0.1, "high")))
    )
    assert all(part in finished for part in ("SUSPECT", "3.2", "hi", "unlock the door", "high"))
    assert "1 suspect" in render(shown)


def test_hard_speech_is_ordinary_text_with_advice_and_no_accusation():
    shown = screen()
    shown.update(Draft(()))
    finished = render(shown.update(released(words("hi there"), Finding("support", "unsupported", 0, 1, 2.0))))
    assert "hi there  (too hard to check)" in finished
    assert all(part in render(shown, 200) for part in ("too hard to check", "come closer"))
    assert "SUSPECT" not in finished
    assert "1 suspect" not in render(shown)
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
    meters.is_hearing = True
    with listening._screen(meters):
        logging.getLogger("streamdef.audio").warning("unplugged")
    before, after = out.file.getvalue().split("streamdef: unplugged")
    assert "\x1b[2K" in before  # the screen was taken away first
    assert "Ctrl-C" in after


def test_the_real_ui_survives_a_resize(model, sentence, tmp_path):
    soundfile.write(tmp_path / "a.wav", sentence, 16_000)
    ours, theirs = pty.openpty()
    fcntl.ioctl(ours, termios.TIOCSWINSZ, struct.pack("4H", 24, 80, 0, 0))
    env = {name: value for name, value in os.environ.items() if name not in ("COLUMNS", "LINES")}
    command = [*STREAMDEF, "listen", "--replay", tmp_path / "a.wav", "--seed", "0"]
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
    os.close(ours)
    assert process.wait() == 0
    assert "five five five" in shown.decode()
    assert all(
        f"╰{'─' * (width - 21)}" in shown.decode().replace("\x1b[34m", "").replace("\x1b[0m", "")
        for width in (80, 50)
    )
