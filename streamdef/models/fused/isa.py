"""Which instructions numba's code may use here, and the shapes of the tiles that suit them."""

from dataclasses import dataclass

import numba
from llvmlite import binding
from numba.core.codegen import get_host_cpu_features


@dataclass(frozen=True)
class InstructionSet:
    name: str
    dot: str
    """How it multiplies bytes: a key of `dots.DOTS`."""
    lanes: int
    """The 32-bit numbers in a vector."""
    int8_rows: int
    int8_vectors: int
    float_rows: int

    @property
    def zero_point(self) -> int:
        """What stands for 0 among activations. x86 multiplies unsigned bytes by signed ones."""
        return 128 if self.dot in ("vnni", "pairs") else 0


AVX512_VNNI = InstructionSet("AVX-512 VNNI", "vnni", 16, int8_rows=6, int8_vectors=4, float_rows=8)
AVX512 = InstructionSet("AVX-512", "pairs", 16, int8_rows=4, int8_vectors=4, float_rows=8)
AVX_VNNI = InstructionSet("AVX-VNNI", "vnni", 8, int8_rows=6, int8_vectors=2, float_rows=4)
AVX2 = InstructionSet("AVX2", "pairs", 8, int8_rows=4, int8_vectors=2, float_rows=4)
NEON_DOT = InstructionSet("NEON dot product", "sdot", 4, int8_rows=4, int8_vectors=4, float_rows=8)
NEON = InstructionSet("NEON", "smlal", 4, int8_rows=4, int8_vectors=2, float_rows=8)
PORTABLE = InstructionSet("portable", "portable", 4, int8_rows=2, int8_vectors=2, float_rows=4)

_SUM_OF_PRODUCTS = """
define i32 @probe(<16 x i8> %a, <16 x i8> %b) {
  %x = sext <16 x i8> %a to <16 x i32>
  %y = sext <16 x i8> %b to <16 x i32>
  %products = mul <16 x i32> %x, %y
  %sum = call i32 @llvm.vector.reduce.add.v16i32(<16 x i32> %products)
  ret i32 %sum
}
declare i32 @llvm.vector.reduce.add.v16i32(<16 x i32>)
"""


def _has_sdot(triple: str, cpu: str, features: str) -> bool:
    """Whether this Arm CPU has `sdot`, judged by the code that LLVM emits.

    LLVM may know a feature from the CPU's name alone, and not list it.
    """
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    machine = binding.Target.from_triple(triple).create_target_machine(cpu, features)
    return "sdot" in machine.emit_assembly(binding.parse_assembly(_SUM_OF_PRODUCTS))


def _best(triple: str, cpu: str, features: str) -> InstructionSet:
    if triple.startswith(("aarch64", "arm64")):
        return NEON_DOT if _has_sdot(triple, cpu, features) else NEON
    listed = set(features.split(","))
    if not {"+avx2", "+fma"} <= listed:
        return PORTABLE
    if "+avx512vnni" in listed:
        return AVX512_VNNI
    if "+avxvnni" in listed:
        return AVX_VNNI
    return AVX512 if "+avx512bw" in listed else AVX2


_config = vars(numba.config)
FEATURES: str = get_host_cpu_features() if _config["CPU_FEATURES"] is None else _config["CPU_FEATURES"]
ISA = _best(binding.get_process_triple(), _config["CPU_NAME"] or binding.get_host_cpu_name(), FEATURES)
