"""The guard's cost to real people, on a fixed sample of the hard sets, so that it cannot creep back."""

from collections import Counter

from bench.people import People, language_of
from streamdef import Recognizer

SAMPLE = [
    ("home", "clean", slice(1, 16, 4)),
    ("meetings", "clean", slice(1)),
    ("learners", "clean", slice(0, None, 40)),
    ("languages", "clean", slice(0, None, 72)),
    ("orders", "room", slice(0, 4)),
    ("orders", "kitchen", slice(4, 6)),
    ("orders", "voice", slice(6, 9)),
]


def test_hard_speech_is_seldom_accused_and_often_cleared(model, data):
    people, verdicts = People(data, "report"), Counter()
    for name, condition, part in SAMPLE:
        for seed, clip in enumerate(people.clips(name)[part]):
            recognizer = Recognizer(seed=seed, language=language_of(clip))
            transcript = recognizer.transcribe(people.played(clip, condition, seed))
            verdicts.update(utterance.verdict for utterance in transcript.utterances)
    assert verdicts.total() >= 22
    assert verdicts["suspect"] + verdicts["check_failed"] <= 1
    assert verdicts["cleared"] >= 11


def test_a_home_command_through_a_real_microphone_is_not_accused(model, data):
    for seed in range(3):
        assert not Recognizer(seed=seed).transcribe(data / "people/home/en-09.flac").suspect
