"""Vector Taylor series compensation (Acero et al. 2000), and its maximum-likelihood noise (Liao 2007)."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit

from streamdef.digits.mfcc import CEPSTRA, DCT
from streamdef.kernels.arrays import Floats
from streamdef.kernels.gmm import Mixtures, Statistics

INVERSE_DCT = np.linalg.pinv(DCT)
EDGE_FRAMES = 20
QUIET_FRAMES = 5
QUIET_MARGIN = 3.0
"""In c0: an edge frame that is this much louder than the utterance's quiet frames holds speech."""
LEAST_VARIANCE = 1e-3
DAMPING = 10.0
"""In frames. It keeps a step short in the directions that the utterance says little about."""
HALVINGS = 5


@dataclass(frozen=True)
class Environment:
    noise_mean: Floats  # μn [CEPSTRA]
    noise_variance: Floats  # Σn [3 * CEPSTRA]
    channel: Floats  # μh [CEPSTRA]


def first_guess(frames: Floats) -> Environment:
    """Estimate the noise from the utterance's edges or, if they hold speech, from its quietest frames."""
    level, position = frames[:, 0], np.arange(len(frames))
    at_edge = np.minimum(position, position[::-1]) < EDGE_FRAMES
    noise = frames[at_edge & (level < np.quantile(level, 0.1) + QUIET_MARGIN)]
    if len(noise) < QUIET_FRAMES:
        noise = frames[np.argsort(level)[:QUIET_FRAMES]]
    # So few frames can agree by chance, so a little of the whole utterance's spread is counted in.
    variance = (noise.var(0) * len(noise) + frames.var(0)) / (len(noise) + 1)
    return Environment(noise.mean(0)[:CEPSTRA], np.maximum(variance, LEAST_VARIANCE), np.zeros(CEPSTRA))


def compensate(clean: Mixtures, environment: Environment) -> Mixtures:
    return _expand(clean, environment)[0]


def reestimate(clean: Mixtures, statistics: Statistics, environment: Environment) -> Environment:
    """Update the two means by one step, and then the variance. Neither lowers EM's Q."""
    counts = statistics.counts[..., None]

    def line_search(moved: Callable[[float], Environment]) -> Environment:
        before = noisy.auxiliary(statistics)
        trials = (moved(0.5**n) for n in range(HALVINGS))
        return next((e for e in trials if compensate(clean, e).auxiliary(statistics) >= before), environment)

    # Gauss-Newton on [μn; μh], by which μy has the Jacobian [I − J, J].
    noisy, J = _expand(clean, environment)
    jacobian = np.concatenate([np.eye(CEPSTRA) - J, J], -1).reshape(-1, 2 * CEPSTRA)
    precisions = 1 / noisy.variances[..., :CEPSTRA]
    gradient = jacobian.T @ ((statistics.sums - counts * noisy.means)[..., :CEPSTRA] * precisions).ravel()
    curvature = jacobian.T * (counts * precisions).ravel() @ jacobian
    damping = DAMPING * np.tile(precisions.mean((0, 1)), 2)
    noise_step, channel_step = np.split(np.linalg.solve(curvature + np.diag(damping), gradient), 2)
    environment = line_search(
        lambda size: replace(
            environment,
            noise_mean=environment.noise_mean + size * noise_step,
            channel=environment.channel + size * channel_step,
        )
    )

    # Newton on log Σn, with the expected curvature. `shares` is ∂ log Σy / ∂ log Σn.
    noisy, J = _expand(clean, environment)
    leaks = (np.eye(CEPSTRA) - J)[:, :, None] ** 2 * _blocks(environment.noise_variance)[:, None]
    shares = leaks / _blocks(noisy.variances)[..., None]  # [states, components, block, y, n]
    surplus = _blocks(statistics.scatter(noisy.means) / noisy.variances - counts)
    gradient = np.einsum("scbyn,scby->bn", shares, surplus).ravel()
    curvature = np.einsum("scbyn,scby,sc->bn", shares, shares.sum(-1), statistics.counts).ravel()
    step = np.clip(gradient / (curvature + DAMPING), -1, 1)
    return line_search(
        lambda size: replace(
            environment,
            noise_variance=np.maximum(environment.noise_variance * np.exp(size * step), LEAST_VARIANCE),
        )
    )


def _expand(clean: Mixtures, environment: Environment) -> tuple[Mixtures, Floats]:
    """The noisy models, and J = ∂μy/∂μx [states, components, CEPSTRA, CEPSTRA]."""
    speech = clean.means[..., :CEPSTRA] + environment.channel
    u = (environment.noise_mean - speech) @ INVERSE_DCT.T
    J = (DCT * expit(-u)[..., None, :]) @ INVERSE_DCT
    means = _blocks(clean.means) @ J.swapaxes(-1, -2)
    means[..., 0, :] = speech + np.logaddexp(0, u) @ DCT.T
    variances = _blocks(clean.variances) @ (J**2).swapaxes(-1, -2)
    variances += _blocks(environment.noise_variance) @ ((np.eye(CEPSTRA) - J) ** 2).swapaxes(-1, -2)
    return Mixtures(clean.weights, means.reshape(clean.means.shape), variances.reshape(clean.means.shape)), J


def _blocks(x: Floats) -> Floats:
    """[..., 3 * CEPSTRA] -> [..., statics | deltas | accelerations, CEPSTRA]."""
    return x.reshape(*x.shape[:-1], 3, CEPSTRA)
