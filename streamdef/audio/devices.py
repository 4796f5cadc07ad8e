"""Find microphones through PortAudio: by a user's words, and again after they were unplugged."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from streamdef.errors import StreamdefError


class NoMicrophoneError(StreamdefError):
    """There is no microphone at all, or no PortAudio to reach one."""


@dataclass(frozen=True)
class InputDevice:
    index: int
    name: str
    channels: int
    rate_hz: int
    is_default: bool
    host_api: int

    @property
    def kind(self) -> tuple[int, str]:
        """The host API and the name, without ALSA's card number.

        That number, as in "USB mic (hw:1,0)", can change with the port.
        """
        return self.host_api, re.sub(r"\(hw:\d+", "(hw:", self.name)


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
            n,
            found["name"],
            found["max_input_channels"],
            round(found["default_samplerate"]),
            n == default,
            found.get("hostapi", 0),
        )
        for n, found in enumerate(sd.query_devices())
        if found["max_input_channels"] > 0
    ]


def find_input(wanted: str | int | None) -> InputDevice:
    """Find a microphone by index, or by its name or a part of it in any letter case.

    None finds the default.
    """
    devices = list_inputs()
    if not devices:
        raise NoMicrophoneError("no microphone was found: plug one in, and check it with `streamdef devices`")
    default = max(devices, key=lambda device: device.is_default)
    if wanted is None:
        return default
    text = str(wanted).casefold()
    matches = [device for device in devices if text in (str(device.index), device.name.casefold())]
    if not matches and not text.isdigit():
        matches = [device for device in devices if text in device.name.casefold()]
    if matches:  # Windows lists each device under several host APIs, whose names for it differ
        host_api = max(matches, key=lambda device: device.host_api == default.host_api).host_api
        matches = [device for device in matches if device.host_api == host_api]
    if len({device.name for device in matches}) != 1:
        choices = ", ".join(f"{device.index} ({device.name})" for device in matches or devices)
        raise StreamdefError(
            f"{'more than one' if matches else 'no'} microphone matches {wanted!r}: choose from {choices}"
        )
    return matches[0]


def find_again(lost: InputDevice, before: Sequence[InputDevice]) -> InputDevice | None:
    """Find the microphone `lost` if it is back, and never another like it. `before` was listed with it."""
    were = [device for device in before if device.kind == lost.kind]
    are = [device for device in list_inputs() if device.kind == lost.kind]
    other_names = {device.name for device in were if device != lost}
    if lost.name in other_names:  # only their order tells them apart, and only while all are there
        return are[were.index(lost)] if len(are) == len(were) else None
    candidates = [device for device in are if device.name not in other_names]
    if len(candidates) > 1:
        candidates = [device for device in candidates if device.name == lost.name]
    return candidates[0] if candidates else None
