"""A small Conformer with random weights."""

from dataclasses import replace

import torch
import transformers

from streamdef.models.conformer import Conformer
from streamdef.models.ctc import PARAKEET_CTC
from streamdef.models.spec import Dimensions
from tests.support import SMALL_VOCABULARY

SMALL = replace(PARAKEET_CTC, name="small", revision="0", dimensions=Dimensions(80, 2, 64, 4))


def checkpoint():
    torch.manual_seed(0)
    sizes = {"hidden_size": 64, "intermediate_size": 128, "num_hidden_layers": 2, "num_attention_heads": 4}
    encoder = sizes | {"subsampling_conv_channels": 16, "initializer_range": 0.1}
    config = transformers.ParakeetCTCConfig(vocab_size=33, pad_token_id=32, encoder_config=encoder)
    return transformers.ParakeetForCTC(config).state_dict()


def with_head(encoder):
    return Conformer(encoder, SMALL.head(encoder.tensors), SMALL_VOCABULARY)
