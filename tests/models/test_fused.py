import logging
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

from streamdef.models import int8
from streamdef.models.encoder import Encoder
from streamdef.models.fused import cache, operators, simd
from streamdef.models.fused.encoder import FusedEncoder
from streamdef.models.fused.packing import pack, unpack
from streamdef.models.hardware import has_int8
from streamdef.models.state import StreamStep
from tests.models.small import SMALL, with_head

pytestmark = pytest.mark.skipif(not has_int8(), reason="this CPU has no fast int8")


@pytest.fixture(scope="module")
def fused(folded, tmp_path_factory):
    tensors = cache.packed_weights(tmp_path_factory.mktemp("cache") / "small", folded)
    return with_head(FusedEncoder(SMALL, tensors))


@pytest.mark.parametrize("rows", [1, 2, 3, 5, 6, 7, 10, 25])
@pytest.mark.parametrize("extreme", [False, True])
def test_int8_products_are_exact(rows, extreme):
    rng = np.random.default_rng(rows)
    weight, x = rng.integers(-64, 65, (128, 256)), rng.integers(-127, 128, (rows, 256))
    if extreme:  # what would saturate first
        weight, x = 64 * np.sign(weight[:, :1] + 0.5).repeat(256, 1), np.full_like(x, 127)
    weight[:, 0] = 64
    panels, affine = pack(*int8.quantize(torch.tensor(weight, dtype=torch.float32)))
    out, arguments = np.ones((rows + 1, 130), "f"), ((x + 128).astype(np.uint8), np.ones(rows, "f"))
    operators.product(*arguments, panels.numpy(), affine.numpy(), out, True)
    np.testing.assert_array_equal(out, 1 + np.pad(x @ weight.T, ((0, 1), (0, 2))))
    np.testing.assert_array_equal(unpack(panels), weight)


def both_paths(model, rows, states, settling=0):
    (compiled,) = model.encoder.step([StreamStep(rows, states[0], settling)])
    (plain,) = Encoder.step(model.encoder, [StreamStep(rows, states[1], settling)])
    return model.posteriors(compiled), model.posteriors(plain)


@pytest.mark.parametrize("limit", [0, 5, 40])
def test_int8_steps_follow_the_plain_path(fused, limit):
    torch.manual_seed(0)
    states = [fused.encoder.new_state(limit) for _ in range(2)]
    for rows, settling in [(1, 0), (7, 3), (33, 33), (70, 50), (16, 1), (24, 8)]:
        compiled, plain = both_paths(fused, torch.randn(rows, 64), states, settling)
        assert (compiled - plain).abs().mean() < 0.004  # a value that rounds the other way moves the rest


def test_the_real_model_follows_the_plain_path(model, sentence):
    states = [model.encoder.new_state() for _ in range(2)]
    compiled, plain = both_paths(model, model.encoder.embed(torch.from_numpy(sentence)), states)
    assert (compiled.exp() - plain.exp()).abs().sum(1).mean() < 0.03


@pytest.mark.skipif(simd.LANES == 8, reason="the tests above ran on AVX2 already")
def test_the_same_when_held_to_avx2():
    held = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx2,+fma", "ATEN_CPU_CAPABILITY": "avx2"}
    held |= {"ONEDNN_MAX_CPU_ISA": "AVX2", "FBGEMM_ENABLE_INSTRUCTIONS": "AVX2"}
    command = [sys.executable, "-m", "pytest", os.path.dirname(__file__), "-k", "test_int8"]  # noqa: PTH120
    result = subprocess.run(command, env=os.environ | held, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout
    assert "skipped" not in result.stdout


def test_a_pass_past_the_position_table_is_refused(fused):
    with pytest.raises(ValueError, match="416 frames"):
        fused.encoder.step([StreamStep(torch.zeros(417, 64), fused.encoder.new_state())])


def test_threads_can_share_one_model(fused, sentence):
    clips = [torch.from_numpy(sentence[: 8000 * n]) for n in range(1, 7)]
    with ThreadPoolExecutor(3) as pool:
        for x, reading in zip(clips, pool.map(fused.read, clips), strict=True):
            torch.testing.assert_close(reading, fused.read(x), atol=0.05, rtol=0)


@pytest.mark.parametrize(
    "damage",
    [lambda data: b"", lambda data: data[:-9], lambda data: data[:-9] + bytes([data[-9] ^ 1]) + data[-8:]],
)
def test_a_damaged_cache_is_made_again_with_one_line(folded, tmp_path, caplog, damage):
    good = cache.packed_weights(tmp_path / "small", folded)
    torch.testing.assert_close(cache.packed_weights(tmp_path / "small", []), good)
    (tmp_path / "small").write_bytes(damage((tmp_path / "small").read_bytes()))
    torch.testing.assert_close(cache.packed_weights(tmp_path / "small", folded), good)
    assert [level for _, level, _ in caplog.record_tuples] == [logging.WARNING]


def test_two_first_runs_at_once_convert_only_once(folded, tmp_path):
    both, conversions = threading.Barrier(2), []

    def converted():
        conversions.append(1)
        threading.Event().wait(0.3)
        yield from folded

    def first_run(_):
        both.wait()
        return cache.packed_weights(tmp_path / "small", converted())

    with ThreadPoolExecutor(2) as pool:
        torch.testing.assert_close(*pool.map(first_run, range(2)))
    assert conversions == [1]


def test_a_cache_that_cannot_be_written_costs_one_line(folded, tmp_path, caplog):
    (tmp_path / "file").touch()
    unsaved = cache.packed_weights(tmp_path / "file" / "small", iter(folded))
    torch.testing.assert_close(unsaved, cache.packed_weights(tmp_path / "small", folded))
    (line,) = caplog.messages
    assert "STREAMDEF_CACHE" in line


def test_the_operators_import_where_numba_has_no_place_for_its_cache():
    nowhere = "from numba.core.caching import CacheImpl; CacheImpl._locator_classes = []"
    code = f"{nowhere}; import streamdef.models.fused.operators, streamdef.kernels.trellis"
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
