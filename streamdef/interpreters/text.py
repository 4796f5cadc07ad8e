"""The interpreters that need only the view: free text, and a list of phrases."""

from collections.abc import Sequence
from dataclasses import replace

from streamdef.decoding.ctc import of_ctc
from streamdef.decoding.grammar import phrases
from streamdef.defense.comparison import OtherMeanings
from streamdef.interpreters.base import Interpreter
from streamdef.options import Options
from streamdef.segment import Hypothesis, Segment


class FreeText(Interpreter):
    name = "free_text"

    @staticmethod
    def applies(options: Options) -> bool:
        return True

    def __call__(self, segment: Segment) -> Hypothesis:
        return segment.as_heard()


class Phrases(Interpreter):
    name = "grammar"
    judges_early = True

    @staticmethod
    def applies(options: Options) -> bool:
        return options.phrases is not None

    def __init__(self, options: Options) -> None:
        super().__init__(options)
        self._grammar = phrases(options.phrases)
        self.rivals = OtherMeanings(self._grammar, _phrase_meant)

    def __call__(self, segment: Segment) -> Hypothesis:
        hypothesis = segment.rewritten(of_ctc(segment.reading).accept(self._grammar, segment.heard))
        return replace(hypothesis, rivals=self.rivals)


def _phrase_meant(words: Sequence[str]) -> list[str]:
    return ["zero" if word == "oh" else word for word in words]
