"""Other CTC models from Hugging Face, through transformers."""

import re
from contextlib import nullcontext
from functools import cache
from pathlib import Path
from types import ModuleType

import torch
import torch.nn.functional as F
from torch import Tensor

from streamdef.audio import SAMPLE_RATE
from streamdef.errors import StreamdefError, first_line
from streamdef.models.base import Vocabulary, finite
from streamdef.models.features import features

SHORTEST_SAMPLES = 1600
SMALL_FILES, WEIGHTS = ["*.json", "*.txt", "*.model"], "*.safetensors"


class HuggingFaceCtc:
    """A CTC model that transformers runs.

    It suits models that take the waveform (wav2vec2, its Conformer, HuBERT, WavLM...), and other Parakeets.
    The front end is computed in torch, so that attacks get gradients. Any other front end is transformers'
    own, which transcribes but has none.
    """

    precision = "float32"

    def __init__(self, name: str, device: torch.device) -> None:
        if re.fullmatch(r"[\w.]+:[\w.]+", name):
            raise StreamdefError(f"{name} names Python code, which only a grid may do, under --allow-code")
        transformers = import_transformers(name)
        try:
            # From a folder, or transformers would ask an outside service to convert pickled weights.
            config = transformers.AutoConfig.from_pretrained(
                model_folder(name, SMALL_FILES), trust_remote_code=False
            )
            if type(config) not in transformers.MODEL_FOR_CTC_MAPPING:
                hint = ": replay against it as a listener" * (config.model_type == "whisper")
                raise ValueError(f"it is a {config.model_type} model, which has no CTC head{hint}")
            folder = model_folder(name, [*SMALL_FILES, WEIGHTS])
            if not any(folder.glob(WEIGHTS)):
                raise ValueError("it has no safetensors weights, and other checkpoints are pickles")
            network = transformers.AutoModelForCTC.from_pretrained(
                folder, use_safetensors=True, trust_remote_code=False, dtype=torch.float32
            )
            self._extractor = transformers.AutoFeatureExtractor.from_pretrained(
                folder, trust_remote_code=False
            )
            self._tokenizer = transformers.AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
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
        in_16_bits = x.requires_grad and _is_fast_in_bfloat16(self.device)
        inputs = self._front_end(x)[None]
        with torch.autocast(self.device.type, torch.bfloat16) if in_16_bits else nullcontext():
            logits = self._network(inputs).logits[0]
        return finite(logits.float().log_softmax(1), "posteriors")

    def _front_end(self, x: Tensor) -> Tensor:
        if self._network.main_input_name == "input_values":
            return F.layer_norm(x, x.shape, eps=1e-7) if self._extractor.do_normalize else x
        if self._network.config.model_type == "parakeet_ctc":
            return features(x, self._extractor.feature_size)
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


def import_transformers(name: str) -> ModuleType:
    try:
        import transformers
    except ImportError as error:
        raise StreamdefError(f'{name} needs transformers: pip install ".[transformers]"') from error
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    return transformers


def model_folder(name: str, files: list[str]) -> Path:
    from huggingface_hub import snapshot_download

    return Path(name if Path(name).is_dir() else snapshot_download(name, allow_patterns=files))


@cache
def _is_fast_in_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    from streamdef.models.fused.isa import FEATURES

    return "+avx512bf16" in FEATURES
