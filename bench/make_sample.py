"""Synthesise the bundled sample. Run it from the root, after `pip install piper-tts`.

The voice is Piper's en_US-ljspeech-medium, trained on the public-domain LJ Speech recordings.
"""

import numpy as np
import soundfile
import soxr
from huggingface_hub import hf_hub_download
from piper import PiperVoice

VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
SENTENCES = [
    "This is a synthetic voice, and you are reading it live.",
    "The sound is cut at secret places before the model hears it.",
    "Call five five five, one two one two.",
]


def main() -> None:
    model, config = (hf_hub_download("rhasspy/piper-voices", VOICE + suffix) for suffix in ("", ".json"))
    voice = PiperVoice.load(model, config)
    parts = [np.zeros(8000)]
    for sentence in SENTENCES:
        speech = np.concatenate([chunk.audio_float_array for chunk in voice.synthesize(sentence)])
        parts += [0.5 * soxr.resample(speech, voice.config.sample_rate, 16_000), np.zeros(20_000)]
    audio = np.concatenate(parts)
    room_tone = 3e-4 * np.random.default_rng(0).standard_normal(len(audio))
    soundfile.write("streamdef/data/sample.flac", audio + room_tone, 16_000, "PCM_16")


if __name__ == "__main__":
    main()
