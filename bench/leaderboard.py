"""Score English text as the Open ASR Leaderboard does."""

import json
from functools import cache
from pathlib import Path

import jiwer
from huggingface_hub import hf_hub_download
from transformers.models.whisper.english_normalizer import EnglishTextNormalizer


@cache
def _normaliser() -> EnglishTextNormalizer:
    return EnglishTextNormalizer(
        json.loads(Path(hf_hub_download("openai/whisper-small", "normalizer.json")).read_bytes())
    )


def leaderboard_errors(reference: str, heard: str) -> tuple[int, int]:
    """The errors and the words, after Whisper's English normaliser."""
    reference, heard = (_normaliser()(text) for text in (reference, heard))
    counts = jiwer.process_words(reference, heard)
    return counts.substitutions + counts.deletions + counts.insertions, len(reference.split())
