"""The check of one digit recogniser against the other."""

from dataclasses import replace

from streamdef.checks.base import Check
from streamdef.decoding.grammar import to_numerals
from streamdef.decoding.spoken import DIGITS
from streamdef.interpreters.digits import recognisers_of
from streamdef.options import Options
from streamdef.segment import Hypothesis, Segment
from streamdef.verdict import Finding


class DigitCrossCheck(Check):
    """Checks that the HMMs bear the digits out.

    On good audio the interpreter has already asked them, to know whose digits to take.
    """

    name = "cross_check"

    @staticmethod
    def applies(options: Options) -> bool:
        return options.digits is not None or options.commands is not None

    def concerns(self, segment: Segment, hypothesis: Hypothesis) -> bool:
        """Whether the utterance is a digit string, or an answer in single digits.

        The HMMs know single digits only, so they are no witness to "forty seven".
        """
        is_single_digits = all(word.text in DIGITS for word in hypothesis.words)
        return self.options.digits is not None or (hypothesis.is_answer and is_single_digits)

    def __call__(self, segment: Segment, hypothesis: Hypothesis) -> Finding | None:
        if (string := hypothesis.digit_string) is None:
            return None
        words, digits = hypothesis.words, self.options.digits
        place = (words[0].start, words[-1].end) if words else segment.span_s()
        finding = Finding(self.name, "clear", *place, heard=string.hmm_text)
        by_hmms, by_conformer = (
            to_numerals((text or "").split()) for text in (string.hmm_text, string.conformer_text)
        )
        is_disputed = bool(words) and string.digits != by_hmms
        if string.suspect or (
            is_disputed and recognisers_of(self.options).hmms_deny(segment.samples, string.words)
        ):
            return replace(finding, outcome="suspect")
        if is_disputed and digits and digits.luhn and string.digits != by_conformer:
            # Only the check digit speaks for this string, and it would make any misread number fit.
            return replace(finding, outcome="doubted")
        return finding
