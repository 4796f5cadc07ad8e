import io

from streamdef.ui.writers import SrtWriter, VttWriter

from streamdef import Utterance, Word


def written(writer_class, *words):
    file = io.StringIO()
    writer = writer_class(file)
    writer.write(Utterance(words, 0, 1))
    writer.close()
    return file.getvalue()


def test_srt_breaks_cues_at_gaps():
    text = written(SrtWriter, Word("one", 1, 1.5, 1), Word("two", 1.6, 2, 1), Word("late", 3723.004, 3724, 1))
    assert text == "1\n00:00:01,000 --> 00:00:02,400\none two\n\n2\n01:02:03,004 --> 01:02:04,004\nlate\n\n"


def test_a_single_word_stays_long_enough_to_read_but_not_into_the_next_cue():
    writer = SrtWriter(file := io.StringIO())
    for start in (1, 1.8, 5):
        writer.write(Utterance((Word("yes", start, start + 0.08, 1),), start, start + 0.08))
    writer.close()
    assert file.getvalue().splitlines()[1::4] == [
        "00:00:01,000 --> 00:00:01,800",
        "00:00:01,800 --> 00:00:02,800",
        "00:00:05,000 --> 00:00:06,000",
    ]


def test_vtt_keeps_text_as_text():
    assert (
        written(VttWriter, Word("<b>&", 0, 1, 1))
        == "WEBVTT\n\n00:00:00.000 --> 00:00:01.000\n&lt;b&gt;&amp;\n\n"
    )


def test_an_empty_vtt_is_still_valid():
    assert written(VttWriter) == "WEBVTT\n\n"
