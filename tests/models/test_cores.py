from types import SimpleNamespace

import pytest
import torch

from streamdef import Recognizer
from streamdef.models import cores
from streamdef.settings import Settings


@pytest.mark.parametrize(
    ("others", "niced", "free"), [(0, 0, 4), (0.3, 0, 4), (0.7, 0, 3), (2, 0, 2), (4, 0, 1), (0, 3, 4)]
)
def test_the_cores_that_others_use_are_not_free(monkeypatch, others, niced, free):
    clock = SimpleNamespace(s=0, monotonic=lambda: clock.s, process_time=lambda: 0.9 * clock.s)

    def cpu_times(percpu):
        ours = SimpleNamespace(user=clock.s * (others + 0.9) / 4, system=0, nice=clock.s * niced / 4)
        return [*[ours] * 4, SimpleNamespace(user=clock.s, system=0, nice=0)]

    monkeypatch.setattr(cores, "time", clock)
    monkeypatch.setattr(cores, "_our_cores", lambda: {0, 1, 2, 3})
    monkeypatch.setattr(cores.psutil, "cpu_times", cpu_times)
    neighbours, clock.s = cores.Neighbours(), 1
    assert neighbours.free_cores() == free


@pytest.fixture
def two_threads():
    before = torch.get_num_threads()
    torch.set_num_threads(2)
    yield
    torch.set_num_threads(before)


@pytest.mark.parametrize(
    ("given", "threads"),
    [
        ({}, (1, 1)),
        ({"seed": 0}, (1, 1)),
        ({"threads": 2}, (1, 2)),
        ({"seed": 0, "precision": "float32"}, (2, 1)),
    ],
)
def test_threads_give_way_only_while_the_model_works(two_threads, monkeypatch, given, threads):
    monkeypatch.setattr(cores.NEIGHBOURS, "free_cores", lambda: 1)
    with cores.sharing(Settings(**given)):
        assert (torch.get_num_threads(), cores.encoder_threads()) == threads
    assert (torch.get_num_threads(), cores.encoder_threads()) == (2, 2)


@pytest.mark.real_time  # beside another test, its threads spin while they wait for each other
def test_a_seeded_result_does_not_depend_on_the_neighbours(model, two_threads, sentence, monkeypatch):
    transcripts = []
    for free in (1, 2):
        monkeypatch.setattr(cores.NEIGHBOURS, "free_cores", lambda free=free: free)
        transcripts.append(Recognizer(seed=0).transcribe(sentence))
    assert transcripts[0] == transcripts[1]


@pytest.mark.real_time
def test_int8_posteriors_do_not_depend_on_the_load_or_on_an_earlier_recognizer(
    model, two_threads, sentence, monkeypatch
):
    for clip in (sentence[:7500], sentence):  # torch splits a product of few rows in another way
        tables = []
        for threads, free in [(1, 1), (2, 1), (2, 2), (3, 3)]:
            monkeypatch.setattr(cores.NEIGHBOURS, "free_cores", lambda free=free: free)
            Recognizer(device="cpu", threads=threads).posteriors(sentence[:1000])
            tables.append(Recognizer(device="cpu").posteriors(clip)[0].tobytes())
            assert torch.get_num_threads() == threads
        assert len(set(tables)) == 1
