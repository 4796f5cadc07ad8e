"""Generative models of sequences, and classifiers on their score-spaces. Nothing here knows of audio."""

from typing import Any

import numpy as np
import numpy.typing as npt

Floats = npt.NDArray[np.floating[Any]]
Ints = npt.NDArray[np.integer[Any]]
