"""Read one digit string with any of the systems. Those without the Conformer start without PyTorch."""

from collections.abc import Callable
from functools import partial
from numbers import Real
from os import PathLike
from typing import Unpack

from streamdef.audio import SAMPLE_RATE, Samples
from streamdef.audio.inputs import Audio, samples_of
from streamdef.decoding.digit_string import DigitString, unless_stretched
from streamdef.decoding.grammar import digit_strings
from streamdef.decoding.words import join
from streamdef.digits.options import Digits, model_of
from streamdef.digits.rescore import segment
from streamdef.errors import StreamdefError
from streamdef.settings import DigitSystem, ModelKeywords, Settings, resolve_settings

MAX_S = 60.0


def recognize_digits(
    audio: Audio,
    sample_rate: int = SAMPLE_RATE,
    *,
    digits: Digits | bool | None = None,
    system: str = "combined",
    track: int | None = None,
    channel: int | None = None,
    config: str | PathLike[str] | None = None,
    **settings: Unpack[ModelKeywords],
) -> DigitString:
    """Read up to 60 s as one string, whatever its pauses, as `streamdef digits recognize` does.

    Guard does not judge it. For that, give `digits` to a `Recognizer`.

    Args:
        audio, sample_rate, track, channel: As for `Recognizer.transcribe`.
        digits: Which strings to expect. None or True: any.
        system: hmm, vts, svm, augmented, conformer or combined. The first four need no download.
        config, settings: As for `Recognizer`, for the systems that use the Conformer.
    """
    try:
        chosen = DigitSystem(system)
    except ValueError:
        raise StreamdefError(f"the digit systems are {', '.join(DigitSystem)}, not {system!r}") from None
    if not isinstance(sample_rate, Real):
        raise StreamdefError(f"the second argument is the sample rate: give {sample_rate!r} by its keyword")
    wanted = digits if isinstance(digits, Digits) else Digits()
    if digits not in (wanted, None, True):
        raise StreamdefError(f"digits: give streamdef.Digits(length=...), not {digits!r}")
    samples = samples_of(audio, sample_rate, MAX_S, track, channel)
    return recogniser(chosen, wanted, resolve_settings(config, settings))(samples)


def recogniser(system: DigitSystem, digits: Digits, settings: Settings) -> Callable[[Samples], DigitString]:
    if not system.needs_conformer:
        return partial(_read_with_hmms, system, digits)
    from streamdef.digits.crosscheck import CrossCheck
    from streamdef.models.cores import sharing
    from streamdef.models.loading import load_model

    check = CrossCheck.of(load_model(settings), digits, settings)
    method = check.alone if system == DigitSystem.CONFORMER else check.combined

    def read(samples: Samples) -> DigitString:
        with sharing(settings):
            return method(samples, check.read(samples))

    return read


def _read_with_hmms(system: DigitSystem, digits: Digits, samples: Samples) -> DigitString:
    model, grammar = model_of(digits), digit_strings(digits.length, digits.luhn)
    any_string = segment(model, samples, digit_strings(), system).words(system)
    if grammar is digit_strings() or not any_string:
        return DigitString(any_string)
    words = unless_stretched(segment(model, samples, grammar, system).words(system), any_string)
    return DigitString(words) if words else DigitString((), hmm_text=join(any_string), rejected=True)
