"""A private PulseAudio server whose microphone hears whatever is played to it.

    python3 devices/virtual_microphone.py bash    # a shell, or any other command, that has this microphone
    make run                                      # in that shell; then, from anywhere:
    paplay --server SERVER speech.flac            # SERVER is printed at the start

On Debian it needs libportaudio2, pulseaudio, pulseaudio-utils and libasound2-plugins.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Self

START_S = 20


def is_available() -> bool:
    return all(map(shutil.which, ("pulseaudio", "paplay", "pactl")))


class VirtualMicrophone:
    def __init__(self, rate_hz: int = 48_000, channels: int = 2) -> None:
        self._folder = Path(tempfile.mkdtemp(prefix="virtual-microphone-"))
        self._form = f"rate={rate_hz} channels={channels}"
        self.server = f"unix:{self._folder}/socket"
        self.env = os.environ | {"PULSE_SERVER": self.server}
        """The environment in which a program finds this microphone as its default."""

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
        shutil.rmtree(self._folder)

    def start(self) -> None:
        modules = [
            f"module-native-protocol-unix socket={self._folder}/socket auth-anonymous=1",
            f"module-null-sink sink_name=room norewinds=1 {self._form}",
            "module-remap-source master=room.monitor source_name=mic",
        ]
        flags = ["-n", "--daemonize=no", "--exit-idle-time=-1", "--use-pid-file=no", "--disable-shm=yes"]
        private = dict.fromkeys(("HOME", "XDG_RUNTIME_DIR", "XDG_CONFIG_HOME"), str(self._folder))
        self._process = subprocess.Popen(
            ["pulseaudio", *flags, *(f"--load={module}" for module in modules)],
            env=os.environ | private,
            stderr=subprocess.DEVNULL,
            start_new_session=True,  # Ctrl-C is meant for the listener
        )
        deadline = time.monotonic() + START_S
        while subprocess.run(
            ["pactl", "set-default-source", "mic"], env=self.env, capture_output=True
        ).returncode:
            if time.monotonic() > deadline:
                self.stop()
                raise RuntimeError("PulseAudio did not start")
            time.sleep(0.1)

    def stop(self) -> None:
        """As if the microphone were unplugged. `start` plugs it in again."""
        self._process.kill()
        self._process.wait()

    def play(self, path: Path) -> None:
        """Returns when the file has been played."""
        subprocess.run(["paplay", "--device=room", "--latency-msec=100", path], env=self.env, check=True)


def main() -> None:
    if not sys.argv[1:] or not is_available():
        sys.exit(__doc__)
    with VirtualMicrophone() as microphone:
        print(f"To speak into it: paplay --server {microphone.server} FILE", file=sys.stderr)
        command = subprocess.Popen(sys.argv[1:], env=microphone.env)
        try:
            sys.exit(command.wait())
        except KeyboardInterrupt:
            sys.exit(command.wait())


if __name__ == "__main__":
    main()
