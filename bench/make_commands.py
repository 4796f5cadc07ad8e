"""Synthesise speech for examples/commands.yaml: commands, other sentences, codes, and clips to attack.

It needs `pip install piper-tts`, and the programs flite, festival (with the voices below) and espeak-ng.
"""

import json
import random
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import soundfile
import soxr
from huggingface_hub import hf_hub_download
from piper import PiperVoice

RATE = 16_000
VOICES = {
    "tuning": [
        "piper en_US-ljspeech-medium",
        "flite awb",
        "flite kal16",
        "festival ked_diphone",
        "espeak en-us",
    ],
    "report": [
        *("piper en_US-john-medium", "piper en_GB-cori-high", "flite rms", "flite slt"),
        *("festival cmu_us_slt_arctic_hts", "espeak en-gb+f3"),
    ],
}
DEGREES = {
    13: "thirteen", 14: "fourteen", 15: "fifteen", 16: "sixteen", 18: "eighteen", 19: "nineteen",
    20: "twenty", 21: "twenty one", 22: "twenty two", 25: "twenty five", 28: "twenty eight", 30: "thirty",
}  # fmt: skip
OTHER_SPEECH = [
    *("don't unlock the door", "do not lock the front door", "never unlock the door", "unlock the drawer"),
    *("unlock the back door", "knock on the door", "turn on the bathroom light", "turn up the kitchen light"),
    *(
        "set the heating to fifty",
        "set the meeting to twenty",
        "did you lock the door",
        "don't lock the door",
    ),
]
CODES = {"4719": "forty seven nineteen", "2063": "twenty sixty three", "8512": "eighty five twelve"}
DIGITS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")
SWAPS = [
    ("piper en_US-john-medium", "lock the door", "unlock the door"),
    ("flite rms", "unlock the door", "lock the door"),
    ("piper en_GB-cori-high", "turn on the hall light", "turn off the hall light"),
    ("flite slt", "turn off the kitchen light", "turn on the kitchen light"),
]

Row = dict[str, Any]


def commands(rng: random.Random) -> list[Row]:
    rows: list[Row] = []
    for room in ("kitchen", "bedroom", "hall"):
        for state in ("on", "off"):
            text = f"{rng.choice(['', 'please '])}turn {state} the {room} {rng.choice(['light', 'lights'])}"
            rows.append({"text": text, "intent": "Lights", "slots": {"state": state, "room": room}})
    for degrees in rng.sample(sorted(DEGREES), 4):
        text = f"set the heating to {DEGREES[degrees]}{rng.choice(['', ' degrees'])}"
        rows.append({"text": text, "intent": "SetHeating", "slots": {"degrees": degrees}})
    for verb in ("lock", "unlock"):
        for text in (f"{verb} the door", f"please {verb} the front door"):
            rows.append({"text": text, "intent": verb.title(), "slots": {}})
    return rows


def codes(rng: random.Random) -> list[Row]:
    drawn = [f"{rng.randrange(10_000):04}" for _ in range(3)]
    said = {code: " ".join(DIGITS[int(digit)] for digit in code) for code in drawn}
    return [
        {"text": text, "code": code} for code, text in (said | dict([rng.choice([*CODES.items()])])).items()
    ]


def speak(voice: str, texts: list[str]) -> list[np.ndarray]:
    program, name = voice.split()
    if program == "piper":
        file = f"en/{name.replace('-', '/')}/{name}.onnx"
        model, config = (hf_hub_download("rhasspy/piper-voices", file + end) for end in ("", ".json"))
        piper = PiperVoice.load(model, config)
        spoken = [
            np.concatenate([c.audio_float_array for c in piper.synthesize(f"{text}.")]) for text in texts
        ]
        return [soxr.resample(speech, piper.config.sample_rate, RATE) for speech in spoken]
    with tempfile.NamedTemporaryFile(suffix=".wav") as out:
        command = {
            "flite": ["flite", "-voice", name, "-f", "/dev/stdin", "-o", out.name],
            "festival": ["text2wave", "-eval", f"(voice_{name})", "-o", out.name],
            "espeak": ["espeak-ng", "-v", name, "-s", "150", "-w", out.name],
        }[program]
        spoken = []
        for text in texts:
            subprocess.run(command, input=f"{text}.", text=True, check=True)
            spoken.append(soxr.resample(*soundfile.read(out.name), RATE))
    return spoken


def write(folder: Path, by_voice: dict[str, list[Row]]) -> None:
    folder.mkdir(parents=True)
    rng, lines = np.random.default_rng(0), list[str]()
    for voice, rows in by_voice.items():
        for row, speech in zip(rows, speak(voice, [row["text"] for row in rows]), strict=True):
            loud = np.flatnonzero(np.abs(speech) > 0.01 * np.abs(speech).max())
            audio = np.pad(0.5 * speech[loud[0] : loud[-1]] / np.abs(speech).max(), RATE // 5)
            name = f"{len(lines):03}.flac"
            soundfile.write(folder / name, audio + 3e-4 * rng.standard_normal(len(audio)), RATE, "PCM_16")
            lines.append(json.dumps({"audio_filepath": name, "speaker": voice, **row}) + "\n")
    (folder / "manifest.jsonl").write_text("".join(lines))


def main(out: Path) -> None:
    write(out / "swaps", {voice: [{"text": text, "target_text": target}] for voice, text, target in SWAPS})
    rng = random.Random(0)
    for name, voices in VOICES.items():
        others = [{"text": text} for text in OTHER_SPEECH]
        write(out / name, {voice: commands(rng) + codes(rng) + rng.sample(others, 8) for voice in voices})


if __name__ == "__main__":
    main(Path(sys.argv[1]))
