"""The innermost loops: a tile of each kind of product, and what attention needs besides."""

import math
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types

from streamdef.models.fused.dots import DOTS, PANEL, Block
from streamdef.models.fused.emit import (
    BYTES,
    F32,
    FAST,
    FLOATS,
    I8,
    I32,
    I64,
    INTS,
    LANES,
    SHORTS,
    Code,
    emitted,
)
from streamdef.models.fused.isa import ISA

INT8_ROWS, INT8_COLUMNS = ISA.int8_rows, ISA.int8_vectors * LANES
FLOAT_ROWS, FLOAT_COLUMNS = ISA.float_rows, 2 * LANES
CROWDING_COLUMNS = 16
"""The outputs that share a bit of `packing.crowding`."""


def _int8_tile(height: int) -> Any:
    dot = DOTS[ISA.dot]

    def emit(c: Code, out: Any, x: Any, steps: Any, panel: Any, crowding: Any, affine: Any, *at: Any) -> None:
        """out[tile] = (x @ panel.T) * steps * scale + bias, plus what was there if `adds`.

        Meanwhile `stride` bytes are fetched for each quad, from the address `ahead` on.
        """
        b, (row, column, adds, ahead, stride) = c.b, at
        rows, offsets = c.rows(x, row, height), range(0, 4 * INT8_COLUMNS, 4 * LANES)

        def per_output(part: int) -> list[Any]:
            return [c.load(c.at(affine, I64(part), column), FLOATS, n) for n in offsets]

        starts = [b.fptosi(value, INTS) if ISA.zero_point else INTS(None) for value in per_output(2)]
        sums = [[cgutils.alloca_once_value(b, start) for start in starts] for _ in rows]
        within = b.urem(column, I64(PANEL))
        own_bits = b.shl(
            I64(2 ** -(-INT8_COLUMNS // CROWDING_COLUMNS) - 1), b.udiv(within, I64(CROWDING_COLUMNS))
        )
        shares = (I64(0), b.lshr(b.mul(stride, I64(dot.quads)), I64(1)))
        with cgutils.for_range(b, b.udiv(b.extract_value(panel.shape, 0), I64(dot.quads))) as loop:
            quad = b.mul(loop.index, I64(dot.quads))
            for share in shares if INT8_COLUMNS == PANEL else shares[:1]:
                c.prefetch(b.inttoptr(b.add(b.add(ahead, share), b.mul(quad, stride)), I8.as_pointer()))

            def is_crowded() -> Any:
                bits = c.load(b.gep(c.at(crowding), [loop.index]), I8)
                return b.icmp_unsigned("!=", b.and_(bits, b.trunc(own_bits, I8)), I8(0))

            inputs = [b.gep(c.at(x, r), [b.mul(quad, I64(4))]) for r in rows]
            weights = b.gep(c.at(panel), [b.mul(b.add(b.mul(quad, I64(PANEL)), within), I64(4))])
            dot.emit(Block(c, inputs, weights, sums, is_crowded))
        results = []
        for r, totals in zip(rows, sums, strict=True):
            step = c.splat(c.at(steps, r), FLOATS)
            for n, total, scale, bias in zip(offsets, totals, per_output(0), per_output(1), strict=True):
                sum_, factor = b.sitofp(b.load(total), FLOATS), b.fmul(scale, step)
                value = c.call(f"fmuladd.v{LANES}f32", FLOATS, sum_, factor, bias)  # rounds alike in each row
                results.append((value, c.at(out, r, column, offset=n)))
        with b.if_else(adds) as (adding, replacing):
            with adding:
                for value, address in [(b.fadd(value, c.load(to, FLOATS)), to) for value, to in results]:
                    c.store(value, address)
            with replacing:
                for value, address in results:
                    c.store(value, address)

    return emitted(types.void, emit)


def _expand_quads(c: Code, panel: Any, nibbles: Any, factors: Any, pair: Any, group: Any) -> None:
    """Two quads of 4-bit codes -> weights: code · factor / 2 - 15 · factor / 4, each made whole."""
    b = c.b

    def shorts(value: int) -> Any:
        return SHORTS([value] * SHORTS.count)

    for n in range(0, PANEL, LANES):
        own = c.load(c.at(factors, group), ir.VectorType(I8, LANES), n)
        factor = b.zext(c.pick(own, [lane // 2 for lane in range(2 * LANES)]), SHORTS)
        offset = b.mul(b.lshr(b.add(b.mul(factor, shorts(15)), shorts(2)), shorts(2)), shorts(0x0101))
        both = c.load(c.at(nibbles, pair), SHORTS, 4 * n)
        for half in range(2):  # x86 cannot multiply bytes, but none carries into its neighbour here
            codes = b.and_(b.lshr(both, shorts(4 * half)), shorts(0x0F0F))
            levels = b.and_(b.lshr(b.mul(codes, factor), shorts(1)), shorts(0x7F7F))
            quad = b.add(b.mul(pair, I64(2)), I64(half))
            c.store(b.sub(*(b.bitcast(x, BYTES) for x in (levels, offset))), c.at(panel, quad, offset=4 * n))


def _float_tile(c: Code, out: Any, left: Any, right: Any, row: Any, ahead: Any) -> None:
    """out[tile] += left[tile] @ right, which is FLOAT_COLUMNS wide. `left` may have any strides.

    Meanwhile as many bytes of `ahead` are fetched as are read of `left`.
    """
    b, rows, offsets = c.b, c.rows(left, row, FLOAT_ROWS), range(0, 4 * FLOAT_COLUMNS, 4 * LANES)
    places = [[c.at(out, r, offset=n) for n in offsets] for r in rows]
    sums = [[cgutils.alloca_once_value(b, c.load(place, FLOATS)) for place in line] for line in places]
    with cgutils.for_range(b, b.extract_value(left.shape, 1)) as loop:
        done = b.add(b.mul(row, b.extract_value(left.shape, 1)), b.mul(loop.index, I64(FLOAT_ROWS)))
        c.prefetch(b.gep(c.at(ahead), [b.mul(done, I64(4))]))
        vectors = [c.load(c.at(right, loop.index, offset=n), FLOATS) for n in offsets]
        for r, totals in zip(rows, sums, strict=True):
            factor = c.splat(c.at(left, r, loop.index), FLOATS)
            for vector, total in zip(vectors, totals, strict=True):
                b.store(c.fma(factor, vector, b.load(total)), total)
    for line, totals in zip(places, sums, strict=True):
        for place, total in zip(line, totals, strict=True):
            c.store(b.load(total), place)


def _exp(c: Code, x: Any) -> Any:
    """exp(x) as 2ⁿ·eʳ with |r| ≤ ln 2 / 2, to 3 parts in a million.

    The library's exp would not be vectorised.
    """
    b, is_vector = c.b, x.type == FLOATS
    floats, ints, suffix = (FLOATS, INTS, f"v{LANES}f32") if is_vector else (F32, I32, "f32")

    def number(value: float, kind: Any = floats) -> Any:
        return kind([value] * LANES if is_vector else value)

    x = b.fneg(_larger(c, b.fneg(_larger(c, x, number(-60.0))), number(-60.0)))
    n = c.call(f"rint.{suffix}", floats, b.fmul(x, number(1 / math.log(2))))
    r, series = c.fma(n, number(-math.log(2)), x), number(1 / 120)
    for power in (4, 3, 2, 1, 0):
        series = c.fma(series, r, number(1 / math.factorial(power)))
    return b.bitcast(b.add(b.bitcast(series, ints), b.shl(b.fptosi(n, ints), number(23, ints))), floats)


def _softmax(c: Code, scores: Any) -> None:
    """A softmax down each of FLOAT_COLUMNS columns, in place."""
    b, count = c.b, c.b.extract_value(scores.shape, 0)
    for offset in range(0, 4 * FLOAT_COLUMNS, 4 * LANES):
        peak = cgutils.alloca_once_value(b, c.load(c.at(scores, offset=offset), FLOATS))
        total = cgutils.alloca_once_value(b, FLOATS(None))
        with cgutils.for_range(b, count) as loop:
            b.store(_larger(c, b.load(peak), c.load(c.at(scores, loop.index, offset=offset), FLOATS)), peak)
        with cgutils.for_range(b, count) as loop:
            place = c.at(scores, loop.index, offset=offset)
            c.store(share := _exp(c, b.fsub(c.load(place, FLOATS), b.load(peak))), place)
            b.store(b.fadd(b.load(total), share), total)
        with cgutils.for_range(b, count) as loop:
            place = c.at(scores, loop.index, offset=offset)
            c.store(b.fdiv(c.load(place, FLOATS), b.load(total), flags=FAST), place)


def _larger(c: Code, x: Any, y: Any) -> Any:
    return c.b.select(c.b.fcmp_ordered(">", x, y, flags=FAST), x, y, flags=FAST)


int8_tile, int8_half_tile = _int8_tile(INT8_ROWS), _int8_tile(INT8_ROWS // 2)
expand_quads = emitted(types.void, _expand_quads)
float_tile, softmax = emitted(types.void, _float_tile), emitted(types.void, _softmax)
exp, larger = emitted(types.float32, _exp), emitted(types.float32, _larger)
