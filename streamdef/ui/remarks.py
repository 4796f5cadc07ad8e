"""What there is to tell a person about an event, for the screen and for stderr alike."""

from collections.abc import Iterable, Iterator
from itertools import groupby

from streamdef.commands.meaning import spelled_out
from streamdef.decoding.digit_string import DigitString
from streamdef.decoding.words import Word
from streamdef.results import Challenge, Event, Intent, Refused, Utterance
from streamdef.ui.console import printable


def readings(utterance: Utterance) -> list[tuple[str, str]]:
    """All the ways in which a suspect utterance was heard, each with its label."""
    heard = utterance.withheld_text or utterance.text or utterance.rejected_text or ""
    labelled = [
        ("withheld" if utterance.withheld_text else "heard", heard),
        ("undefended", utterance.plain_text),
        ("under noise", utterance.probe_text),
        ("Conformer", utterance.conformer_text),
        ("HMMs", utterance.hmm_text),
    ]
    return [(label, text) for label, text in labelled if text is not None]


def failed_checks(utterance: Utterance) -> list[str]:
    return [finding.check for finding in utterance.findings if finding.outcome == "failed"]


def doubt(utterance: Utterance) -> str | None:
    """If its meaning is in doubt: what else it may be, or "" where that is hidden."""
    return next((finding.heard or "" for finding in utterance.findings if finding.outcome == "doubted"), None)


def with_rivals(words: Iterable[Word]) -> Iterator[tuple[list[Word], str | None]]:
    """Runs of words, each with the mark that follows it if it is doubted: [five?], or [?] for no word."""
    for rival, run in groupby(words, lambda word: word.rival):
        yield list(run), None if rival is None else f"[{rival}?]"


def named(event: Intent | Challenge) -> str:
    return printable(spelled_out(event.name, event.slots))


def request(challenge: Challenge) -> str:
    digits = " ".join(challenge.code) if challenge.code else "your PIN"
    return f"to confirm {named(challenge)}, say {digits}"


def describe(event: Event) -> str | None:
    """What is amiss with an utterance, or what became of a command, in one line."""
    match event:
        case Utterance():
            return _amiss(event)
        case Challenge():
            return request(event)
        case Refused():
            return f"refused{f' {event.name}' if event.name else ''}: {event.message}"
    return None


def _amiss(utterance: Utterance) -> str | None:
    when = f"at {utterance.start:.1f}-{utterance.end:.1f} s"
    heard = [f'{label} "{text}"' for label, text in readings(utterance)]
    if failed := failed_checks(utterance):
        return f"not cleared {when}, since {' and '.join(failed)} could not run: {heard[0]}"
    if utterance.suspect:
        score = "" if utterance.score is None else f" (score {utterance.score:.1f})"
        return f"suspect audio {when}{score}: {'; '.join(heard)}"
    if utterance.rejected_text:
        return f"not in the grammar {when}: {heard[0]}"
    if utterance.other_voice:
        return f"another voice {when}: {heard[0]}"
    if (rival := doubt(utterance)) is not None:
        return f"in doubt {when}: {heard[0]}" + (f'; under noise "{rival}"' if rival else "")
    return None


def describe_disagreement(string: DigitString) -> str:
    return f'the Conformer heard "{string.conformer_text}", and the HMMs "{string.hmm_text}"'
