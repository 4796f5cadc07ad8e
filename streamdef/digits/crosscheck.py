"""The Conformer's digits, alone or with the HMMs as a witness. docs/digits.md explains the rules."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np
import torch

from streamdef.audio import SAMPLE_RATE, Samples, to_samples
from streamdef.decoding.ctc import MAX_REGRET, CtcReading, Match
from streamdef.decoding.digit_string import DigitString, unless_stretched
from streamdef.decoding.grammar import digit_strings, to_numerals
from streamdef.decoding.words import Word, join
from streamdef.defense.probe import Probe, probe
from streamdef.digits.combine import combine, forced, texts
from streamdef.digits.mfcc import clarity_db
from streamdef.digits.model import DigitModel
from streamdef.digits.options import Digits, model_of
from streamdef.digits.rescore import Segments, segment
from streamdef.models.base import MAX_WHOLE_S, CtcModel
from streamdef.models.margin import margin_samples, with_margin
from streamdef.models.readers import WindowReader
from streamdef.settings import Decoder, DigitSystem, Settings

CLEAR_REGRET, NOISY_REGRET = 10.0, 17.0
"""Past this in some stretch under the digit loop, speech is not digits."""
GOOD_DB, CLEAR_DB = 14.0, 22.0
"""The clarity from which disagreement is suspect, and from which a poor fit is not put down to noise."""
DOUBT, DENIAL = 40.0, 250.0
"""Nats by which the HMMs prefer their own string: enough to call for a probe, and enough by themselves."""
STEP_S, CONTEXT_S = 16.0, 6.0


@dataclass(frozen=True)
class CrossCheck:
    conformer: CtcModel
    model: DigitModel
    length: int | None = None
    luhn: bool = False
    decoder: Decoder = Decoder.KALDI
    rng: np.random.Generator = field(default_factory=np.random.default_rng)
    _is_warm: ClassVar[bool] = False

    @classmethod
    def of(cls, conformer: CtcModel, digits: Digits, settings: Settings) -> Self:
        rng = np.random.default_rng(settings.seed)
        return cls(conformer, model_of(digits), digits.length, digits.luhn, settings.decoder, rng)

    @torch.inference_mode()
    def read(self, samples: Samples | torch.Tensor) -> CtcReading:
        """The Conformer's undefended reading: whole, or in overlapping windows if the audio is too long."""
        x, size = with_margin(torch.as_tensor(samples)), self.conformer.frame_samples
        length, margin = len(samples), margin_samples(len(samples))
        if len(x) <= to_samples(MAX_WHOLE_S):
            table = self.conformer.read(x)
        else:
            reach, step = to_samples(CONTEXT_S) // size, to_samples(STEP_S)
            table = WindowReader(self.conformer, reach, reach).unrolled(x, range(step, len(x) + step, step))
        return CtcReading(
            table.cpu().numpy(),
            self.conformer.vocabulary,
            lambda frame: min(max(frame * size - margin, 0), length) / SAMPLE_RATE,
            self.decoder,
        )

    def warm(self) -> None:
        """Load the compiled searches now, and not when the first string has been spoken."""
        if not CrossCheck._is_warm:
            rng = np.random.default_rng(0)
            noise = rng.standard_normal(SAMPLE_RATE, np.float32) * np.hanning(SAMPLE_RATE).astype(np.float32)
            replace(self, rng=rng).combined(noise, self.read(noise))
            CrossCheck._is_warm = True

    def hmms_deny(self, samples: Samples, words: Sequence[Word]) -> bool:
        """Whether the HMMs find their own string far likelier than this one, however noisy the audio is."""
        loop = segment(self.model, samples, digit_strings(), DigitSystem.LATTICE)
        return not _hmm_regret(loop, texts(words)) < DENIAL  # NaN, if no path fits, denies too

    def alone(self, samples: Samples, reading: CtcReading) -> DigitString:
        free, loop = " ".join(reading.free_words), _any_digits(reading)
        rejected = _is_other_speech(loop, samples) or bool(free and not loop.words)
        if rejected or not loop.words:
            return DigitString((), conformer_text=free, rejected=rejected)
        words = reading.match(digit_strings(self.length, self.luhn)).words
        words = unless_stretched(words, loop.words)
        return DigitString(words, conformer_text=join(loop.words), rejected=not words)

    def combined(self, samples: Samples, reading: CtcReading, loop: Segments | None = None) -> DigitString:
        """The string of both recognisers. `loop` is what the HMMs heard with no length, if known."""
        loop = loop or segment(self.model, samples, digit_strings(), DigitSystem.LATTICE)
        hearing = _Hearing(self, samples, reading, loop)
        first = replace(self, length=None, luhn=False).alone(samples, reading)
        suspect, hmm_text = hearing.is_suspect(), join(loop.words(DigitSystem.LATTICE))
        if (
            not suspect
            and first.rejected
            and (hearing.is_good or _is_other_speech(_any_digits(reading), samples))
        ):
            return DigitString((), False, first.conformer_text, hmm_text, rejected=True)

        def best(heard: Sequence[Word], segments: Segments) -> tuple[Word, ...]:
            return (
                segments.words(DigitSystem.LATTICE) if suspect else combine(reading, texts(heard), segments)
            )

        words = any_string = best(first.words, loop)
        if (grammar := digit_strings(self.length, self.luhn)) is not loop.grammar:
            heard = reading.match(grammar).words if first.words else ()
            words = best(heard, segment(self.model, samples, grammar, DigitSystem.LATTICE))
            words = unless_stretched(words, any_string)
        rejected = not words and (first.rejected or bool(any_string))
        return DigitString(words, suspect, first.conformer_text, hmm_text, rejected)


@dataclass(frozen=True)
class _Hearing:
    check: CrossCheck
    samples: Samples
    reading: CtcReading
    segments: Segments

    @cached_property
    def is_good(self) -> bool:
        return clarity_db(self.samples) >= GOOD_DB

    def is_suspect(self) -> bool:
        match, witnessed = _any_digits(self.reading), texts(self.segments.words(DigitSystem.LATTICE))
        heard = texts(match.words)
        if not self.is_good or not self.segments.spans:
            return False
        if not heard or _is_other_speech(match, self.samples):
            # The HMMs hear digits in any sound, so only the probe can tell that digits were hidden.
            probed = _any_digits(self._probe())
            return bool(witnessed and probed.words) and probed.worst <= MAX_REGRET
        regret = _hmm_regret(self.segments, heard)
        if not DOUBT < regret < DENIAL:
            return regret >= DENIAL
        reading = self._probe()
        return reading.spelling(heard).regret - _any_digits(reading).regret > MAX_REGRET

    def _probe(self) -> CtcReading:
        return self.check.read(probe(torch.from_numpy(self.samples), Probe.HARSH, self.check.rng))


def conformer_denies(reading: CtcReading, words: Sequence[Word]) -> bool:
    """Whether the Conformer finds other digits far likelier, as when a check digit put one in."""
    numerals = to_numerals(texts(words))  # so that "oh" and "zero" count as one
    return reading.spelling(list(numerals)).regret - _any_digits(reading).regret > MAX_REGRET


def _hmm_regret(loop: Segments, string: tuple[str, ...]) -> float:
    """The nats by which the HMMs' likeliest path beats this string, or 0 if the lattice has its digits.

    The lattice's own string is no baseline: in a room it can lie hundreds of nats below that path.
    """
    if to_numerals(string) == to_numerals(texts(loop.words(DigitSystem.LATTICE))):
        return 0.0
    return loop.decoding.score - forced(loop.decoding, string).score


def _any_digits(reading: CtcReading) -> Match:
    return min(reading.spelling(()), reading.match(digit_strings()), key=lambda match: match.regret)


def _is_other_speech(loop: Match, samples: Samples) -> bool:
    return loop.worst > (CLEAR_REGRET if clarity_db(samples) >= CLEAR_DB else NOISY_REGRET)
