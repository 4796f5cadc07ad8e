"""Capture through PortAudio, in a form that the device really has, across unplugging."""

import logging
import queue
import time
from collections.abc import Generator
from contextlib import suppress
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np

from streamdef.audio import SAMPLE_RATE, Samples, to_samples
from streamdef.audio.channels import check_channel
from streamdef.audio.convert import Converter
from streamdef.audio.sources import POLL_S, Source
from streamdef.errors import StreamdefError

BLOCK_S = 0.06
"""In a silent room, most of the work is waking up for each block."""
STALL_S = 2.0
RETRY_S = 1.0
MUTE_S = 5.0
MAX_BACKLOG_S = 600.0
MAX_REAL_CHANNELS = 8  # sound servers claim 32 or more, and fill them with copies
PERMISSION = "check that it is not muted or in use, and that this terminal has permission to use it"

log = logging.getLogger(__name__)


class NoMicrophoneError(StreamdefError):
    """There is no microphone at all, or no PortAudio to reach one."""


@dataclass(frozen=True)
class InputDevice:
    index: int
    name: str
    channels: int
    rate_hz: int
    is_default: bool


def portaudio() -> Any:
    try:
        import sounddevice
    except OSError as error:
        raise NoMicrophoneError(
            "PortAudio is not installed: sudo apt install libportaudio2 (Fedora and Arch: portaudio)"
        ) from error
    except Exception as error:  # PortAudioError, which cannot be named once the import has failed
        raise NoMicrophoneError(f"PortAudio does not start ({error}): check the sound server") from error
    return sounddevice


def list_inputs() -> list[InputDevice]:
    sd = portaudio()
    default = sd.default.device[0]
    return [
        InputDevice(
            n, found["name"], found["max_input_channels"], round(found["default_samplerate"]), n == default
        )
        for n, found in enumerate(sd.query_devices())
        if found["max_input_channels"] > 0
    ]


def find_input(wanted: str | int | None) -> InputDevice:
    """By index, by name or a part of it in any letter case, or the default."""
    devices = list_inputs()
    if not devices:
        raise NoMicrophoneError("no microphone was found: plug one in, and check it with `streamdef devices`")
    if wanted is None:
        return max(devices, key=lambda device: device.is_default)
    text = str(wanted).casefold()
    matches = [device for device in devices if text in (str(device.index), device.name.casefold())]
    if not matches and not text.isdigit():
        matches = [device for device in devices if text in device.name.casefold()]
    if len({device.name for device in matches}) != 1:
        choices = ", ".join(f"{device.index} ({device.name})" for device in matches or devices)
        raise StreamdefError(
            f"{'more than one' if matches else 'no'} microphone matches {wanted!r}: choose from {choices}"
        )
    return matches[0]


class Microphone(Source):
    def __init__(self, wanted: str | int | None = None, channel: int | None = None) -> None:
        """Finds the device. It is opened only by `blocks`, so nothing overflows while a model loads."""
        super().__init__()
        self._device = find_input(wanted)
        check_channel(channel, self._device.channels)
        self.name, self._channel = self._device.name, channel
        self._follows_default = wanted is None
        self._queue: queue.SimpleQueue[tuple[Samples, bool]] = queue.SimpleQueue()
        self._given_samples = 0
        self._may_be_mute = True

    @property
    def backlog_s(self) -> float:
        return self._queue.qsize() * BLOCK_S

    def blocks(self) -> Generator[Samples, None, None]:
        stream = self._open()
        began, captured = time.monotonic(), self._capture(stream)
        try:
            yield np.zeros(0, np.float32)
            while True:
                for block in captured:
                    self._given_samples += len(block)
                    yield block
                stream.close()
                if self._stopping.is_set():
                    return
                log.warning("%s was lost. Waiting for it to come back.", self.name)
                while not (reopened := self._reopen()):
                    yield self._silence_since(began)
                    if self._stopping.wait(RETRY_S):
                        return
                stream, captured = reopened, self._capture(reopened)
                log.warning("%s is back.", self.name)
                yield self._silence_since(began)
        finally:
            stream.close()

    def _capture(self, stream: Any) -> Generator[Samples, None, None]:
        """Give the stream's audio until it is stopped, or the device goes away."""
        convert, waited_s, dropping = Converter(stream.samplerate, self.name, self._channel), 0.0, False
        while waited_s < STALL_S:
            if self._stopping.is_set() and not stream.closed:
                if stream.active:
                    stream.stop()  # closing alone discards what the device still holds
                stream.close()
            try:
                block, overflowed = self._queue.get(timeout=POLL_S)
            except queue.Empty:
                waited_s += STALL_S if stream.closed else POLL_S
                continue
            waited_s = 0.0
            if overflowed:
                log.warning("%s overflowed: a moment of audio was lost.", self.name)
            if block.any():
                self._may_be_mute = False
            elif self._may_be_mute and self._given_samples > to_samples(MUTE_S):
                self._may_be_mute = False
                log.warning("%s gives only zeros: %s.", self.name, PERMISSION)
            if not dropping and self.backlog_s > MAX_BACKLOG_S:
                log.warning(
                    "%d s behind the microphone: skipping half of that to bound memory.", MAX_BACKLOG_S
                )
            dropping = self.backlog_s > (MAX_BACKLOG_S / 2 if dropping else MAX_BACKLOG_S)
            yield convert(np.zeros_like(block) if dropping else block)
        yield convert.flush()

    def _on_audio(self, block: Samples, frames: int, clock: Any, status: Any) -> None:
        self._queue.put((block.copy(), bool(status.input_overflow)))

    def _open(self) -> Any:
        sd, device = portaudio(), self._device
        # All of a real device's channels, since the speech may be on any one of them.
        counts = [device.channels if device.channels <= MAX_REAL_CHANNELS else 2, 2, 1, 4, 6, device.channels]
        counts = [count for count in counts if count >= (self._channel or 1)]
        rates = [device.rate_hz, 48_000, 44_100, SAMPLE_RATE, 32_000, 8_000]
        faults = []
        for rate_hz, channels in dict.fromkeys(product(rates, counts)):
            stream = None
            try:
                stream = sd.InputStream(
                    device=device.index,
                    samplerate=rate_hz,
                    channels=channels,
                    dtype="float32",
                    blocksize=round(rate_hz * BLOCK_S),
                    latency=0.1,  # room for the callback to wait its turn while the model computes
                    callback=self._on_audio,
                )
                stream.start()
                return stream
            except sd.PortAudioError as error:
                faults.append(error)
                if stream:
                    stream.close()
        raise StreamdefError(f"cannot open {device.name} at any rate ({faults[0]}): {PERMISSION}")

    def _reopen(self) -> Any:
        sd = portaudio()
        # PortAudio lists devices once, when it starts; sounddevice has no public way to start it again.
        with suppress(sd.PortAudioError):
            sd._terminate()
        with suppress(sd.PortAudioError, StreamdefError):
            sd._initialize()
            # ALSA's card number, as in "USB mic (hw:1,0)", can change with the port.
            self._device = find_input(None if self._follows_default else self.name.partition(" (hw:")[0])
            self.name = self._device.name
            return self._open()
        return None

    def _silence_since(self, began: float) -> Samples:
        """Silence for the time that the device was away, so that word times stay on the clock."""
        missing = max(0, to_samples(time.monotonic() - began - self.backlog_s) - self._given_samples)
        self._given_samples += missing
        return np.zeros(missing, np.float32)
