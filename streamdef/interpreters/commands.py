"""The interpreter of a command file, and of the answers to its challenges."""

from dataclasses import replace
from functools import partial

from streamdef.commands.answers import ANSWERS
from streamdef.decoding.ctc import MAX_REGRET, of_ctc
from streamdef.decoding.search import RESPELLING_NATS, Search
from streamdef.decoding.spoken import DIGITS
from streamdef.decoding.words import Word
from streamdef.interpreters.base import Pace
from streamdef.interpreters.digits import recognisers_of
from streamdef.interpreters.sentences import Sentences
from streamdef.interpreters.spotting import Language
from streamdef.options import Options
from streamdef.segment import Hypothesis, Segment


class SpokenCommands(Sentences):
    name = "commands"

    @staticmethod
    def applies(options: Options) -> bool:
        return options.commands is not None

    def __init__(self, options: Options) -> None:
        catalogue = options.commands
        assert catalogue
        meaning = partial(catalogue.meaning, area=options.area)
        super().__init__(options, Language(catalogue.start, meaning, catalogue.may_go_on))
        if catalogue.has_challenges:
            recognisers_of(options).warm()

    def pace(self, segment: Segment, quiet_s: float = 0.0) -> Pace | None:
        """As for any sentence, but None for an answer to a challenge, whose end is left to the clock.

        An answer's digits add up across pauses.
        """
        return None if segment.awaits_answer else super().pace(segment, quiet_s)

    def __call__(self, segment: Segment) -> Hypothesis:
        if segment.awaits_answer and segment.words and (answer := self._answer(segment)).words:
            return answer
        return super().__call__(segment)

    def _answer(self, segment: Segment) -> Hypothesis:
        reading = of_ctc(segment.reading)
        answer = segment.rewritten(_digits_said(segment))
        if answer.words and all(word.text in DIGITS for word in answer.words):
            witnessed = recognisers_of(self.options).combined(segment.samples, reading)
            answer = replace(answer, digit_string=replace(witnessed, words=answer.words))
        return replace(answer, is_answer=True)


def _digits_said(segment: Segment) -> tuple[Word, ...]:
    """The words of an answer, of any length: a search for four digits would find four in anything.

    Where frames were joined, a drifting spike can count twice. The stream's own words are joined by text,
    so those come first.
    """
    reading, heard = of_ctc(segment.reading), [word.text for word in segment.heard]
    if ANSWERS.accepts(heard):
        return reading.spelling(heard).words
    search = Search(reading, ANSWERS.start)
    found = next(search(min(MAX_REGRET + RESPELLING_NATS, float(search.silence[-1]))), None)
    return reading.spelling(found.words).words if found and found.regret - found.price <= MAX_REGRET else ()
