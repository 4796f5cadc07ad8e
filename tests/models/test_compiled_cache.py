"""numba's cache, from a first run on. Each run is a process, since a process keeps what it has loaded."""

import os
import subprocess
import sys

from bench.instruction_sets import HELD, can_run

NORMALISE = """
import hashlib, numpy as np
from streamdef.models.fused.operators import normalise
x = np.random.default_rng(0).standard_normal((66, 1024), np.float32)
out = np.empty_like(x[2:])
normalise(x[2:], x[0], x[1], out, np.empty((64, 1024), np.uint8), np.empty(64, np.float32))
print(hashlib.sha256(out).hexdigest())
"""
MULTIPLES = """
from streamdef.common.jit import jit
functions = [
    jit()(lambda x: 2 * x),
    jit()(lambda x: 3 * x),
    jit()(lambda x: 4 * x),
    jit()(lambda x: 5 * x),
]
print([function(1) for function in functions], sum(len(function.stats.cache_hits) for function in functions))
"""


def run(code, folder, env):
    if not (script := folder / "script.py").exists():
        script.write_text(code)
    env = os.environ | env | {"NUMBA_CACHE_DIR": str(folder), "PYTHONPATH": os.pathsep.join(sys.path)}
    result = subprocess.run([sys.executable, script], env=env, capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout.strip()


def test_the_run_that_compiles_computes_what_later_runs_do(tmp_path):
    env = HELD["AVX2"] if can_run("AVX2") else {}  # where the optimiser is known to reorder this operator
    assert run(NORMALISE, tmp_path, env) == run(NORMALISE, tmp_path, env)


def test_empty_and_cut_files_are_rebuilt(tmp_path):
    assert run(MULTIPLES, tmp_path, {}) == "[2, 3, 4, 5] 0"
    indices, codes = sorted(tmp_path.rglob("*.nbi")), sorted(tmp_path.rglob("*.nbc"))
    for path, share in zip([*indices[:2], *codes[2:]], [0, 0.5, 0, 0.5], strict=True):
        os.truncate(path, int(share * path.stat().st_size))
    assert run(MULTIPLES, tmp_path, {}) == "[2, 3, 4, 5] 0"
    assert run(MULTIPLES, tmp_path, {}) == "[2, 3, 4, 5] 4"
