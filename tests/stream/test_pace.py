"""A machine's speed is made up here: the toy model moves a clock of its own."""

import subprocess
import sys
from types import SimpleNamespace

import pytest
import soundfile
import torch

from streamdef import live, pace
from streamdef.audio import SAMPLE_RATE
from streamdef.audio.sources import Source, cut
from streamdef.events import collect
from streamdef.models import cores, loading
from streamdef.options import Options
from streamdef.settings import Settings
from streamdef.stream.pipeline import Pipeline
from tests.support import ToneModel, say


class Machine(ToneModel):
    def __init__(self, reading_s):
        super().__init__()
        self.reading_s, self.now_s = reading_s, 0.0

    def read(self, samples):
        self.now_s += self.reading_s(cores.encoder_threads()) * len(samples) / SAMPLE_RATE
        return super().read(samples)


class Instant(Source):
    name, backlog_s = "tones", 0.0

    def blocks(self):
        yield say("")[:0]
        yield from cut([say("one two three four five one two three")])


@pytest.fixture
def machine(monkeypatch):
    def make(reading_s, threads=1):
        made = Machine(reading_s if callable(reading_s) else lambda _: reading_s)
        clock = SimpleNamespace(perf_counter=lambda: made.now_s, monotonic=lambda: made.now_s)
        for module in (pace, live):
            monkeypatch.setattr(module, "time", clock)
        monkeypatch.setattr(torch, "get_num_threads", lambda: threads)
        monkeypatch.setattr(torch, "set_num_threads", lambda _: None)
        monkeypatch.setattr(cores.NEIGHBOURS, "free_cores", lambda: threads)
        monkeypatch.setattr(loading.ENGINE, "model", lambda *_: made)
        return made

    yield make
    cores.use_at_most(None)


def tried(model, **settings):
    chosen = pace.Pace(Settings(**settings))
    chosen.try_out(model)
    return chosen


@pytest.mark.parametrize(
    ("reading_s", "chunk_s", "said"),
    [(0.02, 0.64, None), (0.13, 0.96, "chunks of 0.96 s"), (0.3, 2.0, "only in pauses")],
)
def test_chunks_grow_as_far_as_needed_and_it_says_so(machine, caplog, reading_s, chunk_s, said):
    caplog.set_level("INFO", "streamdef.pace")
    assert tried(machine(reading_s)).chunk_s == pytest.approx(chunk_s)
    assert [said in line for line in caplog.messages] == ([True] if said else [])


def test_a_seed_keeps_its_chunks(machine):
    assert tried(machine(0.3), seed=0).chunk_s == 0.64


def test_threads_that_only_get_in_each_others_way_are_left_out(machine):
    two_real_cores = machine(lambda threads: 0.04 / min(threads, 2) * max(1, threads / 2), threads=8)
    assert tried(two_real_cores).choices().startswith("2 threads")
    assert tried(two_real_cores, threads=8).choices().startswith("8 threads")
    assert tried(machine(lambda threads: 0.1 / threads, threads=8)).choices().startswith("8 threads")


def test_it_learns_that_the_machine_has_slowed_and_recovered(machine):
    chosen = tried(machine(0.05))
    chosen.learn(5.0, 500.0)
    assert chosen.chunk_s == 0.64  # one stall is no trend
    for _ in range(20):
        chosen.learn(5.0, 4.8)
    assert chosen.chunk_s > 0.64
    for _ in range(40):
        chosen.learn(5.0, 1.0)
    assert chosen.chunk_s == 0.64


def test_a_slow_machine_reads_larger_chunks_and_runs_every_check(machine):
    runs = {}
    for reading_s in (0.001, 0.5):
        machine(reading_s)
        session = live.Session(Pipeline(Options()), Instant())
        (utterance,) = collect(session.events()).utterances
        runs[reading_s] = (
            (utterance.text, [finding.check for finding in utterance.findings]),
            session.chunks_s,
        )
    assert runs[0.5][0] == runs[0.001][0]
    assert "probes" in runs[0.5][0][1]
    assert max(runs[0.001][1]) < 1 <= runs[0.5][1][0]


def test_a_stream_among_others_does_not_time_the_machine(machine):
    slow = machine(0.5)
    session = live.Session(Pipeline(Options()), Instant(), is_alone=False)
    assert slow.reads == []
    assert collect(session.events()).text
    assert max(session.chunks_s) < 1


def test_the_benchmark_gives_a_factor_and_delays(model, cli, sentence, tmp_path, monkeypatch):
    soundfile.write(tmp_path / "a.wav", sentence, SAMPLE_RATE)
    monkeypatch.setattr("streamdef.cli.devices.SAMPLE", tmp_path / "a.wav")
    result = cli("devices", "--benchmark")
    lines = {line[:18].strip(): line[18:] for line in result.out.splitlines()}
    assert result.code == 0
    for name in ("Real-time factor", "Words final", "Verdict", "Memory"):
        assert float(lines[name].split()[0].rstrip(":")) > 0


def test_a_benchmarks_flags_are_refused_without_it(cli):
    result = cli("devices", "--written")
    assert (result.code, "--benchmark" in result.err) == (1, True)


def test_listening_imports_nothing_that_only_files_training_plots_or_attacks_need(model):
    code = (
        "import atexit, sys; from streamdef.cli import main; "
        "atexit.register(lambda: print(*sys.modules)); sys.argv[1:] = ['listen', '--input', '-']; main()"
    )
    result = subprocess.run(
        [sys.executable, "-c", code], input="", capture_output=True, text=True, check=True
    )
    imported = set(result.stdout.split())
    assert "streamdef.models.fused.encoder" in imported
    unwanted = {
        "av",
        "scipy.linalg",
        "sklearn",
        "matplotlib",
        "transformers",
        "huggingface_hub.hf_api",
        "jiwer",
    }
    assert not imported & (unwanted | {"streamdef.lab.attacks.craft", "streamdef.lab.evaluation"})


@pytest.mark.parametrize(
    ("others", "capacity", "options", "grows"),
    [
        (0, 1, {}, False),
        (1, 4, {}, False),
        (1, 1, {}, True),
        (3, 4, {}, True),
        (3, 4, {"seed": 0}, False),
    ],
)
def test_a_servers_chunks_grow_only_for_the_sake_of_other_streams(others, capacity, options, grows):
    own = pace.Pace(Options(**options))
    own.share(others, capacity)
    assert (own.chunk_s > Settings().chunk_s) == grows
