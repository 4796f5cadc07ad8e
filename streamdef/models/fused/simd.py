"""The innermost loops, written as LLVM vectors because no compiler keeps such tiles in registers by itself.

Nothing here checks bounds: `operators` does the indexing, and `encoder` sizes the arrays.
"""

import math
from collections.abc import Callable
from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils, types
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic

FEATURES = set((vars(numba.config)["CPU_FEATURES"] or get_host_cpu_features()).split(","))
IS_SUPPORTED = {"+avx2", "+fma"} <= FEATURES
_WIDE = "+avx512vnni" in FEATURES
HAS_VNNI = _WIDE or "+avxvnni" in FEATURES

PANEL = 64
"""Weights lie as [outputs / PANEL, inputs / 4, PANEL, 4], in the order that they are read."""
LANES = 16 if _WIDE else 8
INT8_ROWS, INT8_COLUMNS = (6 if HAS_VNNI else 4), (4 if _WIDE else 2) * LANES
FLOAT_ROWS, FLOAT_COLUMNS = LANES // 2, 2 * LANES

I8, I16, I32, I64, F32 = ir.IntType(8), ir.IntType(16), ir.IntType(32), ir.IntType(64), ir.FloatType()
INTS, FLOATS = ir.VectorType(I32, LANES), ir.VectorType(F32, LANES)
FAST = ("fast",)


class _Code:
    """Emits the instructions of one intrinsic."""

    def __init__(self, context: Any, builder: Any, signature: Any, values: Any) -> None:
        self.b = builder
        self.arguments = [
            context.make_array(kind)(context, builder, value) if isinstance(kind, types.Array) else value
            for kind, value in zip(signature.args, values, strict=True)
        ]

    def at(self, array: Any, *indices: Any, offset: int = 0) -> Any:
        """The address of an element, plus `offset` bytes."""
        address = self.b.bitcast(array.data, I8.as_pointer())
        for axis, index in enumerate(indices):
            address = self.b.gep(address, [self.b.mul(index, self.b.extract_value(array.strides, axis))])
        return self.b.gep(address, [I64(offset)])

    def load(self, address: Any, kind: Any) -> Any:
        return self.b.load(self.b.bitcast(address, kind.as_pointer()), align=1)

    def store(self, value: Any, address: Any) -> None:
        self.b.store(value, self.b.bitcast(address, value.type.as_pointer()), align=1)

    def splat(self, address: Any, kind: Any) -> Any:
        first = self.b.insert_element(kind(None), self.load(address, kind.element), I32(0))
        return self.b.shuffle_vector(first, first, INTS(None))

    def call(self, name: str, result: Any, *values: Any) -> Any:
        kind = ir.FunctionType(result, [value.type for value in values])
        return self.b.call(cgutils.get_or_insert_function(self.b.module, kind, f"llvm.{name}"), values)

    def prefetch(self, address: Any) -> None:
        """Into the second-level cache. Any address will do: it cannot fault."""
        self.call("prefetch.p0", ir.VoidType(), address, I32(0), I32(2), I32(1))

    def rows(self, array: Any, first: Any, count: int) -> list[Any]:
        """Past the array's end, its last row stands in, and so is computed and stored more than once."""
        last = self.b.sub(self.b.extract_value(array.shape, 0), I64(1))
        return [self.call("smin.i64", I64, self.b.add(first, I64(n)), last) for n in range(count)]

    def fma(self, a: Any, b: Any, total: Any) -> Any:
        return self.b.fadd(self.b.fmul(a, b, flags=FAST), total, flags=FAST)

    def dot(self, unsigned: Any, signed: Any, total: Any) -> Any:
        """In each lane, `total` plus four products of bytes."""
        if HAS_VNNI:
            return self.call(f"x86.avx512.vpdpbusd.{32 * LANES}", INTS, total, unsigned, signed)
        octets, words = ir.VectorType(I8, 32), ir.VectorType(I16, 16)
        pairs = self.call(
            "x86.avx2.pmadd.ub.sw", words, *(self.b.bitcast(x, octets) for x in (unsigned, signed))
        )
        return self.b.add(total, self.call("x86.avx2.pmadd.wd", INTS, pairs, words([1] * 16)))


def _emitted(result: Any, emit: Callable[..., Any]) -> Any:
    """A function for compiled code to call. It takes its arguments as one tuple."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        inner = result(*signature.args[0])
        code = _Code(context, builder, inner, cgutils.unpack_tuple(builder, values[0]))
        return emit(code, *code.arguments) or context.get_dummy_value()

    return intrinsic(lambda _, arguments: (result(arguments), generate))


def _int8_tile(height: int) -> Any:
    def emit(c: _Code, out: Any, x: Any, steps: Any, weights: Any, affine: Any, *where: Any) -> None:
        """out[tile] = (x @ weights.T) * steps * scale + bias, plus what was there if `adds`.

        Meanwhile the weights from byte `ahead` on are fetched, `stride` bytes for each four inputs.
        """
        b, (row, column, adds, ahead, stride) = c.b, where
        rows, offsets = c.rows(x, row, height), range(0, 4 * INT8_COLUMNS, 4 * LANES)

        def per_output(part: int) -> list[Any]:
            return [c.load(c.at(affine, I64(part), column, offset=n), FLOATS) for n in offsets]

        starts = [b.fptosi(value, INTS) for value in per_output(2)]
        sums = [[cgutils.alloca_once_value(b, start) for start in starts] for _ in rows]
        panel = c.at(weights, b.udiv(column, I64(PANEL)), I64(0), b.urem(column, I64(PANEL)))
        with cgutils.for_range(b, b.extract_value(weights.shape, 1)) as loop:
            for share in (I64(0), b.lshr(stride, I64(1))):
                wanted = b.gep(c.at(weights), [b.add(b.add(ahead, share), b.mul(loop.index, stride))])
                c.prefetch(wanted)
            here = b.gep(panel, [b.mul(loop.index, I64(4 * PANEL))])
            vectors = [c.load(b.gep(here, [I64(n)]), INTS) for n in offsets]
            for r, totals in zip(rows, sums, strict=True):
                four = c.splat(b.gep(c.at(x, r), [b.mul(loop.index, I64(4))]), INTS)
                for vector, total in zip(vectors, totals, strict=True):
                    b.store(c.dot(four, vector, b.load(total)), total)
        results = []
        for r, totals in zip(rows, sums, strict=True):
            step = c.splat(c.at(steps, r), FLOATS)
            for n, total, scale, bias in zip(offsets, totals, per_output(0), per_output(1), strict=True):
                sum_, factor = b.sitofp(b.load(total), FLOATS), b.fmul(scale, step)
                value = c.call(f"fma.v{LANES}f32", FLOATS, sum_, factor, bias)  # one rounding, in every row
                results.append((value, c.at(out, r, column, offset=n)))
        with b.if_else(adds) as (adding, replacing):
            with adding:
                for value, address in [(b.fadd(value, c.load(at, FLOATS)), at) for value, at in results]:
                    c.store(value, address)
            with replacing:
                for value, address in results:
                    c.store(value, address)

    return _emitted(types.void, emit)


def _float_tile(c: _Code, out: Any, left: Any, right: Any, row: Any, ahead: Any) -> None:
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


def _exp(c: _Code, x: Any) -> Any:
    """2ⁿ·eʳ with |r| ≤ ln 2 / 2, to 3 parts in a million. The library's exp would not be vectorised."""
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


def _softmax(c: _Code, scores: Any) -> None:
    """Down each of FLOAT_COLUMNS columns, in place."""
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


def _larger(c: _Code, x: Any, y: Any) -> Any:
    return c.b.select(c.b.fcmp_ordered(">", x, y, flags=FAST), x, y, flags=FAST)


int8_tile, int8_half_tile = _int8_tile(INT8_ROWS), _int8_tile(INT8_ROWS // 2)
float_tile, softmax = _emitted(types.void, _float_tile), _emitted(types.void, _softmax)
exp, larger = _emitted(types.float32, _exp), _emitted(types.float32, _larger)
