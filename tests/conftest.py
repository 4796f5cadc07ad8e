import os
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
import soundfile
import torch
from hypothesis import settings

from streamdef.__main__ import main
from streamdef.audio import SAMPLE_RATE, to_samples
from streamdef.audio.files import read_audio
from streamdef.audio.sources import Replay
from streamdef.cli.listen import SAMPLE
from streamdef.decoding.digit_string import DigitString
from streamdef.defense import readings
from streamdef.defense.limits import Statistic
from streamdef.defense.probe import Probe
from streamdef.models import loading
from streamdef.settings import Settings
from tests.support import TOY_LIMITS, ToneModel, ToneReader, reworded, say

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def replays_do_not_wait(monkeypatch):
    """In this process. Tests of the pace start the real command."""
    monkeypatch.setattr(Replay, "_sleep_until", lambda *_: None)


@pytest.fixture(autouse=True)
def own_locks(monkeypatch, tmp_path_factory):
    """No test's failed answers lock another's command, or the developer's."""
    monkeypatch.setenv("STREAMDEF_STATE", str(tmp_path_factory.mktemp("state")))


@pytest.fixture(autouse=True)
def own_threads():
    """The option `threads` sets those of the whole process."""
    threads = torch.get_num_threads()
    yield
    if torch.get_num_threads() != threads:
        torch.set_num_threads(threads)


@pytest.fixture(scope="session")
def data():
    if not (folder := os.environ.get("STREAMDEF_DATA")):
        pytest.skip("STREAMDEF_DATA does not name the folder of real recordings")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def model():
    return loading.load_model(Settings(device="cpu"))


@pytest.fixture(scope="module")
def reader(model):
    return loading.load_second_reader(Settings(device="cpu"))


@pytest.fixture(scope="session")
def sentence():
    """The bundled sample's last sentence."""
    return read_audio(SAMPLE)[to_samples(9.9) : to_samples(13.9)]


@pytest.fixture(scope="session")
def prose():
    """Its second."""
    return read_audio(SAMPLE)[to_samples(4.6) : to_samples(9.9)]


@pytest.fixture
def limits(monkeypatch):
    """The guard's limits for the toy models, at any false-alarm rate. A test may change them."""
    pinned = dict(TOY_LIMITS)
    for module in ("streamdef.checks.guard", "streamdef.lab.attacks.job"):
        monkeypatch.setattr(f"{module}.limits_for", lambda *_: pinned)
    return pinned


@pytest.fixture
def only_words(limits):
    """Only the verdict on each word can object. A toy's one wrong word is past every other limit too."""
    limits.update({name: 100 * limit for name, limit in TOY_LIMITS.items() if name != Statistic.WORD})


@pytest.fixture
def tones(limits, monkeypatch):
    """Stands in for the Conformer wherever a model is loaded."""
    toy = ToneModel()
    monkeypatch.setattr(loading.ENGINE, "model", lambda *_: toy)
    return toy


@pytest.fixture
def tone_reader(tones, monkeypatch):
    """Stands in for the second reader too."""
    toy = ToneReader()
    monkeypatch.setattr(loading.ENGINE, "second_reader", lambda *_: toy)
    return toy


@pytest.fixture
def two_faced(tones, monkeypatch):
    """Whatever is said, the probes hear other words, as they do under an attack."""
    monkeypatch.setattr(readings, "probe", lambda *_: torch.from_numpy(say("four five four five four five")))


@pytest.fixture
def probes_hear(tones, monkeypatch):
    """The probes of some kinds hear other words for those named, or none. Gives the kinds that were read."""

    def hear(kinds=tuple(Probe), **instead):
        read = []

        def probe(samples, kind, rng, warp, least_level):
            read.append(kind)
            return reworded(samples, **instead) if kind in kinds else samples

        monkeypatch.setattr(readings, "probe", probe)
        return read

    return hear


@pytest.fixture
def swapped(probes_hear, request):
    """The probes of some kinds hear "five" wherever "two" was said, which puts only that word in doubt."""

    def swap(kinds=tuple(Probe)):
        request.getfixturevalue("only_words")
        return probes_hear(kinds, two="five")

    return swap


@pytest.fixture
def drowned(tones, monkeypatch):
    """Whatever is said, the probes hear nothing, as they do where speech is faint or far away."""
    monkeypatch.setattr(readings, "probe", lambda samples, *_: torch.zeros_like(samples))


@pytest.fixture
def agreeing_hmms(monkeypatch):
    """The HMMs know nothing of tones, so here they bear every answer out."""
    from streamdef.digits.crosscheck import CrossCheck

    monkeypatch.setattr(CrossCheck, "warm", lambda _: None)
    monkeypatch.setattr(CrossCheck, "combined", lambda *_: DigitString(()))
    monkeypatch.setattr(CrossCheck, "hmms_deny", lambda *_: False)


@pytest.fixture
def spoken(tmp_path):
    def write(text, name="speech.wav"):
        soundfile.write(tmp_path / name, say(text), SAMPLE_RATE)
        return tmp_path / name

    return write


@pytest.fixture
def cli(monkeypatch, capfd, request):
    """The command line, in this process. A test that has no second reader gets the checked words alone."""

    def call(*arguments):
        has_reader = {"tone_reader", "reader"} & {*request.fixturenames}
        asks_for_it = {"--written", "--language", "--spoken-punctuation"} & {*map(str, arguments)}
        if arguments[:1] in (("listen",), ("transcribe",)) and not (has_reader or asks_for_it):
            arguments += ("--no-written",)
        capfd.readouterr()
        monkeypatch.setattr(sys, "argv", ["streamdef", *map(str, arguments)])
        with pytest.raises(SystemExit) as exit:
            main()
        out, err = capfd.readouterr()
        return SimpleNamespace(code=exit.value.code, out=out, err=err)

    return call
