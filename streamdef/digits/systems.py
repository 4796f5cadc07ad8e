"""The digit systems that need neither the Conformer nor PyTorch."""

from streamdef.audio import Samples
from streamdef.decoding.digit_string import DigitString, unless_stretched
from streamdef.decoding.grammar import digit_strings
from streamdef.decoding.words import join
from streamdef.digits.options import Digits, model_of
from streamdef.digits.rescore import segment
from streamdef.settings import DigitSystem


def read_with_hmms(system: DigitSystem, digits: Digits, samples: Samples) -> DigitString:
    model, grammar = model_of(digits), digit_strings(digits.length, digits.luhn)
    any_string = segment(model, samples, digit_strings(), system).words(system)
    if grammar is digit_strings() or not any_string:
        return DigitString(any_string)
    words = unless_stretched(segment(model, samples, grammar, system).words(system), any_string)
    return DigitString(words) if words else DigitString((), hmm_text=join(any_string), rejected=True)
