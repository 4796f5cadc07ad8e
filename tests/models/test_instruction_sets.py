"""Every tile gives the same integers, and a real layer the same frames. Arm's run under qemu."""

import os
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import product
from pathlib import Path

import numpy as np
import pytest
import torch

from bench.instruction_sets import HELD, can_run
from streamdef.models.fused.isa import ISA
from streamdef.models.fused.packing import pack, pack_nibbles, quantize, unpack
from streamdef.models.state import StreamStep
from tests.models.portable import KINDS, ROOT, operands, through_a_layer

ARM = os.environ.get("STREAMDEF_ARM")
needs_arm = pytest.mark.skipif(not ARM, reason="`make test-arm` runs it")
ARM_CPUS = {"NEON dot product": "cortex-a76", "NEON": "cortex-a72"}
"""Those of the Raspberry Pi 5 and 4."""


@pytest.fixture(scope="module")
def products():
    """The arrays of each case, and the integers that it must give."""
    arrays, expected = {}, {}
    for (bits, packing), kind, rows in product(
        {"int8": pack, "int4": pack_nibbles}.items(), KINDS, (1, 3, 6, 25)
    ):
        name, (weight, x) = f"{bits} {kind} {rows}", operands(rows, kind)
        packed = packing(*quantize(torch.tensor(weight, dtype=torch.float32)))
        parts = zip(("x", "weight", "factors", "crowding", "bias"), (x, *packed), strict=True)
        arrays |= {f"{name}.{part}": array for part, array in parts if array is not None}
        expected[name] = 1 + np.pad(x @ unpack(packed).long().numpy().T, ((0, 1), (0, 2)))
    return arrays, expected


def run_elsewhere(python, env, arrays, folder):
    np.savez(folder / "given.npz", **arrays)
    command = [*python, "-m", "tests.models.portable", folder / "given.npz", folder / "results.npz"]
    result = subprocess.run(command, env=os.environ | env, cwd=ROOT, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return dict(np.load(folder / "results.npz"))


def assert_exact(results, expected):
    assert [name for name in expected if not np.array_equal(results[name], expected[name])] == []


@pytest.mark.parametrize("name", HELD)
def test_lesser_x86_tiles_are_exact(products, name, tmp_path):
    if name == ISA.name or not can_run(name):
        pytest.skip("this CPU lacks it, or all the other tests run on it")
    results = run_elsewhere([sys.executable], HELD[name], products[0], tmp_path)
    assert results["name"] == name
    assert_exact(results, products[1])


@pytest.fixture(scope="module")
def real_layer(model, sentence):
    """The default model's first layer, with a step of real speech and its left context."""
    encoder, state = model.encoder, model.encoder.new_state(40)
    with torch.inference_mode():
        rows = encoder.embed(torch.from_numpy(np.tile(sentence, 3)))
        encoder.step([StreamStep(rows[:50], state, settling=50)])
    arrays = {name: tensor.numpy() for name, tensor in encoder.tensors.items() if name.startswith("0.")}
    return arrays | {
        "rows": rows[50:61].numpy(),
        "ring": state.ring[:1].numpy(),
        "conv": state.conv[:1].numpy(),
    }


@pytest.fixture(scope="module")
def on_arm(products, real_layer, tmp_path_factory):
    """The emulated CPU lacks what the real one lacks, so a wrong instruction ends the run."""

    folders = {name: tmp_path_factory.mktemp("arm") for name in ARM_CPUS}

    def run(name):
        cpu, folder = ARM_CPUS[name], Path(ARM)
        python = ["qemu-aarch64-static", "-cpu", cpu, "-L", folder / "root", folder / "python"]
        env = {"PYTHONPATH": str(folder / "site"), "NUMBA_CPU_NAME": cpu, "NUMBA_CPU_FEATURES": ""}
        env |= {"NUMBA_CACHE_DIR": str(folders[name]), "NUMBA_NUM_THREADS": "2"}
        layer = real_layer if name == "NEON dot product" else {}  # they differ only in the integer tile
        return run_elsewhere(python, env, products[0] | layer, folders[name])

    with ThreadPoolExecutor() as pool:
        return dict(zip(ARM_CPUS, pool.map(run, ARM_CPUS), strict=True))


@needs_arm
@pytest.mark.parametrize("name", ARM_CPUS)
def test_arm_tiles_are_exact(products, on_arm, name):
    assert on_arm[name]["name"] == name
    assert_exact(on_arm[name], products[1])


@needs_arm
def test_a_real_layer_on_arm_gives_what_it_does_here(real_layer, on_arm):
    """A float that rounds the other way changes a byte, and that moves the rest a little."""
    for name, here in through_a_layer(real_layer).items():
        assert np.linalg.norm(on_arm["NEON dot product"][name] - here) < 0.005 * np.linalg.norm(here), name


@needs_arm
def test_the_arm_loop_keeps_its_sums_in_registers(on_arm):
    loop = str(on_arm["NEON dot product"]["loop"])
    instructions = re.findall(r"^\t(\w\S*)", loop, re.MULTILINE)
    assert instructions.count("sdot") == len(re.findall(r"sdot.*\.4b\[\d\]", loop)) == 64
    assert not {"str", "stp", "dup"} & set(instructions)
    assert len(instructions) <= 96


@needs_arm
@pytest.mark.skipif(not shutil.which("llvm-mca"), reason="llvm-mca is not installed")
@pytest.mark.parametrize(("name", "least"), [("NEON dot product", 24), ("NEON", 5)])
def test_the_arm_loop_suits_llvms_model_of_a_cortex_a76(on_arm, name, least):
    """An estimate with every load in the cache, and no measurement. With `-s`, it is printed."""
    loop = str(on_arm[name]["loop"])
    command = ["llvm-mca", "-mtriple=aarch64", "-mcpu=cortex-a76", "-iterations=100"]
    report = subprocess.run(command, input=loop, capture_output=True, text=True, check=True).stdout
    cycles = int(re.search(r"Total Cycles:\s+(\d+)", report)[1]) / 100
    products = 16 * loop.count("sdot") + 8 * len(re.findall(r"smlal|smull", loop))
    print(f"\n{loop}{name}: {products} products in {cycles} cycles")
    assert products / cycles >= least
