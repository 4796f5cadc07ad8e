import logging
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest
import torch

from streamdef.errors import StreamdefError
from streamdef.models.encoder import Encoder
from streamdef.models.fused import cache
from streamdef.models.fused.encoder import FusedEncoder
from streamdef.models.fused.packing import crowding, pack, pack_nibbles, quantize, unpack
from streamdef.models.state import StreamStep
from tests.models.portable import KINDS, multiplied, operands
from tests.models.small import SMALL, with_head


@pytest.fixture(scope="module")
def fused(folded, tmp_path_factory):
    tensors = cache.packed_weights(tmp_path_factory.mktemp("cache") / "small", folded)
    return with_head(FusedEncoder(SMALL, tensors))


@pytest.mark.parametrize("rows", [1, 2, 3, 5, 6, 7, 10, 25])
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("packing", [pack, pack_nibbles])
def test_int8_products_are_exact(rows, kind, packing):
    weight, x = operands(rows, kind)
    packed = packing(*quantize(torch.tensor(weight, dtype=torch.float32)))
    held = unpack(packed).long().numpy()
    np.testing.assert_array_equal(multiplied(x, packed), 1 + np.pad(x @ held.T, ((0, 1), (0, 2))))
    assert abs(held - weight).max() <= (0 if packing is pack else 12)


def test_four_bits_keep_a_weight_to_a_tenth():
    weight, scale = quantize(torch.randn(128, 1024, generator=torch.Generator().manual_seed(0)))
    packed = pack_nibbles(weight, scale)
    assert (unpack(packed).float() - weight).norm() < 0.1 * weight.float().norm()
    assert packed.panels.nbytes + packed.factors.nbytes == weight.numel() * 17 // 32


@pytest.mark.parametrize("sign", [1, -1])
def test_weights_are_crowded_exactly_where_16_bits_could_overflow(sign):
    panels = torch.zeros(1, 4, 64, 4, dtype=torch.int8)
    panels[0, :2, 3, :2] = 32 * sign  # 128 · 255 fits
    panels[0, 2:, 40, 2:] = torch.tensor([[32, 32], [32, 33]]) * sign
    assert crowding(panels).tolist() == [[0, 0b0100]]


def test_int4_follows_int8_both_ways(fused, folded, sentence, tmp_path):
    small = with_head(FusedEncoder(SMALL, cache.packed_weights(tmp_path / "small", folded, "int4")))
    x = torch.from_numpy(sentence).requires_grad_()
    assert small.precision == "int4"
    assert 0 < (small.read(x.detach()) - fused.read(x.detach())).abs().mean() < 0.15
    slopes = [torch.autograd.grad(model.read(x)[:, 3].sum(), x)[0] for model in (small, fused)]
    assert torch.cosine_similarity(*slopes, dim=0) > 0.8


@pytest.mark.parametrize("samples", [320, 1280, 40_000, 50_001])
def test_int8_embeds_as_the_plain_path_does(fused, sentence, samples):
    x = torch.from_numpy(np.resize(sentence, samples))
    for first in {0, samples // 2560}:
        plain = fused.encoder.embed(x.clone().requires_grad_(), first).detach()
        torch.testing.assert_close(fused.encoder.embed(x, first), plain, atol=1e-4, rtol=1e-4)


def test_audio_that_is_not_finite_is_refused_and_not_read_as_silence(fused):
    with pytest.raises(StreamdefError, match="not finite"):
        fused.read(torch.full((16_000,), torch.nan))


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


def test_a_pass_past_the_position_table_is_refused(fused):
    with pytest.raises(ValueError, match="416 frames"):
        fused.encoder.step([StreamStep(torch.zeros(417, 64), fused.encoder.new_state())])


def test_threads_can_share_one_model(fused, sentence):
    clips = [torch.from_numpy(sentence[: 8000 * n]) for n in range(1, 7)]
    with ThreadPoolExecutor(3) as pool:
        for x, reading in zip(clips, pool.map(fused.read, clips), strict=True):
            torch.testing.assert_close(reading, fused.read(x), atol=0.05, rtol=0)


def flipped(at, data):
    return data[:at] + bytes([data[at] ^ 1]) + data[at:][1:]


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: data[:-9],
        *(partial(flipped, at) for at in (0, 9, 14, 26, 42, 200_000, -3)),
    ],
)
def test_a_damaged_cache_is_made_again_with_one_line(folded, tmp_path, caplog, damage):
    good = cache.packed_weights(tmp_path / "good", folded)
    cache.packed_weights(tmp_path / "small", folded)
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
