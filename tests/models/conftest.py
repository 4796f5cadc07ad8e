import pytest
import torch
import transformers

from streamdef.models.convert import fold


@pytest.fixture(scope="module")
def folded():
    """A small Conformer with random weights."""
    torch.manual_seed(0)
    sizes = {"hidden_size": 64, "intermediate_size": 128, "num_hidden_layers": 2, "num_attention_heads": 4}
    encoder = sizes | {"subsampling_conv_channels": 16, "initializer_range": 0.1}
    config = transformers.ParakeetCTCConfig(vocab_size=33, pad_token_id=32, encoder_config=encoder)
    return list(fold(transformers.ParakeetForCTC(config).state_dict().__getitem__, 2))
