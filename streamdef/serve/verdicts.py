"""One word for a verdict, for headers, metrics and logs."""

from streamdef.results import Transcript, Utterance


def verdict_of(result: Transcript | Utterance) -> str:
    if result.cleared:
        return "cleared"
    if result.suspect:
        return "suspect"
    if result.other_voice:
        return "other_voice"
    if isinstance(result, Transcript) and not result.complete:
        return "incomplete"
    if isinstance(result, Transcript) and not result.utterances:
        return "no_speech"
    return "unchecked" if result.score is None else "not_cleared"
