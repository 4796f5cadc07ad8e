"""Each digit system as one function. Those without the Conformer start without PyTorch."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from streamdef.audio import Samples
from streamdef.decoding.digit_string import DigitString
from streamdef.decoding.grammar import digit_strings
from streamdef.digits.model import DigitModel
from streamdef.digits.rescore import segment
from streamdef.settings import DigitSystem, Settings

if TYPE_CHECKING:
    from streamdef.digits.crosscheck import CrossCheck

MAX_S = 60.0


def cross_check(
    model: DigitModel, settings: Settings, length: int | None = None, luhn: bool = False
) -> "CrossCheck":
    from streamdef.digits.crosscheck import CrossCheck
    from streamdef.models.loading import load_model

    digit_strings(length, luhn)  # a bad length is refused before the model loads
    rng = np.random.default_rng(settings.seed)
    return CrossCheck(load_model(settings), model, length, luhn, settings.decoder, rng)


def recogniser(
    system: DigitSystem, model: DigitModel, settings: Settings, length: int | None = None, luhn: bool = False
) -> Callable[[Samples], DigitString]:
    if system.needs_conformer:
        check = cross_check(model, settings, length, luhn)
        method = check.alone if system == DigitSystem.CONFORMER else check.combined
        return lambda samples: method(samples, check.read(samples))
    grammar = digit_strings(length, luhn)
    return lambda samples: DigitString(segment(model, samples, grammar, system).words(system))
