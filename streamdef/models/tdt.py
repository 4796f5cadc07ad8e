"""The token-and-duration transducer (Xu et al. 2023), and the second reader, which is one."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from streamdef.models.base import Vocabulary, finite
from streamdef.models.cores import one_thread
from streamdef.models.encoder import FRAME_SAMPLES, Encoder
from streamdef.models.spec import Checkpoint, Dimensions, ModelSpec

DURATIONS = 5
"""With each token, the model says by how many frames to move on: 0 to 4."""
PREDICTOR_LAYERS = 2
OUTPUT_MULTIPLE = 64
"""The int8 product takes its outputs in panels of so many."""


class TdtHead:
    """Projects the frames for the joint network. It also lays out that network and the predictor."""

    def __init__(self, tensors: Mapping[str, Tensor]) -> None:
        self._weight, self._bias = tensors["head.frames.weight"], tensors["head.frames.bias"]

    @staticmethod
    def fold(get: Checkpoint) -> Iterator[tuple[str, Tensor]]:
        yield "head.embedding", get("decoder.embedding.weight")
        for part in ("weight", "bias"):
            yield f"head.frames.{part}", get(f"encoder_projector.{part}")
            yield f"head.prediction.{part}", get(f"decoder.decoder_projector.{part}")
            joint = get(f"joint.head.{part}")
            padding = joint.new_zeros(-len(joint) % OUTPUT_MULTIPLE, *joint.shape[1:])
            yield f"head.joint.up.{part}", torch.cat([joint, padding])
            for n in range(PREDICTOR_LAYERS):
                yield f"head.input{n}.up.{part}", get(f"decoder.lstm.{part}_ih_l{n}")
                yield f"head.hidden{n}.up.{part}", get(f"decoder.lstm.{part}_hh_l{n}")

    @one_thread()
    def __call__(self, frames: Tensor) -> Tensor:
        return F.linear(frames, self._weight, self._bias)


class Prediction(NamedTuple):
    """What the predictor makes of the tokens so far, for each of several hypotheses."""

    output: Tensor
    """[hypotheses, size]"""
    memory: Tensor
    """[hypotheses, layers, hidden | cell, size]"""


class Transducer:
    frame_samples = FRAME_SAMPLES

    def __init__(self, encoder: Encoder, head: TdtHead, vocabulary: Vocabulary) -> None:
        self._encoder, self._head, self.vocabulary = encoder, head, vocabulary
        self.device, self.precision = encoder.device, encoder.precision

    def read(self, samples: Tensor) -> Tensor:
        """Read 16 kHz audio whole, differentiably: [samples] -> [frames, size], for `joint`."""
        return finite(self._head(self._encoder.whole(samples)), "frames")

    def predict(self, tokens: Sequence[int], memory: Tensor | None = None) -> Prediction:
        """One step of the LSTM for each hypothesis. A text begins with the blank, and no memory."""
        tensors, linear = self._encoder.tensors, self._encoder.linear
        x = tensors["head.embedding"][list(tokens)]
        if memory is None:
            memory = x.new_zeros(len(x), PREDICTOR_LAYERS, 2, x.shape[1])
        layers = []
        for n in range(PREDICTOR_LAYERS):
            hidden, cell = memory[:, n].unbind(1)
            gates = linear(f"head.input{n}.up", x) + linear(f"head.hidden{n}.up", hidden)
            i, f, g, o = gates.chunk(4, 1)
            cell = f.sigmoid() * cell + i.sigmoid() * g.tanh()
            x = o.sigmoid() * cell.tanh()
            layers.append(torch.stack([x, cell], 1))
        with one_thread():
            output = F.linear(x, tensors["head.prediction.weight"], tensors["head.prediction.bias"])
        return Prediction(output, torch.stack(layers, 1))

    def joint(self, frames: Tensor, outputs: Tensor) -> tuple[Tensor, Tensor]:
        """Pairs of rows [n, size] -> log-posteriors of tokens [n, tokens] and of durations [n, DURATIONS]."""
        logits, tokens = (
            self._encoder.linear("head.joint.up", (frames + outputs).relu()),
            self.vocabulary.blank + 1,
        )
        return logits[:, :tokens].log_softmax(1), logits[:, tokens : tokens + DURATIONS].log_softmax(1)


PARAKEET_TDT = ModelSpec(
    name="nvidia/parakeet-tdt-0.6b-v3",
    repository="nvidia/parakeet-tdt-0.6b-v3",
    revision="541d1f99c6b0c3cd0b11a95167540bb8edefd82b",
    checkpoint_sha256="3a2026366188c8c68598edbbff92f8d11590a08e0ae2e6775544e7b07d6a5e11",
    tokenizer_sha256="bd321b096832a3f270bd3b2a88823957920f1a5c5ada71114a26ea729d0cbe91",
    notice="2.5 GB, CC BY 4.0",
    dimensions=Dimensions(mels=128, layers=24, width=1024, heads=8),
    head=TdtHead,
    scales_input=False,
    has_biases=False,
)
