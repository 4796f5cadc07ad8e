"""The CTC head (Graves et al. 2006), and the default model, which has one."""

from collections.abc import Iterator, Mapping

import torch.nn.functional as F
from torch import Tensor

from streamdef.models.cores import one_thread
from streamdef.models.spec import Checkpoint, Dimensions, ModelSpec
from streamdef.settings import DEFAULT_MODEL


class CtcHead:
    def __init__(self, tensors: Mapping[str, Tensor]) -> None:
        self._weight, self._bias = tensors["head.weight"], tensors["head.bias"]

    @staticmethod
    def fold(get: Checkpoint) -> Iterator[tuple[str, Tensor]]:
        yield "head.weight", get("ctc_head.weight").squeeze(-1)
        yield "head.bias", get("ctc_head.bias")

    @one_thread()
    def __call__(self, frames: Tensor) -> Tensor:
        return F.linear(frames, self._weight, self._bias).log_softmax(1)


PARAKEET_CTC = ModelSpec(
    name=DEFAULT_MODEL,
    repository=DEFAULT_MODEL,
    revision="ad09ba1cc62743fbc9814de5d2016fca9096485a",
    checkpoint_sha256="a1f5b1d2bc66d4a812a1c8ea48a9aa8678f863e1bd3ecbec3c75abd720897fda",
    tokenizer_sha256="f3f1dd45c3889ed2b5bf67180caf05f51d7d7e4948c20e5f24d8c24df9cc47aa",
    notice="2.4 GB, CC BY 4.0",
    dimensions=Dimensions(mels=80, layers=24, width=1024, heads=8),
    head=CtcHead,
)
