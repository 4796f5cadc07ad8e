"""Write functions as LLVM vectors, because no compiler keeps a tile in registers by itself.

Nothing that is written so checks bounds: `operators` does the indexing, and `encoder` sizes the arrays.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic

from streamdef.models.fused.isa import ISA

LANES = ISA.lanes
I8, I16, I32, I64, F32 = ir.IntType(8), ir.IntType(16), ir.IntType(32), ir.IntType(64), ir.FloatType()
INTS, FLOATS = ir.VectorType(I32, LANES), ir.VectorType(F32, LANES)
BYTES, SHORTS = ir.VectorType(I8, 4 * LANES), ir.VectorType(I16, 2 * LANES)
FAST = ("fast",)


class Code:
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

    def load(self, address: Any, kind: Any, offset: int = 0) -> Any:
        return self.b.load(self.b.bitcast(self.b.gep(address, [I64(offset)]), kind.as_pointer()), align=1)

    def store(self, value: Any, address: Any) -> None:
        self.b.store(value, self.b.bitcast(address, value.type.as_pointer()), align=1)

    def splat(self, address: Any, kind: Any, offset: int = 0) -> Any:
        first = self.b.insert_element(kind(None), self.load(address, kind.element, offset), I32(0))
        return self.b.shuffle_vector(first, first, INTS(None))

    def pick(self, vector: Any, lanes: list[int]) -> Any:
        return self.b.shuffle_vector(vector, vector, ir.VectorType(I32, len(lanes))(lanes))

    def call(self, name: str, result: Any, *values: Any) -> Any:
        kind = ir.FunctionType(result, [value.type for value in values])
        return self.b.call(cgutils.get_or_insert_function(self.b.module, kind, f"llvm.{name}"), values)

    def prefetch(self, address: Any) -> None:
        """Prefetch into the second-level cache. Any address will do: it cannot fault."""
        self.call("prefetch.p0", ir.VoidType(), address, I32(0), I32(2), I32(1))

    def rows(self, array: Any, first: Any, count: int) -> list[Any]:
        """The indices of `count` rows, from `first` on.

        Past the array's end, its last row stands in, and so is computed and stored more than once.
        """
        last = self.b.sub(self.b.extract_value(array.shape, 0), I64(1))
        return [self.call("smin.i64", I64, self.b.add(first, I64(n)), last) for n in range(count)]

    def fma(self, a: Any, b: Any, total: Any) -> Any:
        return self.b.fadd(self.b.fmul(a, b, flags=FAST), total, flags=FAST)


def emitted(result: Any, emit: Callable[..., Any]) -> Any:
    """Wrap `emit` as a numba intrinsic for compiled code to call, with its arguments as one tuple."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        inner = result(*signature.args[0])
        code = Code(context, builder, inner, cgutils.unpack_tuple(builder, values[0]))
        return emit(code, *code.arguments) or context.get_dummy_value()

    return intrinsic(lambda _, arguments: (result(arguments), generate))
