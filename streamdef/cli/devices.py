"""`streamdef devices`."""

import math
from contextlib import closing
from typing import Annotated

from rich.table import Table
from typer import Option

from streamdef.cli import flags
from streamdef.cli.listen import SAMPLE
from streamdef.errors import StreamdefError
from streamdef.options import Options
from streamdef.ui.console import out, printable

QUIET_DB = -50


@flags.with_options("written", "chunk_s", *flags.HARDWARE)
def devices(
    options: Options,
    input: Annotated[
        str | None, Option(metavar="NAME|INDEX", help="The microphone to test, if not the default.")
    ] = None,
    duration: Annotated[
        float, Option(metavar="S", min=0, max=60, help="The level test's length; 0 skips it.")
    ] = 2.0,
    benchmark: Annotated[
        bool, Option("--benchmark", help="Measure this machine's speed and delay, on a bundled sample.")
    ] = False,
) -> None:
    """List microphones and compute devices, and test a microphone's level or the machine's speed."""
    if not benchmark and options != Options():
        raise StreamdefError("--written, --chunk, --device, --threads and --config need --benchmark")
    if benchmark:
        from streamdef.audio.files import read_audio
        from streamdef.ui.benchmark import show_benchmark

        show_benchmark(options, read_audio(SAMPLE))
    else:
        _show_compute()
        _show_microphones(input, duration)


def _show_microphones(input: str | None, duration: float) -> None:
    from streamdef.audio.devices import NoMicrophoneError, list_inputs

    try:
        table = Table("index", "microphone", "channels", "Hz", "", box=None)
        for found in list_inputs():
            cells = (
                found.index,
                printable(found.name),
                found.channels,
                found.rate_hz,
                "default" if found.is_default else "",
            )
            table.add_row(*map(str, cells))
        if table.rows:
            out.print(table, "")
        if duration or not table.rows:
            _test_level(input, duration)
    except NoMicrophoneError as error:
        out.print(str(error).partition(", and check it")[0], soft_wrap=True)  # it would send them here


def _show_compute() -> None:
    import torch

    from streamdef.models import hardware
    from streamdef.models.fused.isa import ISA

    table = Table("device", "precision", "", box=None)
    cpu = f"{torch.get_num_threads()} threads, {ISA.name}"
    table.add_row("cpu", hardware.fastest_precision(hardware.CPU), cpu)
    if torch.cuda.is_available():
        if fault := hardware.gpu_fault():
            table.add_row("cuda", "", printable(f"cannot be used: {fault}"))
        else:
            table.add_row("cuda", hardware.fastest_precision(hardware.CUDA), torch.cuda.get_device_name())
    out.print(table, "")


def _test_level(wanted: str | None, duration_s: float) -> None:
    from streamdef.audio import to_samples
    from streamdef.audio.microphone import PERMISSION, Microphone

    microphone = Microphone(wanted)
    out.print(f"Say something into {printable(microphone.name)}...")
    peak, samples = 0.0, 0
    with closing(microphone.blocks()) as blocks:
        for block in blocks:
            peak, samples = max(peak, float(abs(block).max(initial=0))), samples + len(block)
            if samples >= to_samples(duration_s):
                break
    if not peak:
        out.print(f"Only zeros: {PERMISSION}.", soft_wrap=True)
        return
    db = 20 * math.log10(peak)
    advice = "clipping: turn it down" if db > -0.5 else "very quiet: turn it up" if db < QUIET_DB else "good"
    out.print(f"Peak {db:.0f} dB of full scale ({advice}).")
