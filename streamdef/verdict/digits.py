"""Digit strings: their interpreter, and the check of one recogniser against the other."""

from dataclasses import replace

from streamdef.results import Finding
from streamdef.verdict.base import Check, Interpretation, Interpreter, Setup, Speech


class DigitStrings(Interpreter):
    name = "digits"

    @staticmethod
    def applies(setup: Setup) -> bool:
        return setup.choices.digits is not None

    def __init__(self, setup: Setup) -> None:
        from streamdef.digits.crosscheck import CrossCheck

        super().__init__(setup)
        assert setup.choices.digits
        self._digits = setup.choices.digits
        self._reader = CrossCheck.of(setup.model, self._digits, setup.settings)
        self._reader.warm()

    def __call__(self, speech: Speech) -> Interpretation:
        string = self._reader.combined(speech.samples, speech.view)
        is_any_string = self._digits.length is None and not self._digits.luhn
        final = Interpretation.replacing(speech, string.words, may_continue=is_any_string)
        return replace(final, digit_string=string)


class DigitCrossCheck(Check):
    """Do the HMMs bear the Conformer out? The interpreter has asked, since the answer decides its digits."""

    name = "cross_check"

    @staticmethod
    def applies(setup: Setup) -> bool:
        return setup.choices.digits is not None

    def __call__(self, speech: Speech, final: Interpretation) -> Finding | None:
        if (string := final.digit_string) is None:
            return None
        place = (final.words[0].start, final.words[-1].end) if final.words else speech.span_s()
        return Finding(self.name, "suspect" if string.suspect else "clear", *place, heard=string.hmm_text)
