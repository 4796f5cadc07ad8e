"""Options that several commands share. One that is not given is None, and leaves the config's value."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Option

from streamdef import settings

Config = Annotated[Path | None, Option(metavar="FILE", help="TOML settings. Flags override them.")]
Defense = Annotated[settings.Defense | None, Option(help="How the audio is read.  [default: guard]")]
Chunk = Annotated[
    float | None,
    Option(
        "--chunk",
        "--chunk-size",
        metavar="S",
        help="Seconds in a chunk; their mean, if random.  [default: 0.64]",
    ),
]
Seed = Annotated[
    int | None, Option(help="Repeatable draws, for tests: whoever knows the seed knows the secret.")
]
Device = Annotated[settings.Device | None, Option(help="Where the model runs.  [default: auto]")]
Threads = Annotated[
    int | None,
    Option(metavar="N", help="CPU threads for the model.  [default: as many as are free and useful]"),
]
Model = Annotated[
    str | None, Option(metavar="NAME", help="Another CTC model: a Hugging Face name or a folder.")
]
Withhold = Annotated[
    bool | None,
    Option(
        "--withhold",
        help="Give out words only once their utterance is cleared, and never suspect ones or other voices.",
    ),
]
Grammar = Annotated[
    Path | None,
    Option(metavar="FILE", help="Accept only these phrases, one on each line, and reject the rest."),
]
Strict = Annotated[
    bool, Option("--strict", help="As --withhold, and also hold back an utterance that has a doubted word.")
]
Commands = Annotated[
    Path | None,
    Option(metavar="FILE", help="Home Assistant's sentences, in YAML: give intents, and refuse the rest."),
]
SpeaksCodes = Annotated[
    bool,
    Option(
        "--speaks-codes", help="Your device says each code aloud: do not take that for the user's answer."
    ),
]
Written = Annotated[
    bool, Option("--written", help="Capitals, punctuation and numerals, from a second model (2.5 GB).")
]
Hotwords = Annotated[
    Path | None, Option(metavar="FILE", help="Names and jargon, one on each line: `nginx = engine x`.")
]
Language = Annotated[
    str | None,
    Option(metavar="CODE|auto", help="One of 25, such as de. Any but en implies --written.  [default: en]"),
]
SpokenPunctuation = Annotated[
    bool,
    Option(
        "--spoken-punctuation",
        help='Write "comma", "full stop" and "new paragraph" as marks. Implies --written.',
    ),
]
Decoder = Annotated[settings.Decoder | None, Option(help="What searches a grammar.  [default: kaldi]")]
Digits = Annotated[
    bool, Option("--digits", help="Hear digit strings only, and cross-check them with the HMMs.")
]
DigitModel = Annotated[Path | None, Option(metavar="FILE", help="A digit model, if not the one that ships.")]
Speaker = Annotated[Path | None, Option(metavar="PROFILE", help="Mark utterances by any voice but this one.")]
ExitStatus = Annotated[
    bool, Option("--exit-status", help="Exit with 3 unless there was speech, and all of it was cleared.")
]
Length = Annotated[int | None, Option(metavar="N", help="The string has this many digits.")]
Luhn = Annotated[bool, Option("--luhn", help="Pick the best string that ends in a valid check digit.")]
Background = Annotated[
    Path | None, Option(metavar="FILE", help="A background model of voices, if not the one that ships.")
]
SpeakerThreshold = Annotated[
    float | None, Option(metavar="SCORE", help="The least score of the enrolled voice.  [default: 2.5]")
]
Track = Annotated[
    int | None, Option(metavar="N", min=1, help="The audio track of a file, from 1.  [default: its default]")
]
Channel = Annotated[
    int | None, Option(metavar="N", min=1, help="Read only this channel, from 1.  [default: a mix of all]")
]
Scheduler = Annotated[
    str | None,
    Option(metavar="ADDRESS", help="Do the work on this Dask cluster. The audio is sent to it."),
]


class Results(StrEnum):
    TEXT = "text"
    JSON = "json"
    CSV = "csv"


class Summary(StrEnum):
    TEXT = "text"
    JSON = "json"
