"""Capture through PortAudio, in a form that the device really has, across unplugging."""

import logging
import threading
import time
from collections.abc import Generator
from contextlib import suppress
from itertools import product
from typing import Any
from weakref import WeakSet

import numpy as np

from streamdef.audio import SAMPLE_RATE, Damage, Samples, add_damage, to_samples
from streamdef.audio.backlog import Backlog
from streamdef.audio.channels import check_channel
from streamdef.audio.convert import Converter
from streamdef.audio.devices import find_again, find_input, list_inputs, portaudio
from streamdef.audio.sources import POLL_S, Source
from streamdef.errors import StreamdefError

BLOCK_S = 0.03
"""The length of a captured block.

Words wait for a block, but in a silent room most of the work is waking up for each.
"""
STALL_S = 2.0
RETRY_S = 1.0
MUTE_S = 5.0
MEMORY_S = 600.0
"""The longest backlog that is kept in memory. A longer one goes to disk."""
MAX_REAL_CHANNELS = 8  # sound servers claim 32 or more, and fill them with copies
PERMISSION = "check that it is not muted or in use, and that this terminal has permission to use it"

log = logging.getLogger(__name__)
_capturing: "WeakSet[Microphone]" = WeakSet()
_portaudio_lock = threading.RLock()


class Microphone(Source):
    def __init__(self, wanted: str | int | None = None, channel: int | None = None) -> None:
        """Finds the device. It is opened only by `blocks`, so nothing overflows while a model loads."""
        super().__init__()
        self._device, self._listed = find_input(wanted), list_inputs()
        check_channel(channel, self._device.channels)
        self.name, self._channel = self._device.name, channel
        self._follows_default = wanted is None
        self._backlog = Backlog(round(MEMORY_S / BLOCK_S))
        self._given_samples = 0
        self._may_be_mute = True

    @property
    def backlog_s(self) -> float:
        return len(self._backlog) * BLOCK_S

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
                _capturing.discard(self)
                if self.was_stopped:
                    return
                log.warning("%s was lost. Waiting for it to come back.", self.name)
                self._note(self._given_samples / SAMPLE_RATE, "was lost")
                while not (reopened := self._reopen()):
                    yield self._silence_since(began)
                    self._sleep_until(time.monotonic() + RETRY_S)
                    if self.was_stopped:
                        return
                stream, captured = reopened, self._capture(reopened)
                log.warning("%s is back.", self.name)
                yield self._silence_since(began)
        finally:
            stream.close()
            _capturing.discard(self)

    def _capture(self, stream: Any) -> Generator[Samples, None, None]:
        """Give the stream's audio until it is stopped, or the device goes away."""
        convert, waited_s = Converter(stream.samplerate, self.name, self._channel), 0.0
        now_s = self._given_samples / SAMPLE_RATE
        while waited_s < STALL_S:
            if self.was_stopped and not stream.closed:
                if stream.active:
                    stream.stop()  # closing alone discards what the device still holds
                stream.close()
            if not (captured := self._backlog.get(POLL_S)):
                waited_s += STALL_S if stream.closed else POLL_S
                continue
            (block, overflowed), waited_s = captured, 0.0
            if overflowed:
                log.warning("%s overflowed: a moment of audio was lost.", self.name)
                self._note(now_s, "overflowed")
            now_s += len(block) / stream.samplerate
            if block.any():
                self._may_be_mute = False
            elif self._may_be_mute and self._given_samples > to_samples(MUTE_S):
                self._may_be_mute = False
                log.warning("%s gives only zeros: %s.", self.name, PERMISSION)
            yield convert(block)
        yield convert.flush()

    def _note(self, at_s: float, what: str) -> None:
        add_damage(self.damage, Damage(at_s, at_s, f"{self.name} {what} at {at_s:.1f} s."))

    def _on_audio(self, block: Samples, frames: int, clock: Any, status: Any) -> None:
        self._backlog.put(block.copy(), bool(status.input_overflow))

    def _open(self) -> Any:
        with _portaudio_lock:
            stream = self._start_stream()
            _capturing.add(self)
        return stream

    def _start_stream(self) -> Any:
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
        with _portaudio_lock, suppress(sd.PortAudioError, StreamdefError):
            # PortAudio lists devices once, when it starts, and sounddevice has no public way to start it
            # again. That closes every stream in the process, so it waits until no other of ours is open.
            if not _capturing:
                with suppress(sd.PortAudioError):
                    sd._terminate()
                sd._initialize()
            if found := find_input(None) if self._follows_default else find_again(self._device, self._listed):
                self._device, self._listed, self.name = found, list_inputs(), found.name
                return self._open()
        return None

    def _silence_since(self, began: float) -> Samples:
        """Silence for the time that the device was away, so that word times stay on the clock.

        The latest damage, which is that absence, grows to its end.
        """
        missing = max(0, to_samples(time.monotonic() - began - self.backlog_s) - self._given_samples)
        self._given_samples += missing
        self.damage[-1] = self.damage[-1]._replace(end_s=self._given_samples / SAMPLE_RATE)
        return np.zeros(missing, np.float32)
