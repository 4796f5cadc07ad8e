import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from streamdef.defense.partition import Partition
from streamdef.defense.probe import SNR_DB, Probe, probe, speech_level
from streamdef.defense.view import CtcPass
from streamdef.defense.warp import Warp
from streamdef.settings import Settings

seeds = st.integers(0, 2**32)


@given(st.integers(1, 400_000), st.floats(0.08, 4), st.none() | seeds)
def test_a_partition_covers_every_sample_once(length, chunk_s, seed):
    ends = Partition(chunk_s, 10, None if seed is None else np.random.default_rng(seed)).ends(length)
    covered = np.concatenate([np.arange(start, end) for start, end in zip([0, *ends], ends, strict=False)])
    np.testing.assert_array_equal(covered, np.arange(length))
    assert (np.diff([0, *ends]) > 0).all()


def test_a_backlog_gives_larger_chunks_that_are_still_random_and_bounded():
    partition, sizes = Partition(0.64, 3.0, np.random.default_rng(0)), []
    for _ in range(100):
        sizes.append((partition.end(backlog_s=60) - partition.start) / 16_000)
        partition.advance(partition.end())
    assert 0.96 < min(sizes) < 1.2
    assert 2.8 < max(sizes) <= 3.0


@given(seeds)
def test_a_warp_moves_a_tone_to_where_it_says(seed):
    warp = Warp.draw(np.random.default_rng(seed))
    warped = warp(torch.sin(0.3 * torch.arange(8000)))
    inner = range(1500, len(warped) - 20, 97)
    np.testing.assert_allclose(warped[inner], [np.sin(0.3 * warp.source(n)) for n in inner], atol=0.01)
    assert 0.02 <= abs(warp.tempo - 1) <= 0.06


@pytest.mark.parametrize("defense", ["guard", "fixed", "isolated"])
def test_an_attacker_with_the_seed_sees_the_live_view(tones, sentence, defense):
    x = torch.from_numpy(sentence)
    live, known = (CtcPass(tones, Settings(defense=defense)).view(np.random.default_rng(1)) for _ in range(2))
    ends = known.partition.ends(len(x))
    for end in ends:
        live.read(x[:end], 0)
    torch.testing.assert_close(known.unrolled(x, ends).exp(), live.log_probs.exp(), atol=0.01, rtol=0)


def tone(hz, seconds=2):
    return torch.sin(2 * np.pi * hz * torch.arange(16_000 * seconds) / 16_000)


@pytest.mark.parametrize("gain", [1, 1e-3])
def test_the_speech_level_is_the_rms_of_a_steady_voice(gain):
    assert float(speech_level(gain * tone(1000))) == pytest.approx(gain * 0.5**0.5, rel=0.01)


def test_rumble_and_an_offset_do_not_raise_the_speech_level():
    voice = 0.1 * tone(1000)
    assert float(speech_level(voice + tone(50) + 0.5)) == pytest.approx(float(speech_level(voice)), rel=0.02)
    assert speech_level(voice + tone(400)) > 5 * speech_level(voice)


def test_added_silence_does_not_lower_the_speech_level():
    voice = tone(1000)
    short, long = (float(speech_level(torch.nn.functional.pad(voice, (n, n)))) for n in (8000, 160_000))
    assert long == pytest.approx(short, rel=0.01)
    assert long == pytest.approx(float(speech_level(voice)), rel=0.05)


@pytest.mark.parametrize("kind", Probe)
@pytest.mark.parametrize(("gain", "given"), [(1, None), (1e-3, None), (1, 0.1), (1e-3, 0.1)])
def test_the_noise_follows_the_speech_level_or_the_one_given(kind, gain, given):
    x, warp = gain * tone(1000), Warp(300.3, 1.043)
    noise = probe(x, kind, np.random.default_rng(0), warp, given) - warp(x)
    level = given or gain * 0.5**0.5
    assert 20 * np.log10(level / float(noise.std())) == pytest.approx(SNR_DB[kind], abs=0.2)


def test_the_level_of_the_noise_has_a_gradient():
    x, warp = torch.cat([tone(1000), 0 * tone(1000)]).requires_grad_(), Warp(300.3, 1.043)
    level = (probe(x, Probe.HARSH, np.random.default_rng(0), warp) - warp(x)).std()
    (gradient,) = torch.autograd.grad(level, x)
    assert gradient.isfinite().all()
    assert (gradient @ x).item() == pytest.approx(level.item(), rel=0.01)  # it is in proportion to the gain


@pytest.mark.parametrize("length", [2, 320, 16_000, 48_001, 80_000])
@pytest.mark.parametrize("kind", Probe)
def test_the_probe_of_silence_is_finite(length, kind):
    assert probe(torch.zeros(length), kind, np.random.default_rng(0)).isfinite().all()


@pytest.mark.parametrize("warp", [Warp(300.3, 1.043), Warp(1279.0, 0.94)])
def test_the_warp_is_lanczos_interpolation(warp):
    x = np.random.default_rng(0).normal(0, 0.3, 40_000)
    x -= x.mean()
    at = np.abs(np.arange(warp.length(len(x))) * warp.tempo - warp.offset_samples).clip(max=len(x) - 1)
    near = at.astype(int)[:, None] + np.arange(-7, 9)
    distance = at[:, None] - near
    exact = (np.pad(x, 8)[near + 8] * np.sinc(distance) * np.sinc(distance / 8)).sum(1)
    np.testing.assert_allclose(warp(torch.from_numpy(x).float()), exact, atol=2e-6)
