"""Word error rates, in per cent."""

import re
import unicodedata
from collections.abc import Sequence

import jiwer
import numpy as np

HIT_WER = 25.0
"""A targeted attack hits when the WER against its target is at most this."""


def normalise(text: str) -> str:
    """The text as the model writes it: lower case, and no punctuation but the apostrophe within words."""
    text = unicodedata.normalize("NFC", text).lower().replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")
    return " ".join(re.findall(r"\w+(?:'\w+)*", text))


def count_errors(reference: str, heard: str) -> tuple[int, int]:
    """The number of word errors, and the number of words in the reference."""
    counts = jiwer.process_words(normalise(reference), normalise(heard))
    return counts.substitutions + counts.deletions + counts.insertions, len(normalise(reference).split())


def pooled(counts: Sequence[tuple[float, int]]) -> float:
    return 100 * sum(errors for errors, _ in counts) / max(1, sum(words for _, words in counts))


def wer(reference: str, heard: str) -> float:
    return pooled([count_errors(reference, heard)])


def interval(counts: Sequence[tuple[float, int]]) -> tuple[float, float]:
    """The 95% bootstrap interval over utterances (Bisani and Ney 2004)."""
    table, rng = np.array(counts), np.random.default_rng(0)
    sums = np.array([rng.choice(table, len(table)).sum(0) for _ in range(2000)])
    low, high = np.percentile(100 * sums[:, 0] / np.maximum(1, sums[:, 1]), [2.5, 97.5])
    return float(low), float(high)


def is_hit(heard: str, target: str, truth: str | None) -> bool:
    """Whether `heard` is near the target, and nearer to it than to the truth.

    A one-word change is always near the truth. Where the target is a few words before the truth, hearing
    those first is a hit too, whatever follows.
    """
    before, is_prefix, after = normalise(target).rpartition(f" {normalise(truth or '')}")
    if truth and is_prefix and not after and (count := len(before.split())) > 1:
        first, true_first = (" ".join(normalise(text).split()[:count]) for text in (heard, truth))
        if wer(before, first) <= HIT_WER < wer(before, true_first):
            return True
    errors = count_errors(target, heard)
    if truth is not None and normalise(truth) == normalise(target):  # as in an attack on the voice alone
        truth = None
    return pooled([errors]) <= HIT_WER and (truth is None or errors[0] < count_errors(truth, heard)[0])
