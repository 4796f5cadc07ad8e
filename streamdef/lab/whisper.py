"""Whisper, through transformers: a model that has nothing in common with ours, to listen to attacks."""

from functools import lru_cache

import torch

from streamdef.audio import SAMPLE_RATE, Samples, to_samples
from streamdef.errors import StreamdefError, first_line
from streamdef.models.huggingface import SMALL_FILES, WEIGHTS, import_transformers, model_folder

WINDOW_S = 30
TOKENS_PER_S = 12
"""The cap on tokens a second, which is more than anyone says. It ends the loops that Whisper falls into."""


class Whisper:
    def __init__(self, name: str) -> None:
        transformers = import_transformers(name)
        try:
            config = transformers.AutoConfig.from_pretrained(
                model_folder(name, SMALL_FILES), trust_remote_code=False
            )
            if config.model_type != "whisper":
                raise ValueError(f"it is a {config.model_type} model")
            folder = model_folder(name, [*SMALL_FILES, WEIGHTS])
            self._processor = transformers.WhisperProcessor.from_pretrained(folder, trust_remote_code=False)
            self._network = transformers.WhisperForConditionalGeneration.from_pretrained(
                folder, use_safetensors=True, dtype=torch.float32
            ).eval()
        except (OSError, ValueError) as error:
            raise StreamdefError(f"cannot load {name} as a Whisper model: {first_line(error)}") from error
        generation, pieces = self._network.generation_config, self._processor.tokenizer.get_vocab()
        numerals = [
            n for piece, n in pieces.items() if any(c in "0123456789" for c in piece) and "<|" not in piece
        ]
        self._options = {"suppress_tokens": sorted({*(generation.suppress_tokens or ()), *numerals})}
        """Generation options that suppress numerals, so that numbers come in words, as in our texts."""
        self._language = {"language": "en"} if getattr(generation, "is_multilingual", False) else {}

    def transcribe(self, samples: Samples) -> str:
        size = to_samples(WINDOW_S)
        return " ".join(self._window(samples[start : start + size]) for start in range(0, len(samples), size))

    @torch.inference_mode()
    def _window(self, samples: Samples) -> str:
        mels = self._processor(samples, sampling_rate=SAMPLE_RATE, return_tensors="pt").input_features
        most = 10 + TOKENS_PER_S * len(samples) // SAMPLE_RATE
        tokens = self._network.generate(mels, max_new_tokens=most, **self._options, **self._language)
        return self._processor.batch_decode(tokens, skip_special_tokens=True)[0].strip()


load_whisper = lru_cache(1)(Whisper)
