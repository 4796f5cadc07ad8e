"""The interpreter of a command file, and of the answers to its challenges."""

from dataclasses import replace

from streamdef.commands.answers import ANSWERS
from streamdef.decoding.differences import NEGATIONS
from streamdef.decoding.spoken import DIGITS
from streamdef.decoding.words import join
from streamdef.defense.doubt import OtherMeanings
from streamdef.verdict.base import Interpretation, Interpreter, Setup, Speech
from streamdef.verdict.digits import recognisers_of

NEAR_REGRET = 10.0
"""Under what one clearly different word mostly costs."""


class SpokenCommands(Interpreter):
    name = "commands"
    judges_early = True

    @staticmethod
    def applies(setup: Setup) -> bool:
        return setup.choices.commands is not None

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        assert setup.choices.commands
        self._catalogue = setup.choices.commands
        if setup.choices.has_challenges:
            recognisers_of(setup).warm()

    def __call__(self, speech: Speech) -> Interpretation:
        if speech.awaits_answer and (answer := self._answer(speech)).words:
            return answer
        catalogue = self._catalogue
        final = Interpretation.replacing(speech, speech.view.accept(catalogue.grammar, speech.heard))
        if not (command := catalogue.meaning([word.text for word in final.words])):
            is_near = speech.view.match(catalogue.grammar).regret <= NEAR_REGRET
            is_negated = not NEGATIONS.isdisjoint(word.text for word in speech.heard)
            return Interpretation((), join(speech.heard), is_near=is_near and not is_negated)
        return replace(final, command=command, rivals=OtherMeanings(catalogue.grammar, catalogue.meaning))

    def _answer(self, speech: Speech) -> Interpretation:
        """Of any length: a search for four digits would find four in anything."""
        final = Interpretation.replacing(speech, speech.view.accept(ANSWERS, speech.heard))
        if final.words and all(word.text in DIGITS for word in final.words):
            witnessed = recognisers_of(self.setup).combined(speech.samples, speech.view)
            final = replace(final, digit_string=replace(witnessed, words=final.words))
        return replace(final, is_answer=True)
