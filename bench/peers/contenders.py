"""The peers. Each imports only what it needs, so that its start-up and memory are its own."""

import json
import re
import time
from collections.abc import Callable, Iterator
from itertools import groupby, takewhile
from pathlib import Path
from typing import Any

import numpy as np

RATE = 16_000
PAUSE_S = 0.7
"""Every contender learns this late that the utterance has ended, as streamdef does."""
CHUNK_FRAMES, SIDE_FRAMES, FRAME_SAMPLES = 20, 15, 1280  # 1.6 s in a window of 4 s
WHISPER_STEP_S, WHISPER_BUFFER_S = 1.0, 15.0
SPHINX_AGE_S = 0.5
SPELLED = {"mr": "mister", "mrs": "missus", "dr": "doctor"}

Commits = Iterator[list[str]]


class Clock:
    """Audio arrives on its own clock, and work takes the time that it takes."""

    def __init__(self, samples: np.ndarray) -> None:
        self._samples, self._began, self._idle_s = samples, time.perf_counter(), 0.0
        self.has_ended = False

    @property
    def busy_s(self) -> float:
        return time.perf_counter() - self._began

    @property
    def now_s(self) -> float:
        return self.busy_s + self._idle_s

    def until(self, count: float) -> np.ndarray:
        """Wait for this many samples."""
        self.has_ended = count > len(self._samples)
        due_s = min(count / RATE, len(self._samples) / RATE + PAUSE_S)
        self._idle_s += max(0.0, due_s - self.now_s)
        return self._samples[: int(min(count, len(self._samples)))]


Contender = Callable[[Clock], Commits]


def transformers(folder: Path, threads: int, name: str, revision: str) -> Contender:
    import torch
    from transformers import AutoProcessor, ParakeetForCTC

    torch.set_num_threads(threads)
    network = ParakeetForCTC.from_pretrained(name, revision=revision, dtype=torch.float32).eval()
    processor = AutoProcessor.from_pretrained(name, revision=revision)

    def read(clock: Clock) -> Commits:
        inputs = processor(clock.until(np.inf), sampling_rate=RATE, return_tensors="pt")
        with torch.inference_mode():
            yield processor.batch_decode(network.generate(**inputs))[0].split()

    return read


class _Onnx:
    def __init__(self, folder: Path, threads: int) -> None:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.add_session_config_entry("session.force_spinning_stop", "1")  # leave the cores to the next
        self._session = onnxruntime.InferenceSession(folder / "int8.onnx", options)
        self._mels, self._pieces = (
            np.load(folder / "mels.npy"),
            json.loads((folder / "pieces.json").read_text()),
        )

    def tokens(self, x: np.ndarray) -> list[int]:
        padded = np.pad(np.append(x[:1], x[1:] - 0.97 * x[:-1]), 200)
        frames = np.lib.stride_tricks.sliding_window_view(padded, 400)[::160] * np.hanning(400)
        power = np.abs(np.fft.rfft(frames, 512)).astype(np.float32) ** 2
        logs = np.log(
            np.einsum("tb,mb->tm", power, self._mels) + 2.0**-24
        )  # not BLAS, whose threads would spin
        features = (logs - logs.mean(0)) / (logs.std(0) + 1e-5)
        return (
            self._session.run(None, {"features": features[None].astype(np.float32)})[0][0].argmax(1).tolist()
        )

    def words(self, tokens: list[int]) -> list[str]:
        pieces = [self._pieces[token] for token, _ in groupby(tokens) if token < len(self._pieces)]
        return "".join(pieces).replace("▁", " ").split()


def onnx(folder: Path, threads: int, *_: str) -> Contender:
    model = _Onnx(folder, threads)
    return lambda clock: iter([model.words(model.tokens(clock.until(np.inf)))])


def buffered(folder: Path, threads: int, *_: str) -> Contender:
    """The middle of each window is kept, and a word is final once another has begun."""
    model = _Onnx(folder, threads)

    def read(clock: Clock) -> Commits:
        tokens: list[int] = []
        given = 0
        while not clock.has_ended:
            heard = clock.until((len(tokens) + CHUNK_FRAMES + SIDE_FRAMES) * FRAME_SAMPLES)
            left = min(len(tokens), SIDE_FRAMES)
            window = model.tokens(heard[(len(tokens) - left) * FRAME_SAMPLES :])
            tokens += window[left : None if clock.has_ended else left + CHUNK_FRAMES]
            new = model.words(tokens)[given : None if clock.has_ended else -1]
            given += len(new)
            yield new

    return read


def whisper(folder: Path, threads: int, *_: str) -> Contender:
    """LocalAgreement-2 (Liu et al. 2020): what two readings in a row begin with is final."""
    from faster_whisper import WhisperModel

    model = WhisperModel(str(folder / "whisper"), "cpu", compute_type="int8", cpu_threads=threads)
    # The references spell their numbers out, so it must too.
    numerals = [n for piece, n in model.hf_tokenizer.get_vocab().items() if re.fullmatch(r"Ġ?\d+", piece)]
    options: dict[str, Any] = {
        "language": "en",
        "beam_size": 1,
        "temperature": 0,
        "suppress_tokens": [-1, *numerals],
    }

    def read(clock: Clock) -> Commits:
        start = end = given = 0
        last: list[str] = []
        while not clock.has_ended:
            end = int(max(end + WHISPER_STEP_S * RATE, clock.now_s * RATE))
            segments = list(model.transcribe(clock.until(end)[start:], **options)[0])
            parts = [[SPELLED.get(w, w) for w in re.findall(r"[a-z']+", s.text.lower())] for s in segments]
            words = [word for part in parts for word in part]
            pairs = zip(words[given:], (words if clock.has_ended else last)[given:], strict=False)
            new = [word for word, _ in takewhile(lambda pair: pair[0] == pair[1], pairs)]
            given, last = given + len(new), words
            if end - start > WHISPER_BUFFER_S * RATE and len(parts) > 1 and len(parts[0]) <= given:
                start, given, last = (
                    start + int(segments[0].end * RATE),
                    given - len(parts[0]),
                    last[len(parts[0]) :],
                )
            yield new

    return read


def pocketsphinx(*_: object) -> Contender:
    """Built to stream, on one thread, in a single pass. A word is final SPHINX_AGE_S after its end."""
    from pocketsphinx import Decoder

    decoder = Decoder(samprate=RATE, fwdflat=False, bestpath=False, loglevel="FATAL")

    def read(clock: Clock) -> Commits:
        decoder.start_utt()
        fed, given_frames = 0, -1
        while not clock.has_ended:
            heard = clock.until(fed + RATE // 10)
            if len(heard) > fed:
                decoder.process_raw((32_767 * heard[fed:].clip(-1, 1)).astype(np.int16).tobytes())
            fed = len(heard)
            if clock.has_ended:
                clock.until(np.inf)
                decoder.end_utt()
            last_frame = np.inf if clock.has_ended else 100 * (fed / RATE - SPHINX_AGE_S)
            final = [
                part
                for part in decoder.seg() or ()
                if part.word[0].isalpha()
                and given_frames < (part.start_frame + part.end_frame) / 2
                and part.end_frame < last_frame
            ]
            given_frames = final[-1].end_frame if final else given_frames
            yield [SPELLED.get(word, word) for word in (part.word.partition("(")[0] for part in final)]

    return read


def moonshine(*_: object) -> Contender:
    """Its makers' tiny English model and their own streaming, in which a line is final at a pause."""
    from moonshine_voice import LineCompleted, ModelArch, Transcriber, get_assets_path

    transcriber = Transcriber(get_assets_path() / "tiny-en", ModelArch.TINY)

    def read(clock: Clock) -> Commits:
        events: list[Any] = []
        with transcriber.create_stream() as stream:
            stream.add_listener(events.append)
            stream.start()
            fed = 0
            while not clock.has_ended:
                heard = clock.until(fed + RATE // 10)
                if len(heard) > fed:
                    stream.add_audio(heard[fed:].tolist(), RATE)
                fed = len(heard)
                if clock.has_ended:
                    clock.until(np.inf)
                    stream.stop()
                lines = [event.line.text for event in events if isinstance(event, LineCompleted)]
                yield [SPELLED.get(word, word) for word in re.findall(r"[\w']+", " ".join(lines).lower())]
                events.clear()

    return read


def _streamdef(defense: str, threads: int) -> Contender:
    from streamdef import Commit, Recognizer
    from streamdef.options import load_options
    from streamdef.stream.pipeline import Pipeline

    options = load_options(defense=defense, threads=threads, device="cpu")
    recognizer = Recognizer(config=options)

    def whole(clock: Clock) -> Commits:
        yield recognizer.transcribe(clock.until(np.inf)).text.split()

    def live(clock: Clock) -> Commits:
        pipeline, end = Pipeline(options), 0  # a `Stream` would hold a commit until its verdict
        while not clock.has_ended:
            block = clock.until(end + 320)[end:]
            end += 320
            yield from (event.text.split() for event in pipeline.feed(block) if isinstance(event, Commit))
        clock.until(np.inf)
        yield from (event.text.split() for event in pipeline.flush() if isinstance(event, Commit))

    return whole if defense == "off" else live


CONTENDERS: dict[str, Callable[..., Contender]] = {
    "streamdef off": lambda _, threads, *__: _streamdef("off", threads),
    "streamdef guard": lambda _, threads, *__: _streamdef("guard", threads),
    "transformers float32": transformers,
    "ONNX Runtime int8": onnx,
    "buffered, in ONNX Runtime": buffered,
    "Whisper base, LocalAgreement-2": whisper,
    "Moonshine tiny": moonshine,
    "PocketSphinx": pocketsphinx,
}
