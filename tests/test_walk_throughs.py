"""Run the commands of each walk-through, and expect what it shows. Speech comes from eSpeak."""

import re
import shlex
import subprocess
from pathlib import Path

import pytest
import soundfile

from tests.support import espeak

ROOT = Path(__file__).parents[1]
FEW_STEPS = "2"
"""For an attack of which the page shows no result."""


@pytest.mark.parametrize("page", sorted(ROOT.glob("docs/try-*.md")), ids=lambda page: page.stem)
def test_a_walk_through_gives_what_it_shows(page, reader, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("streamdef").symlink_to(ROOT / "streamdef")
    for content, name in re.findall(r"```\w*\n(# (\S+)\n.*?)```", page.read_text(), re.DOTALL):
        Path(name).write_text(content)
    steps = re.findall(r"^\$ (.*?)(?: +# say: (.*))?\n((?:[^$`\n].*\n)*)", page.read_text(), re.MULTILINE)
    assert len(steps) >= 3
    for command, said, shown in steps:
        program, *arguments = shlex.split(command)
        if program != "streamdef":
            printed = subprocess.check_output(command, shell=True, text=True)
        else:
            if said:
                soundfile.write("said.wav", espeak(said), 16_000)
                arguments += ["--replay", "said.wav"]
            if "--steps" in arguments and not shown:
                arguments[arguments.index("--steps") + 1] = FEW_STEPS
            result = cli(*arguments, *["--seed", "0"] * (arguments[0] != "commands"))
            assert result.code == (3 if said and "challenge" in shown else 0), (command, result.err)
            printed = result.out
        for line in shown.splitlines():
            assert re.search(".*".join(map(re.escape, line.split("…"))), printed), (command, printed)
