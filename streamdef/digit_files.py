"""Read a recording as one digit string, whatever its pauses."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from numbers import Real
from os import PathLike
from typing import Any

from streamdef.audio import SAMPLE_RATE, Samples, to_samples
from streamdef.audio.inputs import Audio, whole_samples
from streamdef.decoding.digit_string import DigitString
from streamdef.decoding.grammar import digit_strings
from streamdef.decoding.words import Word
from streamdef.digits.options import Digits
from streamdef.digits.systems import read_with_hmms
from streamdef.errors import StreamdefError
from streamdef.events import Transcript, Utterance, collect
from streamdef.options import Options, load_options
from streamdef.settings import DigitSystem

MAX_S = 60.0
PAUSE_S = 5.0
PIECE_S, GAP_S = 19.0, 4.0
"""The longest piece, and the widest gap in it, that is read as one utterance.

A seam would cut a digit, and the HMMs would dispute its half.
"""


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
        system: hmm, vts, svm, augmented, lattice, conformer or combined. The first five need no download.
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
    from streamdef.interpreters.digits import recognisers_of
    from streamdef.models.cores import sharing

    recognisers = recognisers_of(options)
    with sharing(options):
        reading = recognisers.read(samples)
    if system == DigitSystem.CONFORMER:
        return recognisers.alone(samples, reading)
    cuts_s = _cuts_s(reading.words(), 0.0, len(samples) / SAMPLE_RATE)
    return _through_the_gate(options.replace(pause_s=PAUSE_S), options.digits, samples, cuts_s)


def _cuts_s(words: Sequence[Word], start_s: float, end_s: float) -> list[float]:
    """The times at which to cut a string that is too long or too slow for one utterance: its widest gaps."""
    gaps = [(two.start - one.end, n) for n, (one, two) in enumerate(pairwise(words), 1)]
    width_s, n = max(gaps, default=(0.0, 0))
    if not gaps or (width_s <= GAP_S and end_s - start_s <= PIECE_S):
        return []
    cut_s = words[n].start - width_s / 2
    return [*_cuts_s(words[:n], start_s, cut_s), cut_s, *_cuts_s(words[n:], cut_s, end_s)]


def _through_the_gate(options: Options, digits: Digits, samples: Samples, cuts_s: list[float]) -> DigitString:
    from streamdef.stream import offline

    if cuts_s:  # no piece holds all of the string, so any digits are taken, and then counted
        options = options.replace(digits=replace(digits, length=None, luhn=False))
    utterances, words = list[Utterance](), list[Word]()
    for start_s, end_s in pairwise([0.0, *cuts_s, MAX_S]):
        piece = collect(offline.run(options, [samples[to_samples(start_s) : to_samples(end_s)]], []))
        utterances += piece.utterances
        words += [word.shifted(start_s) for word in piece.words]
    verdict, grammar = Transcript(tuple(utterances)).verdict, digit_strings(digits.length, digits.luhn)
    is_whole = verdict.passes and grammar.accepts(word.text for word in words)
    return DigitString(
        tuple(words) if is_whole else (),
        verdict.is_alarm,
        " ".join(one.conformer_text or "" for one in utterances),
        " ".join(one.hmm_text or "" for one in utterances),
        rejected=bool(utterances) and not is_whole and not verdict.is_alarm,
    )
