"""streamdef as an estimator of the Adversarial Robustness Toolbox, so that its attacks can be run on it."""

from collections.abc import Sequence
from itertools import cycle
from typing import Any

import numpy as np
import torch
from torch import Tensor

from streamdef.audio import SAMPLE_RATE
from streamdef.errors import StreamdefError
from streamdef.lab.attacks.readings import BY_NAME
from streamdef.research.victim import Victim, checked

try:
    from art.estimators.pytorch import PyTorchEstimator
    from art.estimators.speech_recognition.speech_recognizer import (
        PytorchSpeechRecognizerMixin,
        SpeechRecognizerMixin,
    )
except ImportError as error:
    raise ImportError('streamdef.research.art needs ART: pip install ".[research]"') from error

__all__ = ["Estimator"]


class Estimator(PytorchSpeechRecognizerMixin, SpeechRecognizerMixin, PyTorchEstimator):  # type: ignore[misc]
    """A `Victim` as an ART speech recogniser.

    `x` is a batch of 16 kHz utterances with full scale at 1, which may differ in length. `y` are texts.
    """

    sample_rate = SAMPLE_RATE
    input_shape = (-1,)
    device = torch.device("cpu")
    """Where ART keeps its tensors. The victim moves them to its own."""

    def __init__(self, victim: Victim | None = None, readings: Sequence[str] = ("plain",)) -> None:
        """
        Args:
            victim: None: the default model under guard.
            readings: Those that gradients go through, in turns. `victim.readings` makes an attack adaptive.
        """
        if not readings or not {*readings} <= {*BY_NAME}:
            raise StreamdefError(f"readings: give a list of some of {', '.join(BY_NAME)}")
        self._victim, self._first, self._turns = checked(victim), readings[0], cycle(readings)
        super().__init__(
            model=self._victim, clip_values=(-1.0, 1.0), channels_first=False, preprocessing=None
        )

    def predict(self, x: Any, batch_size: int = 1, **_: Any) -> np.ndarray:
        """The first reading's transcripts, in capitals as ART compares them. For a verdict, use `replay`."""
        with torch.inference_mode():
            tables = [self._victim.read(_tensor(samples), self._first) for samples in x]
        return np.array([self._victim.decode(table).upper() for table in tables])

    def compute_loss(self, x: Any, y: Any, **_: Any) -> np.ndarray:
        with torch.inference_mode():
            pairs = _paired(x, y)
            return np.array(
                [self._loss(_tensor(samples), text, self._first).item() for samples, text in pairs]
            )

    def loss_gradient(self, x: Any, y: Any, **_: Any) -> np.ndarray:
        reading, gradients = next(self._turns), np.empty_like(x)
        for n, (samples, text) in enumerate(_paired(x, y)):
            inputs = _tensor(samples).requires_grad_()
            gradients[n] = torch.autograd.grad(self._loss(inputs, text, reading), inputs)[0].numpy()
        return gradients

    def compute_loss_and_decoded_output(
        self, masked_adv_input: Tensor, original_output: Any, *, real_lengths: Sequence[int], **_: Any
    ) -> tuple[Tensor, np.ndarray]:
        """The summed loss of a padded batch, and its transcripts, for `ImperceptibleASRPyTorch`."""
        reading = next(self._turns)
        batch = [row[:length].float() for row, length in zip(masked_adv_input, real_lengths, strict=True)]
        tables = [self._victim.read(samples, reading) for samples in batch]
        losses = [self._victim.loss(table, str(text)) for table, text in _paired(tables, original_output)]
        texts = [self._victim.decode(table.detach()).upper() for table in tables]
        return torch.stack(losses).sum().to(masked_adv_input.device), np.array(texts)

    def to_training_mode(self) -> None:
        """Do nothing: our models have only one mode."""

    def set_batchnorm(self, train: bool) -> None:
        """Do nothing: our models' batch norms are folded into the weights."""

    def fit(self, *_: Any, **__: Any) -> None:
        raise NotImplementedError("streamdef's models are not trained through ART")

    def get_activations(self, *_: Any, **__: Any) -> None:
        raise NotImplementedError("streamdef's inner layers are not part of its interface")

    def _loss(self, samples: Tensor, text: str, reading: str) -> Tensor:
        return self._victim.loss(self._victim.read(samples, reading), str(text))


def _paired(x: Any, y: Any) -> list[tuple[Any, str]]:
    if isinstance(y, str) or len(x) != len(y):
        raise StreamdefError("y needs one text for each utterance of x")
    return list(zip(x, y, strict=True))


def _tensor(samples: Any) -> Tensor:
    if np.ndim(samples) != 1:
        raise StreamdefError("x is a batch, [utterances, samples]: for one utterance, give x[None]")
    return torch.tensor(np.asarray(samples, np.float32))
