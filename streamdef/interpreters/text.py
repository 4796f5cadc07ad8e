"""The interpreters of free text, and of a list of phrases."""

from collections.abc import Sequence

from streamdef.commands.meaning import Command, Meaning
from streamdef.decoding.grammar import phrases
from streamdef.interpreters.base import Interpreter
from streamdef.interpreters.sentences import Sentences
from streamdef.interpreters.spotting import Language
from streamdef.options import Options
from streamdef.segment import Hypothesis, Segment


class FreeText(Interpreter):
    name = "free_text"

    @staticmethod
    def applies(options: Options) -> bool:
        return True

    def __call__(self, segment: Segment) -> Hypothesis:
        return segment.as_heard()


class Phrases(Sentences):
    name = "grammar"

    @staticmethod
    def applies(options: Options) -> bool:
        return options.phrases is not None

    def __init__(self, options: Options) -> None:
        grammar = phrases(options.phrases)

        def may_go_on(meaning: Meaning) -> bool:
            return bool(grammar.after(meaning.commands[0].words).words)

        super().__init__(options, Language(grammar.start, _phrase_meant, may_go_on))


def _phrase_meant(words: Sequence[str]) -> Meaning:
    name = " ".join("zero" if word == "oh" else word for word in words)
    return Meaning((Command(name, {}, words=tuple(words)),))
