from streamdef import Word
from streamdef.options import Options
from streamdef.outputs.subtitles import SrtWriter, VttWriter
from tests.support import released


def written(writer_class, *words):
    return writer_class(Options()).whole([released(words)] if words else [])


def test_srt_breaks_cues_at_gaps():
    text = written(SrtWriter, Word("one", 1, 1.5, 1), Word("two", 1.6, 2, 1), Word("late", 3723.004, 3724, 1))
    assert text == "1\n00:00:01,000 --> 00:00:02,400\none two\n\n2\n01:02:03,004 --> 01:02:04,400\nlate\n\n"


def test_a_single_word_stays_long_enough_to_read_but_not_into_the_next_cue():
    events = [released([Word("yes", start, start + 0.08, 1)]) for start in (1, 1.8, 5)]
    assert SrtWriter(Options()).whole(events).splitlines()[1::4] == [
        "00:00:01,000 --> 00:00:02,000",
        "00:00:02,000 --> 00:00:03,000",
        "00:00:05,000 --> 00:00:06,000",
    ]


def test_vtt_keeps_text_as_text():
    assert (
        written(VttWriter, Word("<b>&", 0, 1, 1))
        == "WEBVTT\n\n00:00:00.000 --> 00:00:01.400\n&lt;b&gt;&amp;\n\n"
    )


def test_an_empty_vtt_is_still_valid():
    assert written(VttWriter) == "WEBVTT\n\n"
