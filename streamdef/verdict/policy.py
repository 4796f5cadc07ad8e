"""The one place that decides whether words are released."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from streamdef.commands.dialogue import Turn
from streamdef.decoding.digit_string import DigitString
from streamdef.decoding.words import join
from streamdef.results import Finding, Utterance
from streamdef.verdict.base import Interpretation, Speech
from streamdef.verdict.writing import Written
from streamdef.written.languages import AUTO

HIDDEN = "(hidden)"


@dataclass(frozen=True)
class Decision:
    final: Interpretation
    utterance: Utterance
    """As it is given out."""
    turn: Turn
    """For the dialogue, if the stream has commands."""
    written: Written | None = None
    """As it is given out, if the stream has written text."""


def decide(
    speech: Speech, final: Interpretation, findings: Sequence[Finding], written: Written | None = None
) -> Decision:
    choices = speech.setup.choices
    judged = utterance = _described(speech, final, tuple(findings))
    is_unconfirmed = final.is_answer or (final.command is not None and final.command.confirm)
    if choices.withholds and judged.words and (is_unconfirmed or not judged.cleared):
        no_digits = None if judged.digits is None else ""
        utterance = replace(judged, words=(), digits=no_digits, withheld_text=judged.text)
        written = written and Written(language=None if choices.language == AUTO else written.language)
    if written:
        if utterance.suspect or utterance.other_voice:  # it has no say in the text before it
            written = replace(written, mark_before=None)
        utterance = replace(utterance, written_words=written.words, language=written.language)
    if choices.commands and choices.commands.has_pin:
        utterance = _without_pin(utterance, is_command=final.command is not None)
    said = tuple(word.text for word in final.words or speech.words)
    return Decision(
        final, utterance, Turn(judged, said, final.command, final.is_answer, final.is_near), written
    )


def _without_pin(utterance: Utterance, *, is_command: bool) -> Utterance:
    """A PIN may be said too early, too late or among other words, so only a command's own words are shown."""
    return replace(
        utterance,
        withheld_text=utterance.withheld_text if is_command else utterance.withheld_text and HIDDEN,
        rejected_text=utterance.rejected_text and HIDDEN,
        plain_text=None,
        probe_text=None,
        digits=None,
        conformer_text=None,
        hmm_text=None,
        findings=tuple(replace(finding, heard=None) for finding in utterance.findings),
    )


def _described(speech: Speech, final: Interpretation, findings: tuple[Finding, ...]) -> Utterance:
    by_name = {finding.check: finding for finding in findings}
    plain, probes = by_name.get("plain") or by_name.get("whole_file"), by_name.get("probes")
    voice, string = by_name.get("speaker"), final.digit_string
    scores = [finding.score for finding in (plain, probes) if finding and finding.score is not None]
    timed = final.words or speech.words
    hotwords = speech.setup.choices.bias
    return Utterance(
        hotwords.spelled(final.words) if hotwords else final.words,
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
