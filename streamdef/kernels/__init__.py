"""Kernels on sequences, and the generative models under them. Nothing here knows of audio.

The names exported here are public, and docs/kernels.md describes them. Every submodule is internal.
"""

from streamdef.kernels.distributions import bhattacharyya, symmetric_kl
from streamdef.kernels.features import (
    cluster_weights,
    fisher,
    likelihood_ratio,
    mean_supervector,
    mllr_transform,
)
from streamdef.kernels.gmm import fit_gmm
from streamdef.kernels.hmm import fit_hmm
from streamdef.kernels.metrics import nap, non_committal, wccn
from streamdef.kernels.static import gaussian, linear, polynomial, weighted_sum
from streamdef.kernels.strings import Lattice, ctc_lattice, gappy, rational

__all__ = [
    "Lattice",
    "bhattacharyya",
    "cluster_weights",
    "ctc_lattice",
    "fisher",
    "fit_gmm",
    "fit_hmm",
    "gappy",
    "gaussian",
    "likelihood_ratio",
    "linear",
    "mean_supervector",
    "mllr_transform",
    "nap",
    "non_committal",
    "polynomial",
    "rational",
    "symmetric_kl",
    "wccn",
    "weighted_sum",
]
