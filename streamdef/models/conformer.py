"""A Conformer that reads: an encoder on any back end, a head, and the vocabulary of its tokens."""

from collections.abc import Sequence

import torch
from torch import Tensor

from streamdef.models.base import Vocabulary, finite
from streamdef.models.contexts import Batch
from streamdef.models.encoder import FRAME_SAMPLES, Encoder
from streamdef.models.spec import Head


class Conformer:
    frame_samples = FRAME_SAMPLES

    def __init__(self, encoder: Encoder, head: Head, vocabulary: Vocabulary) -> None:
        self.encoder, self._head, self.vocabulary = encoder, head, vocabulary
        self.device, self.precision = encoder.device, encoder.precision

    def read(self, samples: Tensor) -> Tensor:
        return self.posteriors(self.encoder.whole(samples))

    def read_batch(self, utterances: Sequence[Tensor]) -> Sequence[Tensor]:
        """Read several utterances in one pass, each as `read` would.

        One mask parts them, so a GPU starts no more kernels than for one.
        """
        rows = [self.encoder.embed(samples) for samples in utterances]
        sizes = [len(x) for x in rows]
        (frames,) = self.encoder.encode([(torch.cat(rows), Batch(sizes, self.device))])
        return self.posteriors(frames).split(sizes)

    def posteriors(self, frames: Tensor) -> Tensor:
        """[frames, width] -> log-posteriors [frames, tokens]."""
        return finite(self._head(frames), "posteriors")
