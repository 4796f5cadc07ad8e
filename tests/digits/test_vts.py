from dataclasses import replace

import numpy as np
import pytest

from streamdef.audio.noise import add_noise
from streamdef.decoding.grammar import digit_strings
from streamdef.digits import vts
from streamdef.digits.mfcc import BANDS, CEPSTRA, DCT, mfcc
from streamdef.digits.model import DigitModel
from streamdef.digits.search import decode_in_noise, digit_network
from streamdef.kernels.gmm import Mixtures

RNG = np.random.default_rng(0)
CLEAN = Mixtures(
    np.ones((1, 1)), RNG.normal(0, [3] * 13 + [0.1] * 26)[None, None], RNG.uniform(0.02, 0.1, (1, 1, 39))
)
NOISE = vts.Environment(RNG.normal(0, 3, CEPSTRA), RNG.uniform(0.02, 0.1, 39), RNG.normal(0, 1, CEPSTRA))


def louder(nats):
    return replace(NOISE, noise_mean=NOISE.noise_mean + DCT @ np.full(BANDS, nats))


def test_compensation_matches_samples_of_the_mismatch_function():
    rng, h = np.random.default_rng(1), 1e-4
    x = rng.normal(CLEAN.means[0, 0], CLEAN.variances[0, 0] ** 0.5, (40_000, 39))
    n = rng.normal(np.pad(NOISE.noise_mean, (0, 26)), NOISE.noise_variance**0.5, x.shape)

    def heard(block, time):
        """The static cepstra, after speech and noise have moved along this block's values for `time`."""
        speech, noise = (v[:, :13] + time * v[:, 13 * block : 13 * block + 13] for v in (x, n))
        speech = speech + NOISE.channel
        return speech + np.log1p(np.exp((noise - speech) @ np.linalg.pinv(DCT).T)) @ DCT.T

    y = np.hstack([heard(0, 0), *((heard(block, h) - heard(block, 0)) / h for block in (1, 2))])
    noisy = vts.compensate(CLEAN, NOISE)
    assert noisy.means[0, 0] == pytest.approx(y.mean(0), abs=0.03)
    assert noisy.variances[0, 0] == pytest.approx(y.var(0), rel=0.05)


def test_with_no_noise_only_the_channel_is_added():
    noisy = vts.compensate(CLEAN, louder(-50))
    assert noisy.means == pytest.approx(CLEAN.means + np.pad(NOISE.channel, (0, 26)))
    assert noisy.variances == pytest.approx(CLEAN.variances)


def test_with_only_noise_the_speech_is_gone():
    noisy = vts.compensate(CLEAN, louder(50))
    assert noisy.means[0, 0] == pytest.approx(np.pad(louder(50).noise_mean, (0, 26)), abs=1e-9)
    assert noisy.variances[0, 0] == pytest.approx(NOISE.noise_variance)


@pytest.mark.parametrize("snr_db", [30, 10, 0])
def test_the_likelihood_never_falls_in_noise_estimation(sentence, snr_db):
    rng, hmms = np.random.default_rng(0), DigitModel.load().hmms
    frames = mfcc(add_noise(sentence, rng.standard_normal(len(sentence)), snr_db, rng))
    scores = [
        decode_in_noise(hmms, digit_network(hmms, digit_strings(), 10), frames, n).score for n in range(5)
    ]
    assert np.diff(scores).min() >= 0
    assert scores[-1] > scores[0] + 10
