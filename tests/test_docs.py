import re
from functools import partial
from pathlib import Path

import pytest

import streamdef
from bench import make_reference, tables
from streamdef import kernels, research
from streamdef.audio.files import read_blocks
from streamdef.audio.sources import Replay
from streamdef.cli.listen import SAMPLE
from streamdef.options import load_options
from streamdef.stream.stages import CHECKS
from tests.support import SECOND_SENTENCE

ROOT = Path(__file__).parents[1]
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]
EXAMPLES, KERNEL_EXAMPLES = (
    re.findall(r"```python\n(.*?)```", (ROOT / f"docs/{page}.md").read_text(), re.DOTALL)
    for page in ("python", "kernels")
)


@pytest.mark.parametrize("example", EXAMPLES, ids=range(len(EXAMPLES)))
def test_each_python_example_prints_the_words(model, example, monkeypatch, capsys):
    monkeypatch.chdir(ROOT)
    monkeypatch.setattr("streamdef.recognizer.Microphone", lambda *_: Replay("sample", read_blocks(SAMPLE)))
    monkeypatch.setattr("streamdef.recognizer.load_options", partial(load_options, seed=0))
    exec(example, {})
    assert SECOND_SENTENCE in capsys.readouterr().out


@pytest.mark.parametrize("example", KERNEL_EXAMPLES, ids=range(len(KERNEL_EXAMPLES)))
def test_each_kernel_example_prints_what_it_says(model, example, monkeypatch, capsys):
    monkeypatch.chdir(ROOT)
    exec(example, {})
    assert (
        capsys.readouterr().out.splitlines() == re.findall(r"^print.*  # (.*)", example, re.MULTILINE) != []
    )


def test_posteriors_are_refused_past_their_limit(tones):
    with pytest.raises(streamdef.StreamdefError, match="at most 30 s"):
        streamdef.Recognizer().posteriors([0.0] * 31 * 4000, 4000)


def test_every_public_name_and_option_is_documented():
    for page, names in [
        ("python", streamdef.__all__),
        ("kernels", kernels.__all__),
        ("research", research.__all__),
        ("python", streamdef.StreamOptions.__annotations__),
        ("defense", [check.name for check in CHECKS]),
    ]:
        text = (ROOT / f"docs/{page}.md").read_text()
        assert [name for name in names if not re.search(rf"`{name}(`|\(|=)", text)] == []
    assert all(getattr(streamdef, name) for name in streamdef.__all__)


def test_the_reference_is_what_the_code_gives():
    assert make_reference.PAGE.read_text() == make_reference.reference(), "python -m bench.make_reference"


@pytest.mark.parametrize("page", tables.PAGES, ids=lambda page: page.name)
def test_the_tables_are_what_was_measured(page):
    text = page.read_text()
    assert "<!-- table: " in text
    assert tables.filled(text) == text, "python -m bench.figures DATA"


def test_links_lead_somewhere():
    links = [
        page.parent / link for page in PAGES for link in re.findall(r"\]\((?!http)([^)#]+)", page.read_text())
    ]
    assert links
    assert [link for link in links if not link.exists()] == []


def test_links_lead_to_headings_that_exist():
    def anchors(page):
        headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
        return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}

    links = [
        (page.parent / file if file else page, anchor)
        for page in PAGES
        for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#([^)]+)", page.read_text())
    ]
    assert links
    assert [(page.name, anchor) for page, anchor in links if anchor not in anchors(page)] == []
