import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from streamdef.audio.noise import reverberate
from streamdef.defense.partition import Partition
from streamdef.defense.probe import Probe, noise_gains, probe, probe_snr_db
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


def test_the_probe_is_softer_in_a_room_at_any_gain(sentence):
    room = np.random.default_rng(0).standard_normal(16_000) * np.exp(-np.arange(16_000) / 3000)
    clear, reverberant = torch.from_numpy(sentence), torch.from_numpy(reverberate(sentence, room))
    assert probe_snr_db(clear) < 6 < 10 < probe_snr_db(reverberant)
    assert float(probe_snr_db(reverberant * 1e-3)) == pytest.approx(
        float(probe_snr_db(reverberant)), abs=0.01
    )


@pytest.mark.parametrize("gain", [1, 1e-3])
def test_the_noise_falls_under_a_quiet_voice_and_nowhere_else(gain):
    voice = gain * torch.sin(0.3 * torch.arange(64_000))
    x = torch.cat([voice, 0.1 * voice, voice[:16_000], 0 * voice[:16_000], voice]).requires_grad_()
    gains = noise_gains(x)
    assert gains[:64_000].min() > 0.8
    assert gains[128_000:].min() > 0.8  # the first word after the quiet voice, and a short pause
    assert gains[68_000:124_000].tolist() == pytest.approx([0.176] * 56_000, abs=0.002)
    gains.sum().backward()
    assert x.grad.isfinite().all()
    assert x.grad.any()


def test_the_probe_leaves_a_quiet_voice_above_its_noise():
    voice = torch.sin(0.3 * torch.arange(96_000)) * (torch.arange(96_000) % 4000 < 2000)
    probed = probe(torch.cat([voice, 0.03 * voice]), Probe.WHITE, np.random.default_rng(0))
    assert 1.2 < probed[-64_000:].var() / (0.03 * voice).var() < 2


@pytest.mark.parametrize("length", [2, 320, 16_000, 48_001, 80_000])
@pytest.mark.parametrize("kind", Probe)
def test_the_probe_of_silence_is_finite(length, kind):
    assert probe(torch.zeros(length), kind, np.random.default_rng(0)).isfinite().all()


@pytest.mark.parametrize(
    ("kind", "low", "high"),
    [(Probe.WHITE, 0.1, 0.15), (Probe.SHAPED, 0.005, 0.02), (Probe.MUFFLED, 0.01, 0.04)],
)
def test_each_probe_fills_the_upper_bands_in_its_own_way(kind, low, high):
    phase = 2 * np.pi * torch.arange(32_000) / 16_000
    bursts = ((500 * phase).sin() + 0.1 * (6000 * phase).sin()) * ((4 * phase).sin() > 0)
    x = bursts.requires_grad_()
    power = torch.fft.rfft(probe(x, kind, np.random.default_rng(0))).abs().square()
    upper = power[len(power) // 2 :].sum() / power.sum()
    upper.backward()
    assert low < upper.item() < high
    assert x.grad.isfinite().all()


@pytest.mark.parametrize("warp", [Warp(300.3, 1.043), Warp(1279.0, 0.94)])
def test_the_warp_is_lanczos_interpolation(warp):
    x = np.random.default_rng(0).normal(0, 0.3, 40_000)
    x -= x.mean()
    at = np.abs(np.arange(warp.length(len(x))) * warp.tempo - warp.offset_samples).clip(max=len(x) - 1)
    near = at.astype(int)[:, None] + np.arange(-7, 9)
    distance = at[:, None] - near
    exact = (np.pad(x, 8)[near + 8] * np.sinc(distance) * np.sinc(distance / 8)).sum(1)
    np.testing.assert_allclose(warp(torch.from_numpy(x).float()), exact, atol=2e-6)
