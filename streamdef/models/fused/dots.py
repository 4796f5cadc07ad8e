"""How each instruction set multiplies bytes. All read the same weights, and give the same integers."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any, NamedTuple

from llvmlite import ir

from streamdef.models.fused.emit import BYTES, I16, INTS, LANES, SHORTS, Code

PANEL = 64
"""The outputs in a panel of weights.

Weights lie as [outputs / PANEL, inputs / 4, PANEL, 4], in the order that they are read.
"""


@dataclass(frozen=True)
class Block:
    """One turn of a tile's loop, over a few quads. A *quad* is four inputs, which share a lane."""

    c: Code
    rows: list[Any]
    """The address of each row's first quad."""
    panel: Any
    """The address of the first output's weights for that quad."""
    sums: list[list[Any]]
    """[rows, vectors]: the variables that the products are added to."""
    is_crowded: Callable[[], Any]
    """Whether the weights of two quads could overflow 16 bits together: see `packing.crowding`."""

    def weights(self, quad: int, kind: Any = BYTES) -> list[Any]:
        return [
            self.c.load(self.panel, kind, 4 * (quad * PANEL + n * LANES)) for n in range(len(self.sums[0]))
        ]

    def inputs(self, row: Any, quad: int, kind: Any = BYTES) -> Any:
        """One quad of a row's inputs, broadcast to every lane."""
        return self.c.b.bitcast(self.c.splat(row, INTS, 4 * quad), kind)

    def add(self, total: Any, value: Any) -> None:
        self.c.b.store(self.c.b.add(self.c.b.load(total), value), total)


def _vnni(block: Block) -> None:
    c, weights = block.c, block.weights(0, INTS)
    for row, totals in zip(block.rows, block.sums, strict=True):
        inputs = block.inputs(row, 0, INTS)
        for vector, total in zip(weights, totals, strict=True):
            c.b.store(
                c.call(f"x86.avx512.vpdpbusd.{32 * LANES}", INTS, c.b.load(total), inputs, vector), total
            )


def _pairs(block: Block) -> None:
    """Emit a block for x86 without VNNI, which adds products in pairs, in 16 bits.

    Widening those costs as much as making them. So two quads are widened together, except in the one block of
    twenty where that could overflow.
    """
    c = block.c
    multiply, widen = (
        ("x86.avx512.pmaddubs.w.512", "x86.avx512.pmaddw.d.512")
        if LANES == 16
        else ("x86.avx2.pmadd.ub.sw", "x86.avx2.pmadd.wd")
    )

    def add(quads: tuple[int, ...]) -> None:
        weights = [block.weights(quad) for quad in quads]
        for row, totals in zip(block.rows, block.sums, strict=True):
            inputs = [block.inputs(row, quad) for quad in quads]
            for n, total in enumerate(totals):
                pairs = [c.call(multiply, SHORTS, x, w[n]) for x, w in zip(inputs, weights, strict=True)]
                narrow = c.b.add(*pairs) if len(pairs) == 2 else pairs[0]
                block.add(total, c.call(widen, INTS, narrow, SHORTS([1] * SHORTS.count)))

    with c.b.if_else(block.is_crowded(), likely=False) as (crowded, roomy):
        with crowded:
            add((0,))
            add((1,))
        with roomy:
            add((0, 1))


def _sdot(block: Block) -> None:
    """Emit a block with Arm's `sdot`.

    One load brings four quads of a row, and the instruction takes any of them by its lane.
    """
    c = block.c
    rows = [c.load(row, INTS) for row in block.rows]
    for quad in range(4):
        weights = block.weights(quad)
        for row, totals in zip(rows, block.sums, strict=True):
            inputs = c.b.bitcast(c.pick(row, [quad] * LANES), BYTES)
            for vector, total in zip(weights, totals, strict=True):
                c.b.store(
                    c.call("aarch64.neon.sdot.v4i32.v16i8", INTS, c.b.load(total), vector, inputs), total
                )


def _in_shorts(widen: Callable[[Code, Any], Any], block: Block) -> None:
    """Emit a block for a CPU with no dot product.

    Four products of signed bytes fit into 16 bits: 4 · 127 · 64 < 2¹⁵.
    """
    c, shorts = block.c, ir.VectorType(I16, 4 * LANES)
    weights = [block.weights(quad) for quad in range(4)]
    for row, totals in zip(block.rows, block.sums, strict=True):
        inputs = [c.b.sext(block.inputs(row, quad), shorts) for quad in range(4)]
        for n, total in enumerate(totals):
            narrow = shorts(None)
            for x, w in zip(inputs, weights, strict=True):
                narrow = c.b.add(narrow, c.b.mul(x, c.b.sext(w[n], shorts)))
            block.add(total, widen(c, narrow))


def _sum_fours(c: Code, narrow: Any) -> Any:
    """Sum each four neighbouring 16-bit lanes into 32 bits, in plain vectors that suit any CPU."""
    wide = [c.b.sext(c.pick(narrow, list(range(first, 4 * LANES, 4))), INTS) for first in range(4)]
    return reduce(c.b.add, wide)


def _sum_fours_neon(c: Code, narrow: Any) -> Any:
    """`_sum_fours` with NEON's pairwise additions, which LLVM does not find by itself."""
    halves = [c.pick(narrow, list(range(first, first + 8))) for first in (0, 8)]
    pairs = [c.call("aarch64.neon.saddlp.v4i32.v8i16", INTS, half) for half in halves]
    return c.call("aarch64.neon.addp.v4i32", INTS, *pairs)


class Dot(NamedTuple):
    emit: Callable[[Block], None]
    quads: int


DOTS = {
    "vnni": Dot(_vnni, 1),
    "pairs": Dot(_pairs, 2),
    "sdot": Dot(_sdot, 4),
    "smlal": Dot(partial(_in_shorts, _sum_fours_neon), 4),
    "portable": Dot(partial(_in_shorts, _sum_fours), 4),
}
