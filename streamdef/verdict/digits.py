"""Digit strings: their interpreter, and the check of one recogniser against the other."""

from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING

from streamdef.decoding.grammar import DIGITS, digit_strings, to_numerals
from streamdef.defense.doubt import OtherMeanings
from streamdef.results import Finding
from streamdef.verdict.base import Check, Interpretation, Interpreter, Setup, Speech

if TYPE_CHECKING:
    from streamdef.digits.crosscheck import CrossCheck
    from streamdef.digits.options import Digits


class DigitStrings(Interpreter):
    name = "digits"

    @staticmethod
    def applies(setup: Setup) -> bool:
        return setup.choices.digits is not None

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self._recognisers = recognisers_of(setup)
        self._recognisers.warm()

    def __call__(self, speech: Speech) -> Interpretation:
        from streamdef.digits.crosscheck import conformer_denies

        string = self._recognisers.combined(speech.samples, speech.view)
        words = string.words
        # A suspect string is that of the HMMs, and is shown as such.
        if words and not string.suspect and conformer_denies(speech.view, words):
            words = ()
        is_any_string = self._recognisers.length is None and not self._recognisers.luhn
        final = Interpretation.replacing(speech, words, may_continue=is_any_string)
        rivals = OtherMeanings(digit_strings(self._recognisers.length), to_numerals)
        return replace(final, digit_string=string, rivals=rivals)


class DigitCrossCheck(Check):
    """Do the HMMs bear the digits out? On good audio the interpreter has asked, to know whose to take."""

    name = "cross_check"

    @staticmethod
    def applies(setup: Setup) -> bool:
        return setup.choices.digits is not None or setup.choices.has_challenges

    def concerns(self, final: Interpretation) -> bool:
        """The HMMs know single digits only, so they are no witness to "forty seven"."""
        is_single_digits = all(word.text in DIGITS for word in final.words)
        return self.setup.choices.digits is not None or (final.is_answer and is_single_digits)

    def __call__(self, speech: Speech, final: Interpretation) -> Finding | None:
        if (string := final.digit_string) is None:
            return None
        is_suspect = string.suspect
        if final.words and not is_suspect and string.digits != to_numerals((string.hmm_text or "").split()):
            is_suspect = recognisers_of(self.setup).hmms_deny(speech.samples, string.words)
        place = (final.words[0].start, final.words[-1].end) if final.words else speech.span_s()
        return Finding(self.name, "suspect" if is_suspect else "clear", *place, heard=string.hmm_text)


@cache
def _any_digits() -> "Digits":
    from streamdef.digits.options import Digits

    return Digits()


def recognisers_of(setup: Setup) -> "CrossCheck":
    from streamdef.digits.crosscheck import CrossCheck  # SciPy and the HMMs load only for those who use them

    return CrossCheck.of(setup.model, setup.choices.digits or _any_digits(), setup.settings)
