"""What there is to tell a person about an event, for the screen and for stderr alike."""

from streamdef.commands.meaning import spelled_out
from streamdef.events import Challenge, Event, Intent, Language, Refused, Utterance, Withheld
from streamdef.ui.console import printable, warn
from streamdef.verdict import LANGUAGE, Status
from streamdef.written.languages import NAMES

TOO_HARD = "too hard to check"
ADVICE = "If you said it, come closer to the microphone, or turn other sound down."
CAUSES = {
    "verdict": "in doubt",
    "gap": "too soon after a gap (pause, and say it again)",
    "unconfirmed": None,
    "asleep": "no wake word",
}


def readings(utterance: Utterance) -> list[tuple[str, str]]:
    """All the ways in which a suspect utterance was heard, each with its label."""
    heard = utterance.withheld_text or utterance.text or utterance.rejected_text or ""
    if not (heard or utterance.suspect):  # the view has lost it
        heard = utterance.plain_text or ""
    labelled = [
        ("withheld" if utterance.withheld_text else "heard", heard),
        ("without the defense", utterance.plain_text),
        ("under noise", utterance.probe_text),
        ("Conformer", utterance.conformer_text),
        ("HMMs", utterance.hmm_text),
    ]
    return [(label, text) for label, text in labelled if text is not None]


def is_too_hard(utterance: Utterance) -> bool:
    """Whether an utterance's words did not survive the probes, though nothing worse is known of it."""
    return utterance.verdict == Status.NOT_CLEARED and utterance.judgement.has("unsupported")


def unread_language(utterance: Utterance) -> str | None:
    """For an utterance that has no words because of its language: which that is, and what to do."""
    if not (finding := utterance.judgement.finding(LANGUAGE)):
        return None
    if not finding.heard:
        return f"speech in none of the {len(NAMES)} languages that streamdef knows, or too unclear to tell"
    return f"{NAMES[finding.heard]}, which with these options needs --language {finding.heard}"


def language_note(event: Language) -> str | None:
    return f"The speech is now in {NAMES[event.code]}." if event.code else None


def trouble(utterance: Utterance) -> str | None:
    """Why an utterance was not cleared, in a few words. None where there is nothing to tell."""
    if cause := unread_language(utterance):
        return cause
    match utterance.verdict:
        case Status.CHECK_FAILED:
            failed = (finding.check for finding in utterance.judgement.spans if finding.outcome == "failed")
            return f"{' and '.join(failed)} could not run"
        case Status.SUSPECT:
            return "suspect audio"
        case Status.INCOMPLETE:
            return "audio is missing"
        case _ if utterance.rejected_text:
            return "not digits" if utterance.digit_string else "not in the grammar"
        case Status.OTHER_VOICE:
            return "another voice"
        case Status.NOT_CLEARED if isinstance(utterance, Withheld):
            return TOO_HARD if is_too_hard(utterance) else CAUSES[utterance.cause]
    return None


def rival_of(utterance: Utterance) -> str | None:
    """What else an utterance may be, if its meaning is in doubt."""
    return next((one.heard for one in utterance.judgement.spans if one.outcome == "doubted"), None)


def named(event: Intent | Challenge) -> str:
    return printable(spelled_out(event.name, event.slots))


def request(challenge: Challenge) -> str:
    digits = f"{' '.join(challenge.code)} backwards" if challenge.code else "your PIN"
    return f"to confirm {named(challenge)}, say {digits}"


def remark_on(event: Event, prefix: str = "") -> None:
    """Say on stderr what is amiss with an utterance, or what became of a command."""
    match event:
        case Utterance() if cause := unread_language(event):
            warn(f"{prefix}at {event.start:.1f}-{event.end:.1f} s: {cause}.")
        case Utterance() if cause := trouble(event):
            heard = [f'{label} "{text}"' for label, text in readings(event)]
            if event.verdict != Status.SUSPECT:
                heard[1:] = [f'it may have been "{rival}"'] if (rival := rival_of(event)) else []
            when = f"at {event.start:.1f}-{event.end:.1f} s"
            advice = f". {ADVICE}" if cause == TOO_HARD else ""
            warn(f"{prefix}{cause} {when}: {'; '.join(heard)}{advice}", "red" if event.suspect else "yellow")
        case Challenge():
            warn(prefix + request(event))
        case Refused():
            warn(f"{prefix}refused{f' {event.name}' if event.name else ''}: {event.message}")
