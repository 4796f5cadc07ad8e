"""Turns and batches."""

import contextvars
import math
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from streamdef import Recognizer, Utterance
from streamdef.models.turns import TURNS, give_way, meanwhile
from streamdef.serve.metrics import Metrics
from streamdef.serve.worker import Worker
from streamdef.settings import Settings
from tests.support import SECOND_SENTENCE


def run_all(*jobs):
    """Each is its work, and the time from which it is live. They begin together."""
    worker, left, faults = Worker(Settings(seed=0), metrics := Metrics()), [len(jobs)], []

    def wrapped(work):
        def run(job):
            try:
                work(job)
            except Exception as error:
                faults.append(error)
            left[0] -= 1
            if not left[0]:
                worker.stop()

        return run

    for work, live_from in jobs:
        worker.start(wrapped(work), live_from)
    threads = torch.get_num_threads()
    worker.run()
    assert not faults
    assert not worker.jobs
    assert (torch.is_inference_mode_enabled(), torch.get_num_threads()) == (False, threads)
    return [metrics.registry.get_sample_value(f"streamdef_batch_streams_{part}") for part in ("sum", "count")]


def test_live_work_goes_before_verdicts_and_those_before_files():
    order = []

    def live(job):
        for _ in range(2):
            order.append("live")
            job.rest()

    file, first, second = (_layers(name, order) for name in ("file", "first", "second"))
    run_all((file, math.inf), (first, 0), (second, 0), (live, 0))
    assert order == ["live"] * 2 + ["first"] * 3 + ["second"] * 3 + ["file"] * 3


def _layers(name, order):
    def work(*_):
        for _ in range(3):
            give_way()
            order.append(name)

    return work


@pytest.mark.parametrize("is_awaited", [False, True])
def test_work_ahead_holds_up_no_words_and_no_verdict_until_it_is_needed(is_awaited):
    order = []

    def stream(job):
        wait = meanwhile(_layers("ahead", order))
        order.append("words")
        if is_awaited:
            wait()
        else:
            job.rest(0.2)

    def other(job):
        job.rest()
        job.rest()
        _layers("verdict", order)()

    run_all((stream, 0), (other, 0))
    first, second = ("ahead", "verdict") if is_awaited else ("verdict", "ahead")
    assert order == ["words", *[first] * 3, *[second] * 3]


def test_work_ahead_ends_with_its_stream():
    order, kept = [], []
    run_all((lambda _: kept.append(meanwhile(_layers("ahead", order))), 0), (lambda job: job.rest(0.05), 0))
    assert not order


def test_work_ahead_ends_once_nobody_can_ask_for_it():
    order = []

    def stream(job):
        wait = meanwhile(_layers("dropped", order))
        wait = meanwhile(_layers("kept", order))
        job.rest(0.05)
        wait()

    run_all((stream, 0))
    assert order == ["kept"] * 3


def test_a_verdict_keeps_its_place_while_it_waits_for_work_ahead():
    order = []

    def first(job):
        meanwhile(_layers("ahead", order))()
        _layers("first", order)()

    run_all((first, 0), (_layers("second", order), 0))
    assert order == ["ahead"] * 3 + ["first"] * 3 + ["second"] * 3


def test_a_whole_reading_gives_way_before_every_layer(model):
    turns = []
    context = contextvars.copy_context()
    context.run(TURNS.set, SimpleNamespace(give_way=lambda: turns.append(1)))
    with torch.inference_mode():
        context.run(model.read, torch.zeros(8000))
    assert len(turns) > model.encoder.dimensions.layers


@pytest.mark.parametrize(
    "device",
    ["cpu", pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU"))],
)
def test_a_batched_stream_gives_the_words_that_it_gives_alone(model, prose, sentence, device):
    recognizer = Recognizer(seed=0, device=device)
    loud = np.random.default_rng(0).uniform(-1, 1, len(sentence)) * (np.arange(len(sentence)) % 8000 < 4000)
    clips, together = [prose, sentence, loud], {}

    def hear(samples):
        stream = recognizer.stream()
        return [event for event in stream.push(samples) + stream.close() if isinstance(event, Utterance)]

    streams, steps = run_all(*((lambda _, n=n: together.update({n: hear(clips[n])}), 0) for n in range(3)))
    assert streams > 1.5 * steps
    assert together[0][0].text == SECOND_SENTENCE
    for n, samples in enumerate(clips):
        alone = hear(samples)
        assert [(u.text, u.cleared) for u in together[n]] == [(u.text, u.cleared) for u in alone]
        if model.precision == "int8" and device == "cpu":
            assert together[n] == alone
