"""Read a recording as one digit string, whatever its pauses."""

from dataclasses import replace
from numbers import Real
from os import PathLike
from typing import Any

from streamdef.audio import SAMPLE_RATE, Samples
from streamdef.audio.inputs import Audio, whole_samples
from streamdef.decoding.digit_string import DigitString
from streamdef.decoding.grammar import digit_strings
from streamdef.digits.options import Digits
from streamdef.digits.systems import read_with_hmms
from streamdef.errors import StreamdefError
from streamdef.events import Transcript, collect
from streamdef.options import Options, load_options
from streamdef.settings import DigitSystem

MAX_S = 60.0
LONGEST_PAUSE_S = 5.0


def recognize_digits(
    audio: Audio,
    sample_rate: int = SAMPLE_RATE,
    *,
    digits: Digits | bool | None = None,
    system: str = "combined",
    track: int | None = None,
    channel: int | None = None,
    config: str | PathLike[str] | None = None,
    **settings: Any,
) -> DigitString:
    """Read up to 60 s as one string, whatever its pauses, as `streamdef digits recognize` does.

    The default system is that of a `Recognizer` with `digits`: a string that is not cleared has no words.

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
    samples = whole_samples(audio, sample_rate, MAX_S, track, channel)
    return read_digits(chosen, load_options(config, **settings, digits=wanted), samples)


def read_digits(system: DigitSystem, options: Options, samples: Samples) -> DigitString:
    assert options.digits
    if not system.needs_conformer:
        return read_with_hmms(system, options.digits, samples)
    if system == DigitSystem.COMBINED:
        return _through_the_gate(options.replace(pause_s=LONGEST_PAUSE_S), options.digits, samples)
    from streamdef.interpreters.digits import recognisers_of

    recognisers = recognisers_of(options)
    return recognisers.alone(samples, recognisers.read(samples))


def _through_the_gate(options: Options, digits: Digits, samples: Samples) -> DigitString:
    from streamdef.stream import offline

    def heard(wanted: Digits) -> Transcript:
        return collect(offline.run(options.replace(digits=wanted), [samples], []))

    # No one utterance holds all of a string that is long or slow. So any digits are taken, and then counted.
    if len((transcript := heard(digits)).utterances) > 1 and (digits.length or digits.luhn):
        transcript = heard(replace(digits, length=None, luhn=False))
    utterances, words = transcript.utterances, transcript.words
    is_whole = transcript.verdict.passes and digit_strings(digits.length, digits.luhn).accepts(
        w.text for w in words
    )
    return DigitString(
        words if is_whole else (),
        transcript.suspect,
        " ".join(one.conformer_text or "" for one in utterances),
        " ".join(one.hmm_text or "" for one in utterances),
        rejected=bool(utterances) and not is_whole and not transcript.suspect,
    )
