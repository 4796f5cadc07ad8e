"""The interpreters that need only the view: free text, and a list of phrases."""

from streamdef.decoding.grammar import phrases
from streamdef.decoding.words import join
from streamdef.verdict.base import Interpretation, Interpreter, Setup, Speech


class FreeText(Interpreter):
    name = "free_text"
    rewrites = False

    @staticmethod
    def applies(setup: Setup) -> bool:
        return True

    def __call__(self, speech: Speech) -> Interpretation:
        return Interpretation(speech.words, join(speech.heard))


class Phrases(Interpreter):
    name = "grammar"

    @staticmethod
    def applies(setup: Setup) -> bool:
        return bool(setup.choices.phrases)

    def __call__(self, speech: Speech) -> Interpretation:
        phrase = speech.view.accept(phrases(self.setup.choices.phrases), speech.heard)
        return Interpretation.replacing(speech, phrase)
