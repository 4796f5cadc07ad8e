"""The interpreters that need only the view: free text, and a list of phrases."""

from collections.abc import Sequence
from dataclasses import replace

from streamdef.decoding.grammar import phrases
from streamdef.decoding.words import join
from streamdef.defense.doubt import OtherMeanings
from streamdef.verdict.base import Interpretation, Interpreter, Setup, Speech


class FreeText(Interpreter):
    name = "free_text"
    rewrites = False

    @staticmethod
    def applies(setup: Setup) -> bool:
        return True

    def __call__(self, speech: Speech) -> Interpretation:
        before, after = speech.heard[: speech.carried], speech.heard[speech.carried + len(speech.words) :]
        return Interpretation(speech.words, join(speech.heard), before=before, after=after)


class Phrases(Interpreter):
    name = "grammar"
    judges_early = True

    @staticmethod
    def applies(setup: Setup) -> bool:
        return bool(setup.choices.phrases)

    def __call__(self, speech: Speech) -> Interpretation:
        grammar = phrases(self.setup.choices.phrases)
        final = Interpretation.replacing(speech, speech.view.accept(grammar, speech.heard))
        return replace(final, rivals=OtherMeanings(grammar, _phrase_meant))


def _phrase_meant(words: Sequence[str]) -> list[str]:
    return ["zero" if word == "oh" else word for word in words]
