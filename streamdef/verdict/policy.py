"""The one place that decides whether words are released."""

from collections.abc import Sequence
from dataclasses import replace

from streamdef.decoding.digit_string import DigitString
from streamdef.decoding.words import join
from streamdef.results import Finding, Utterance
from streamdef.verdict.base import Interpretation, Speech


def decide(speech: Speech, final: Interpretation, findings: Sequence[Finding]) -> Utterance:
    utterance = _described(speech, final, tuple(findings))
    if speech.setup.choices.withhold and utterance.words and not utterance.cleared:
        no_digits = None if utterance.digits is None else ""
        return replace(utterance, words=(), digits=no_digits, withheld_text=utterance.text)
    return utterance


def _described(speech: Speech, final: Interpretation, findings: tuple[Finding, ...]) -> Utterance:
    by_name = {finding.check: finding for finding in findings}
    plain, probes = by_name.get("plain") or by_name.get("whole_file"), by_name.get("probes")
    voice, string = by_name.get("speaker"), final.digit_string
    scores = [finding.score for finding in (plain, probes) if finding and finding.score is not None]
    timed = final.words or speech.words
    return Utterance(
        final.words,
        start=timed[0].start if timed else speech.start_s,
        end=timed[-1].end if timed else speech.end_s,
        suspect=any(finding.outcome in ("suspect", "failed") for finding in findings),
        score=max(scores, default=None),
        plain_text=plain.heard if plain else None,
        probe_text=probes.heard if probes else None,
        rejected_text=join(speech.words) if speech.words and not final.words else None,
        digits=DigitString(final.words).digits if string else None,
        conformer_text=string.conformer_text if string else None,
        hmm_text=string.hmm_text if string else None,
        speaker_score=voice.score if voice else None,
        other_voice=any(finding.outcome == "other_voice" for finding in findings)
        or (voice is not None and voice.outcome == "failed"),
        findings=findings,
    )
