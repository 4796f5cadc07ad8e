"""Estimate the clean cepstra of a voice in noise, by zeroth-order VTS (Moreno, Raj and Stern 1996).

In log bands, noisy speech is y = x + g, with g = log(1 + exp(n − x)). The background GMM stands in for the
unknown x. Nothing of a speaker is used, so the profiles need no noise, and all of them meet the same frames.
"""

import numpy as np
from scipy.special import softmax

from streamdef.kernels.arrays import Floats
from streamdef.kernels.gmm import Mixtures
from streamdef.speaker.voice import BANDS, CEPSTRA, Voice, cepstra, features

TO_LOG_BANDS = np.linalg.pinv(cepstra(np.eye(BANDS)))  # [CEPSTRA, BANDS]
NOISE_GAIN = 1.3
"""A factor on the estimate of the noise, since the mean of a log lies below the log of the mean."""
LEAST_SPEECH = 0.05
"""The least share of a band's power that is taken to be speech."""
SHARPNESS = 0.5
"""The exponent that flattens the posteriors, since the clean variances are too narrow for noisy frames."""
BLOCK_FRAMES = 500


def clean_frames(voice: Voice, gmm: Mixtures) -> Floats:
    if voice.noise is None:
        return voice.frames
    blocks = np.array_split(voice.bands, len(voice.bands) // BLOCK_FRAMES + 1)
    statics = np.concatenate([_statics(bands, NOISE_GAIN * voice.noise, gmm) for bands in blocks])
    return features(statics)[voice.is_speech]


def _statics(bands: Floats, noise: Floats, gmm: Mixtures) -> Floats:
    """The clean static cepstra [frames, CEPSTRA] of noisy band powers [frames, BANDS]."""
    means, variances = gmm.means[0, :, : CEPSTRA - 1], gmm.variances[0, :, : CEPSTRA - 1]
    shapes = np.exp(means @ TO_LOG_BANDS[1:])  # [components, BANDS]
    # The model has no c0, so each component is scaled to the level of each frame's speech.
    levels = np.sqrt(np.maximum(bands - noise, LEAST_SPEECH * bands)).sum(1)
    gains = (levels[:, None] / np.sqrt(shapes).sum(1)) ** 2  # [frames, components]
    g = cepstra(np.log1p(noise / (gains[..., None] * shapes)))  # [frames, components, CEPSTRA]
    y = cepstra(np.log(bands))
    misfits = ((y[:, None, 1:] - g[..., 1:] - means) ** 2 / variances + np.log(variances)).sum(2)
    posteriors = softmax(SHARPNESS * (np.log(gmm.weights[0]) - misfits / 2), axis=1)
    return y - (posteriors[..., None] * g).sum(1)
