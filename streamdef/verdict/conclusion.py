"""Take a finished utterance through its interpreter, its checks and the policy."""

import logging

from streamdef.decoding.graph import k2_backend
from streamdef.decoding.words import join
from streamdef.errors import first_line
from streamdef.results import Finding, Utterance
from streamdef.settings import Decoder
from streamdef.verdict import digits, guard, policy, text, voice
from streamdef.verdict.base import Check, Interpretation, Interpreter, Setup, Speech

INTERPRETERS: list[type[Interpreter]] = [
    digits.DigitStrings,
    text.Phrases,
    text.FreeText,
]
"""The first that applies is used."""
CHECKS: list[type[Check]] = [
    guard.PlainReading,
    guard.WholeFileReading,
    guard.Probes,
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
        self.words_wait = setup.choices.withhold or self._interpreter.rewrites
        """Whether words are committed only once their utterance has ended."""

    def __call__(self, speech: Speech) -> tuple[Interpretation, Utterance]:
        """The final words, and what the policy made of them."""
        final, findings = Interpretation((), join(speech.heard)), []
        try:
            if speech.words:
                final = self._interpreter(speech)
        except Exception as error:  # whatever it was, it costs this utterance and not the stream
            findings.append(_failed(self._interpreter.name, speech, first_line(error)))
        findings += filter(None, (_run(check, speech, final) for check in self._checks))
        return final, policy.decide(speech, final, findings)


def _run(check: Check, speech: Speech, final: Interpretation) -> Finding | None:
    try:
        finding = check(speech, final)
    except Exception as error:
        return _failed(check.name, speech, first_line(error))
    if isinstance(finding, Finding) or (finding is None and not final.words):
        return finding
    return _failed(check.name, speech, "it gave no finding")


def _failed(name: str, speech: Speech, cause: str) -> Finding:
    start_s, end_s = speech.span_s()
    log.warning("`%s` failed at %.1f-%.1f s, so those words are not cleared: %s", name, start_s, end_s, cause)
    return Finding(name, "failed", start_s, end_s)
