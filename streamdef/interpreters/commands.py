"""The interpreter of a command file, and of the answers to its challenges."""

from dataclasses import replace

from streamdef.commands.answers import ANSWERS
from streamdef.decoding.ctc import of_ctc
from streamdef.decoding.spoken import DIGITS
from streamdef.decoding.stakes import is_negation
from streamdef.defense.comparison import OtherMeanings
from streamdef.interpreters.base import Interpreter
from streamdef.interpreters.digits import recognisers_of
from streamdef.options import Options
from streamdef.segment import Hypothesis, Segment

NEAR_REGRET = 10.0
"""Under what one clearly different word mostly costs."""


class SpokenCommands(Interpreter):
    name = "commands"
    judges_early = True

    @staticmethod
    def applies(options: Options) -> bool:
        return options.commands is not None

    def __init__(self, options: Options) -> None:
        super().__init__(options)
        assert options.commands
        self._catalogue = options.commands
        self.rivals = OtherMeanings(self._catalogue.grammar, self._catalogue.meaning)
        if self._catalogue.has_challenges:
            recognisers_of(options).warm()

    def __call__(self, segment: Segment) -> Hypothesis:
        if segment.awaits_answer and (answer := self._answer(segment)).words:
            return answer
        catalogue, reading = self._catalogue, of_ctc(segment.reading)
        hypothesis = segment.rewritten(reading.accept(catalogue.grammar, segment.heard))
        if not (command := catalogue.meaning([word.text for word in hypothesis.words])):
            is_near = reading.match(catalogue.grammar).regret <= NEAR_REGRET
            is_negated = any(is_negation(word.text) for word in segment.heard)
            return replace(segment.rejected(), is_near=is_near and not is_negated)
        return replace(hypothesis, command=command, rivals=self.rivals)

    def _answer(self, segment: Segment) -> Hypothesis:
        """Of any length: a search for four digits would find four in anything."""
        reading = of_ctc(segment.reading)
        answer = segment.rewritten(reading.accept(ANSWERS, segment.heard))
        if answer.words and all(word.text in DIGITS for word in answer.words):
            witnessed = recognisers_of(self.options).combined(segment.samples, reading)
            answer = replace(answer, digit_string=replace(witnessed, words=answer.words))
        return replace(answer, is_answer=True)
