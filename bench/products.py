"""A streaming step and its int8 products, on each instruction set that this CPU has. Run it when idle."""

import json
import os
import subprocess
import sys
from collections.abc import Callable
from functools import partial

import numpy as np
import torch
import typer

from bench.instruction_sets import HELD, can_run
from bench.speed import medians_s
from streamdef.audio.files import read_audio
from streamdef.cli.listen import SAMPLE
from streamdef.lab.evaluation.benign import describe_machine
from streamdef.models.conformer import Conformer
from streamdef.models.encoder import FRAME_SAMPLES
from streamdef.models.fused import operators
from streamdef.models.fused.encoder import FusedEncoder
from streamdef.models.fused.isa import ISA
from streamdef.models.loading import load_model
from streamdef.models.readers import CachedReader
from streamdef.settings import Device, Precision, Settings

NEW_FRAMES, LOOKAHEAD_FRAMES, CONTEXT_FRAMES = 8, 16, 96
ROWS = NEW_FRAMES + LOOKAHEAD_FRAMES

Job = Callable[[], object]


def jobs_of(model: Conformer) -> dict[str, Job]:
    """A step is from samples to posteriors, with a full context."""
    assert isinstance(model.encoder, FusedEncoder)
    calls: dict[str, list[Job]] = {"bare_products_s": [], "our_products_s": []}
    out, steps = np.empty((ROWS, 4112), np.float32), np.ones(ROWS, np.float32)
    widths = {8 * packed.crowding.shape[1] for packed in model.encoder.products.values()}
    inputs = {width: (torch.ones(ROWS, width), np.ones((ROWS, width), np.uint8)) for width in widths}
    for packed in model.encoder.products.values():
        x, rounded = inputs[8 * packed.crowding.shape[1]]
        product = partial(operators.product, rounded, steps, *packed, out, False)
        calls["bare_products_s"].append(product)
        calls["our_products_s"] += [partial(operators.quantise, x.numpy(), rounded, steps, False), product]
    audio = torch.from_numpy(np.tile(read_audio(SAMPLE), 4))
    reader = CachedReader(model, LOOKAHEAD_FRAMES, CONTEXT_FRAMES)
    ends = iter(range(160 * FRAME_SAMPLES, len(audio), NEW_FRAMES * FRAME_SAMPLES))
    return {"step_s": lambda: reader.advance(audio[: next(ends)])} | {
        name: partial(_each, own) for name, own in calls.items()
    }


def _each(jobs: list[Job]) -> None:
    for job in jobs:
        job()


def main(rounds: int = 30, precision: Precision = Precision.INT8, held: bool = True) -> None:
    """With `held`, also on each lesser instruction set."""
    model = load_model(Settings(device=Device.CPU, precision=precision))
    assert isinstance(model, Conformer)
    with torch.inference_mode():
        figures = medians_s(jobs_of(model), rounds)
    row = {"machine": describe_machine(), "instructions": ISA.name, "precision": model.precision, **figures}
    print(json.dumps(row), flush=True)
    command = [
        sys.executable,
        "-m",
        "bench.products",
        f"--rounds={rounds}",
        f"--precision={precision}",
        "--no-held",
    ]
    for name in filter(can_run, HELD) if held else ():
        if name != ISA.name:
            subprocess.run(command, env=os.environ | HELD[name], check=True)


if __name__ == "__main__":
    typer.run(main)
