"""The stages that one set of options selects, and the way of a finished utterance through them."""

import logging
from contextlib import suppress

from streamdef.checks import digits, guard, voice, words
from streamdef.checks.base import Check, Marked
from streamdef.checks.writing import Writing, Written
from streamdef.decoding.graph import k2_backend
from streamdef.defense.view import CtcPass, FirstPass
from streamdef.errors import first_line
from streamdef.gate import Judged
from streamdef.interpreters.base import Interpreter, Pace
from streamdef.interpreters.commands import SpokenCommands
from streamdef.interpreters.digits import DigitStrings
from streamdef.interpreters.text import FreeText, Phrases
from streamdef.models.loading import load_model, load_second_reader
from streamdef.options import Options
from streamdef.segment import Hypothesis, Segment
from streamdef.settings import Decoder, Defense
from streamdef.verdict import LANGUAGE, Finding, Verdict
from streamdef.written.reader import SecondReader
from streamdef.written.sentences import OpenSentence

INTERPRETERS: list[type[Interpreter]] = [
    SpokenCommands,
    DigitStrings,
    Phrases,
    FreeText,
]
"""The interpreters, of which the first that applies is used."""

CHECKS: list[type[Check]] = [
    guard.PlainReading,
    guard.WholeFileReading,
    guard.Probes,
    guard.Support,
    words.WordVerdicts,
    digits.DigitCrossCheck,
    voice.SpeakerCheck,
]
"""The checks, of which all that apply are run."""

log = logging.getLogger(__name__)


def first_pass(options: Options) -> FirstPass:
    if options.second_reader_leads:
        is_warped = options.defense != Defense.OFF
        return SecondReader(load_second_reader(options), options.languages, options.bias, is_warped)
    return CtcPass(load_model(options), options)


class Stages:
    """The first pass, the interpreter, the checks and the writing that one set of options selects.

    An error in interpreting, checking or writing becomes a finding of `failed`. It costs that utterance, and
    not the stream.
    """

    def __init__(self, options: Options) -> None:
        if options.decoder == Decoder.K2:
            k2_backend()  # if it is missing, say so now and not after the first command
        self.options, self.first_pass = options, first_pass(options)
        self.interpreter = next(kind for kind in INTERPRETERS if kind.applies(options))(options)
        self._checks = [kind(options) for kind in CHECKS if kind.applies(options)]
        self._writing = Writing(options) if options.writes else None

    def interpret(self, segment: Segment) -> tuple[Hypothesis, list[Finding]]:
        try:
            # A lone word is often lost to the view, and found again by an interpreter that knows it.
            is_worth_it = segment.words or self.options.finds_sentences
            return self.interpreter(segment) if is_worth_it else segment.rejected(), []
        except Exception as error:
            return segment.rejected(), [_failed(self.interpreter.name, segment, first_line(error))]

    def pace(self, segment: Segment, quiet_s: float = 0.0) -> Pace | None:
        """The interpreter's `pace`, or None on an error, which leaves the end to the clock.

        Interpreting will meet the error again, and report it.
        """
        with suppress(Exception):
            return self.interpreter.pace(segment, quiet_s)
        return None

    def continues(self, earlier: Segment, segment: Segment) -> bool:
        with suppress(Exception):
            return self.interpreter.continues(earlier, segment)
        return True

    def refuse(self, segment: Segment, findings: list[Finding]) -> Judged:
        """Judge speech in a language that the stream does not read as `unsupported`.

        It has no words to check.
        """
        assert segment.unread
        found = Finding(LANGUAGE, "unsupported", *segment.span_s(), heard=segment.unread.language)
        verdict = Verdict.of([found, *findings], has_words=False, is_guarded=True)
        return Judged(segment, segment.rejected(), verdict, Written())

    def check(
        self, segment: Segment, hypothesis: Hypothesis, findings: list[Finding], sentence: OpenSentence | None
    ) -> Judged:
        """Run the checks, write the text, and give the verdict.

        `sentence` is the written text that the utterance may continue.
        """
        segment = hypothesis.part or segment
        for check in self._checks:
            try:
                if not check.concerns(segment, hypothesis):
                    continue
                result = check(segment, hypothesis)
                if isinstance(result, Marked):
                    hypothesis, result = hypothesis.with_words(result.words), result.finding
                if isinstance(result, Finding):
                    findings.append(result)
                elif result is not None or hypothesis.words:
                    raise TypeError("it gave no finding")
            except Exception as error:
                findings.append(_failed(check.name, segment, first_line(error)))
        written = self._write(segment, hypothesis, findings, sentence)
        is_guarded = self.options.defense == Defense.GUARD
        verdict = Verdict.of(findings, has_words=bool(hypothesis.words), is_guarded=is_guarded)
        return Judged(segment, hypothesis, verdict, written)

    def _write(
        self, segment: Segment, hypothesis: Hypothesis, findings: list[Finding], sentence: OpenSentence | None
    ) -> Written | None:
        if not (writing := self._writing):
            return None
        try:
            written = writing(segment, hypothesis, sentence, findings)
        except Exception as error:
            findings.append(_failed(writing.name, segment, first_line(error)))
            return writing.unread(hypothesis)
        if segment.second and (final := hypothesis.words):
            doubts = [Finding(writing.name, "doubted", word.start, word.end) for word in written.in_doubt]
            is_judged = doubts and self.options.defense == Defense.GUARD
            findings += (
                doubts if is_judged else [Finding(writing.name, "clear", final[0].start, final[-1].end)]
            )
        return written


def _failed(name: str, segment: Segment, cause: str) -> Finding:
    start_s, end_s = segment.span_s()
    log.warning("`%s` failed at %.1f-%.1f s, so those words are not cleared: %s", name, start_s, end_s, cause)
    return Finding(name, "failed", start_s, end_s)
