"""The verdict on each word."""

from dataclasses import replace

from streamdef.decoding.differences import negations
from streamdef.decoding.words import join
from streamdef.defense.doubt import OtherMeanings, contests, marked
from streamdef.results import Finding
from streamdef.verdict.base import Check, Interpretation, Marked, Speech
from streamdef.verdict.guard import GuardCheck


class WordVerdicts(Check):
    """Under noise, does a rival lead any word? That counts only where the meaning is at stake."""

    name = "words"

    applies = staticmethod(GuardCheck.applies)

    def concerns(self, final: Interpretation) -> bool:
        """An answer is held against the secret itself, which no changed digit can help to guess."""
        return not final.is_answer

    def __call__(self, speech: Speech, final: Interpretation) -> Marked | None:
        if not final.words:
            return None
        words = [*final.before, *final.words, *final.after]
        own = range(len(final.before), len(final.before) + len(final.words))
        held = contests(speech.probing, final.in_context(speech), own, final.rivals)
        held.sort(key=lambda contest: contest.excess)
        won = [contest.change for contest in held if contest.excess > 0]
        has_grammar = isinstance(final.rivals, OtherMeanings)
        if has_grammar and not final.before and not final.after:  # a "don't" that noise would drown
            won += negations(join(words).split(), speech.plain_text.split())
        judged = tuple(marked(words, won)[own.start : own.stop])
        score = round(held[-1].excess, 3) if held else None
        finding = Finding(self.name, "clear", judged[0].start, judged[-1].end, score)
        if doubted := [word for word in judged if word.doubted]:
            finding = replace(finding, heard=" ".join(won[-1].applied(join(words).split())))
            if self.setup.choices.strict or has_grammar:
                finding = replace(finding, outcome="doubted", start=doubted[0].start, end=doubted[-1].end)
        return Marked(finding, judged)
