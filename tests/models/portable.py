"""Checks that need no torch, so that another instruction set or an emulator can run them.

python -m tests.models.portable GIVEN.npz RESULTS.npz
"""

import re
import sys
from pathlib import Path

import numpy as np

from streamdef.models.fused import operators
from streamdef.models.fused.isa import ISA
from streamdef.models.fused.layers import Layer, Packed, Part, Pass

ROOT = Path(__file__).parents[2]
KINDS = ("uniform", "extreme", "mixed")


def operands(rows, kind):
    """Weights and inputs. The extreme ones would saturate first, and the mixed ones do so here and there."""
    rng = np.random.default_rng(rows)
    weight, x = rng.integers(-64, 65, (128, 256)), rng.integers(-127, 128, (rows, 256))
    if kind == "extreme":
        weight = 64 * np.sign(weight[:, :1] + 0.5).repeat(256, 1)
    elif kind == "mixed":
        weight = rng.normal(0, 21, weight.shape).round().clip(-64, 64)
    if kind != "uniform":
        x = np.where(np.arange(rows)[:, None] % 3 == 1, -127, np.full_like(x, 127))
    weight[:, 0] = 64
    return weight.astype(int), x


def multiplied(x, packed):
    """Added to ones, in an array that is a little too large, so that a stray store shows."""
    out, steps = np.ones((len(x) + 1, 130), "f"), np.ones(len(x), "f")
    operators.product((x + ISA.zero_point).astype(np.uint8), steps, *packed, out, True)
    return out


def through_a_layer(arrays):
    part = Part(arrays["rows"], arrays["ring"].copy(), arrays["conv"].copy(), settled=50, settling=8)
    layer = Layer(arrays, 0)
    one_pass = Pass([part], layer)
    one_pass.through(layer)
    return {"frames": one_pass.x, "ring": part.ring, "conv": part.conv}


def inner_loop():
    """The assembly of the loop with the most products of bytes. The operator must not come from a cache."""
    product = operators.product._cache._compiler  # the operator itself runs only stored code
    loops = re.findall(
        r"(?ms)^((\.LBB\w+):\n(?:(?!^\.LBB).)*?\2\n)", product.inspect_asm(product.signatures[0])
    )
    return max((text for text, _ in loops), key=lambda text: len(re.findall("sdot|sml|smul", text)))


def main(given, results):
    arrays, out = dict(np.load(given)), {"name": np.array(ISA.name)}
    for name in (name.removesuffix(".x") for name in arrays if name.endswith(".x")):
        out[name] = multiplied(arrays[f"{name}.x"], Packed.among(arrays, name))
    if "rows" in arrays:
        out |= through_a_layer(arrays)
    if ISA.name.startswith("NEON"):
        out["loop"] = np.array(inner_loop())
    np.savez(results, **out)


if __name__ == "__main__":
    main(*sys.argv[1:])
