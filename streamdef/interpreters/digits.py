"""The interpreter of digit strings."""

from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING

from streamdef.decoding.ctc import of_ctc
from streamdef.decoding.grammar import digit_strings, to_numerals
from streamdef.defense.comparison import OtherMeanings
from streamdef.interpreters.base import Interpreter
from streamdef.models.loading import load_model
from streamdef.options import Options
from streamdef.segment import Hypothesis, Segment

if TYPE_CHECKING:  # SciPy and the HMMs are imported only for those who use them
    from streamdef.digits.crosscheck import CrossCheck
    from streamdef.digits.options import Digits


class DigitStrings(Interpreter):
    name = "digits"

    @staticmethod
    def applies(options: Options) -> bool:
        return options.digits is not None

    def __init__(self, options: Options) -> None:
        super().__init__(options)
        self._recognisers = recognisers_of(options)
        self._recognisers.warm()
        self.rivals = OtherMeanings(digit_strings(self._recognisers.length).start, to_numerals)

    def __call__(self, segment: Segment) -> Hypothesis:
        from streamdef.digits.crosscheck import conformer_denies

        recognisers, reading = self._recognisers, of_ctc(segment.reading)
        string = recognisers.combined(segment.samples, reading)
        words = string.words
        # A suspect string is that of the HMMs, and is reported as such.
        if words and not string.suspect and conformer_denies(reading, words):
            words = ()
        hypothesis = segment.rewritten(
            words, may_continue=recognisers.length is None and not recognisers.luhn
        )
        return replace(hypothesis, digit_string=string, rivals=self.rivals)


def recognisers_of(options: Options) -> "CrossCheck":
    from streamdef.digits.crosscheck import CrossCheck

    return CrossCheck.of(load_model(options), options.digits or _any_digits(), options)


@cache
def _any_digits() -> "Digits":
    from streamdef.digits.options import Digits

    return Digits()
