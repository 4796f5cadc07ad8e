"""Environments that hold numba and PyTorch to a lesser x86 CPU than this one."""

import platform

from numba.core.codegen import get_host_cpu_features

_AVX2 = "+avx2,+fma"
_AVX512 = f"{_AVX2},+avx512f,+avx512bw,+avx512dq,+avx512vl"


def _held(cpu: str, features: str, aten: str, onednn: str, fbgemm: str) -> dict[str, str]:
    return {
        "NUMBA_CPU_NAME": cpu,
        "NUMBA_CPU_FEATURES": features,
        "ATEN_CPU_CAPABILITY": aten,
        "ONEDNN_MAX_CPU_ISA": onednn,
        "FBGEMM_ENABLE_INSTRUCTIONS": fbgemm,
    }


HELD = {
    "AVX-512": _held("skylake-avx512", _AVX512, "avx512", "AVX512_CORE", "AVX512"),
    "AVX-VNNI": _held("haswell", f"{_AVX2},+avxvnni", "avx2", "AVX2_VNNI", "AVX2"),
    "AVX2": _held("haswell", _AVX2, "avx2", "AVX2", "AVX2"),
    "portable": _held("nehalem", "+sse4.2", "default", "SSE41", "AVX2"),
}
"""By the name that `fused.isa` gives each."""


def can_run(name: str) -> bool:
    needed = set(HELD[name]["NUMBA_CPU_FEATURES"].split(","))
    return platform.machine().lower() in ("x86_64", "amd64") and needed <= set(
        get_host_cpu_features().split(",")
    )
