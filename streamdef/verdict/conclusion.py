"""Take a finished utterance through its interpreter, its checks and the policy."""

import logging
from dataclasses import replace

from streamdef.decoding.graph import k2_backend
from streamdef.decoding.words import join
from streamdef.errors import first_line
from streamdef.results import Finding
from streamdef.settings import Decoder
from streamdef.verdict import commands, digits, guard, languages, policy, text, voice, words
from streamdef.verdict.base import Check, Interpretation, Interpreter, Marked, Setup, Speech
from streamdef.verdict.writing import Writing

INTERPRETERS: list[type[Interpreter]] = [
    commands.SpokenCommands,
    digits.DigitStrings,
    text.Phrases,
    text.FreeText,
]
"""The first that applies is used."""
CHECKS: list[type[Check]] = [
    guard.PlainReading,
    guard.WholeFileReading,
    guard.Probes,
    words.WordVerdicts,
    languages.PlainTranscript,
    languages.ProbeTranscripts,
    languages.WordVotes,
    digits.DigitCrossCheck,
    voice.SpeakerCheck,
]
"""All that apply are run."""

log = logging.getLogger(__name__)


class Conclusion:
    def __init__(self, setup: Setup, *, is_bare: bool = False) -> None:
        """A bare one gives the view's words unchecked, whatever is registered: for a check's own reading."""
        interpreters, checks = ([text.FreeText], []) if is_bare else (INTERPRETERS, CHECKS)
        if setup.settings.decoder == Decoder.K2:
            k2_backend()  # if it is missing, say so now and not after the first command
        self.setup = setup
        self._interpreter = next(kind for kind in interpreters if kind.applies(setup))(setup)
        self._checks = [kind(setup) for kind in checks if kind.applies(setup)]
        self._writing = Writing(setup) if setup.choices.writes else None
        self.words_wait = setup.choices.withholds or self._interpreter.rewrites
        """Whether words are committed only once their utterance has ended."""
        self.judges_early = self._interpreter.judges_early

    def __call__(self, speech: Speech) -> policy.Decision:
        return self._checked(speech, *self._interpreted(speech))

    def if_accepted(self, speech: Speech) -> policy.Decision | None:
        """None, and no work for the checks, if the interpreter gives no words."""
        final, findings = self._interpreted(speech)
        return self._checked(speech, final, findings) if final.words else None

    def _interpreted(self, speech: Speech) -> tuple[Interpretation, list[Finding]]:
        final, findings = Interpretation((), join(speech.heard)), []
        try:
            if speech.words:
                final = self._interpreter(speech)
        except Exception as error:  # whatever it was, it costs this utterance and not the stream
            findings.append(_failed(self._interpreter.name, speech, first_line(error)))
        return final, findings

    def _checked(self, speech: Speech, final: Interpretation, findings: list[Finding]) -> policy.Decision:
        for check in self._checks:
            result = _run(check, speech, final)
            if isinstance(result, Marked):
                final = replace(final, words=result.words)
                result = result.finding
            if result:
                findings.append(result)
        if not (writing := self._writing):
            return policy.decide(speech, final, findings)
        try:
            written = writing(speech, final, is_clear=all(finding.outcome == "clear" for finding in findings))
        except Exception as error:
            written = writing.unread(final)
            findings.append(_failed(writing.name, speech, first_line(error)))
        else:
            if writing.is_check and final.words:
                findings.append(Finding(writing.name, "clear", final.words[0].start, final.words[-1].end))
        return policy.decide(speech, final, findings, written)


def _run(check: Check, speech: Speech, final: Interpretation) -> Finding | Marked | None:
    try:
        if not check.concerns(final):
            return None
        finding = check(speech, final)
    except Exception as error:
        return _failed(check.name, speech, first_line(error))
    if isinstance(finding, Finding | Marked) or (finding is None and not final.words):
        return finding
    return _failed(check.name, speech, "it gave no finding")


def _failed(name: str, speech: Speech, cause: str) -> Finding:
    start_s, end_s = speech.span_s()
    log.warning("`%s` failed at %.1f-%.1f s, so those words are not cleared: %s", name, start_s, end_s, cause)
    return Finding(name, "failed", start_s, end_s)
