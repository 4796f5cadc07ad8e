"""Other CTC models from Hugging Face, through transformers."""

import torch
import torch.nn.functional as F
from torch import Tensor

from streamdef.audio import SAMPLE_RATE
from streamdef.errors import StreamdefError, first_line
from streamdef.models.base import Vocabulary
from streamdef.models.features import features

SHORTEST_SAMPLES = 1600


class HuggingFaceCtc:
    """Models that take the waveform (wav2vec2, its Conformer, HuBERT, WavLM...), and other Parakeets.

    The front end is computed in torch, so that attacks get gradients. Any other front end is
    transformers' own, which transcribes but has none.
    """

    precision = "float32"

    def __init__(self, name: str, device: torch.device) -> None:
        try:
            import transformers
        except ImportError as error:
            raise StreamdefError(f'{name} needs transformers: pip install ".[transformers]"') from error
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        try:
            # Safetensors only, since other checkpoints are pickles; and never code from the hub.
            network = transformers.AutoModelForCTC.from_pretrained(
                name, use_safetensors=True, trust_remote_code=False, dtype=torch.float32
            )
            self._extractor = transformers.AutoFeatureExtractor.from_pretrained(name, trust_remote_code=False)
            self._tokenizer = transformers.AutoTokenizer.from_pretrained(name, trust_remote_code=False)
        except (OSError, ValueError, ImportError) as error:
            raise StreamdefError(f"cannot load {name} as a CTC model: {first_line(error)}") from error
        if self._extractor.sampling_rate != SAMPLE_RATE:
            raise StreamdefError(
                f"{name} takes {self._extractor.sampling_rate} Hz audio; only 16 kHz models work"
            )
        self._network = network.eval().requires_grad_(False).to(device)
        self.device = device
        one, two = (self.read(torch.zeros(n * 2 * 12_800)) for n in (1, 2))
        self.frame_samples = round(2 * 12_800 / (len(two) - len(one)))
        self.vocabulary = self._vocabulary(one.shape[1], network.config.pad_token_id)

    def read(self, samples: Tensor) -> Tensor:
        x = F.pad(samples.to(self.device), (0, max(0, SHORTEST_SAMPLES - len(samples))))
        # Attacks get their gradients in 16 bits where the hardware is fast at that. Readings never do.
        has_half = self.device.type == "cuda" or torch.cpu._is_avx512_bf16_supported()
        inputs = self._front_end(x)[None]
        with torch.autocast(self.device.type, enabled=x.requires_grad and has_half):
            return self._network(inputs).logits[0].float().log_softmax(1)

    def _front_end(self, x: Tensor) -> Tensor:
        if self._network.main_input_name == "input_values":
            return F.layer_norm(x, x.shape, eps=1e-7) if self._extractor.do_normalize else x
        if self._network.config.model_type == "parakeet_ctc" and self._extractor.feature_size == 80:
            return features(x)
        if x.requires_grad:
            raise StreamdefError("this model's front end has no gradients, so it cannot be attacked")
        inputs = self._extractor(x.cpu().numpy(), sampling_rate=SAMPLE_RATE, return_tensors="pt")
        return inputs[self._network.main_input_name][0].to(self.device)

    def _vocabulary(self, size: int, blank: int) -> Vocabulary:
        tokenizer = self._tokenizer
        tokens = [token or "" for token in tokenizer.convert_ids_to_tokens(list(range(size)))]
        delimiter = getattr(tokenizer, "word_delimiter_token", None)
        special = {*tokenizer.all_special_tokens, tokens[blank]}
        pieces = [
            " " if t == delimiter else "" if t in special else t.replace("▁", " ").lower() for t in tokens
        ]
        case = str.upper if "E" in tokens and "e" not in tokens else str.lower
        return Vocabulary(
            pieces, blank, lambda text: tokenizer(case(text), add_special_tokens=False).input_ids
        )
