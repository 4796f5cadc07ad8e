"""What a Conformer layer is made of, each as one parallel pass that writes into arrays it is given.

Rows of floats may be longer than their data, so that they do not all fall into the same cache set.
"""

from typing import TYPE_CHECKING

import numba
import numpy as np

from streamdef.common.jit import jit
from streamdef.models.fused.dots import PANEL
from streamdef.models.fused.isa import ISA
from streamdef.models.fused.tiles import (
    FLOAT_COLUMNS,
    FLOAT_ROWS,
    INT8_COLUMNS,
    INT8_ROWS,
    exp,
    expand_quads,
    float_tile,
    int8_half_tile,
    int8_tile,
    larger,
    softmax,
)

if TYPE_CHECKING:
    prange = range
else:
    prange = numba.prange

Array = np.ndarray
ACTIVATION_MAX, ZERO_POINT = 127, ISA.zero_point
GROUP_QUADS = 8
"""The quads of inputs whose 4-bit weights share a factor."""
ONE = np.float32(1)
NORM_EPSILON = np.float32(1e-5)

serial = jit(fastmath=True, error_model="numpy")
parallel = jit(fastmath=True, error_model="numpy", nogil=True, parallel=True)
_exact = jit(error_model="numpy", nogil=True, parallel=True)
"""Like `parallel`, but without fastmath.

With it, each row of a tile rounds in its own way, and a stream's place in a batch would count.
"""


@_exact
def product(
    x: Array,
    steps: Array,
    panels: Array,
    factors: Array | None,
    crowding: Array,
    affine: Array,
    out: Array,
    adds: bool,
) -> None:
    """Multiply the quantised `x` by packed weights, into `out`, or onto it if `adds`.

    `affine` [3, outputs] holds the scales, the biases, and what cancels a zero point of 128 in `x`.
    """
    rows, quads, size = len(x), x.shape[1] // 4, panels[0].size
    passes = -(-rows // INT8_ROWS) * (PANEL // INT8_COLUMNS)
    stride, address = -(-size // (quads * passes)), np.int64(panels.ctypes.data)
    for n in prange(len(panels)):
        # The passes over one panel share the fetching of the next, so memory and arithmetic overlap.
        first, ahead = np.int64(n) * PANEL, address + (np.int64(n) + 1) * size
        panel, crowded = _panel(panels, factors, n), crowding[n]
        for column in range(first, first + PANEL, INT8_COLUMNS):
            for row in range(0, rows, INT8_ROWS):
                if rows - row > INT8_ROWS // 2:
                    int8_tile((out, x, steps, panel, crowded, affine, row, column, adds, ahead, stride))
                else:
                    int8_half_tile((out, x, steps, panel, crowded, affine, row, column, adds, ahead, stride))
                ahead += stride * quads


@serial
def _panel(panels: Array, factors: Array | None, n: int) -> Array:
    if factors is None:
        return panels[n]
    return expand(panels[n], factors[n])


@serial
def expand(nibbles: Array, factors: Array) -> Array:
    """A panel of 4-bit weights [quads / 2, PANEL, 4] -> int8 [quads, PANEL, 4], in the CPU's cache."""
    panel = np.empty((2 * len(nibbles), PANEL, 4), np.int8)
    for pair in range(len(nibbles)):
        expand_quads((panel, nibbles, factors, pair, 2 * pair // GROUP_QUADS))
    return panel


@parallel
def normalise(x: Array, gain: Array, bias: Array, out: Array, quantised: Array, steps: Array) -> None:
    for row in prange(len(x)):
        _normalise(x[row], gain, bias, out[row])
        steps[row] = _quantise(out[row], quantised[row])


@parallel
def quantise(x: Array, quantised: Array, steps: Array, after_silu: bool) -> None:
    for row in prange(len(x)):
        if after_silu:
            _silu(x[row], quantised.shape[1])
        steps[row] = _quantise(x[row], quantised[row])


@parallel
def convolve(x: Array, past: Array, settling: int, taps: Array, bias: Array, out: Array) -> None:
    """Apply the GLU, then the depthwise convolution. `past` is what that saw of the last settled frames."""
    (rows, width), reach = out.shape, len(past)
    padded = np.empty((rows + 2 * reach, width), np.float32)
    for row in prange(rows + reach):
        if row < rows:
            _gate(x[row], x[row, width:], padded[np.int64(row) + reach])
        else:
            _pad(padded, past, np.int64(row) - rows)
    for row in prange(rows + reach):
        if row < rows:
            _convolve(padded[row:], taps, bias, out[row])
        else:
            _copy(padded[np.int64(row) - rows + settling], past[np.int64(row) - rows])


@parallel
def attend(
    projected: Array,
    ring: Array,
    settled: int,
    settling: int,
    table: Array,
    steps: Array,
    bias: Array,
    out: Array,
) -> None:
    """Self-attention with relative positions, over the cached frames and the new rows.

    `ring` [2, heads, limit, size] has the keys and values of the last `settled` frames, t at t % limit. Those
    of the first `settling` rows join them. `table` has the positions in int8, with their `steps`.
    """
    blocks = -(-len(out) // FLOAT_COLUMNS)
    for job in prange(len(table) * blocks):
        head, block = divmod(int(np.int64(job)), blocks)
        _attend(projected, ring, settled, table, steps, bias, out, head, block * FLOAT_COLUMNS)
    for job in prange(len(table)):
        _remember(projected, ring, settled, settling, int(np.int64(job)))


@serial
def _remember(projected: Array, ring: Array, settled: int, settling: int, head: int) -> None:
    _, heads, limit, size = ring.shape
    for row in range(max(0, settling - limit), settling):
        for part in range(2):
            at = ((1 + part) * heads + head) * size
            _copy(projected[row, at:], ring[part, head, (settled + row) % limit])


@serial
def _attend(
    projected: Array,
    ring: Array,
    settled: int,
    table: Array,
    steps: Array,
    bias: Array,
    out: Array,
    head: int,
    first: int,
) -> None:
    """One head's attention, for a block of queries.

    They lie along the vectors, so every array here is transposed.
    """
    (rows, width), limit, size = out.shape, ring.shape[2], ring.shape[3]
    count, held, at = min(FLOAT_COLUMNS, rows - first), min(settled, limit), head * size
    queries, biased, mixed = np.zeros((3, size, FLOAT_COLUMNS), np.float32)
    for i in range(count):
        for d in range(size):
            queries[d, i] = projected[first + i, at + d]
            biased[d, i] = (queries[d, i] + bias[head, 0, d]) * steps[head, 0, d]
    nearest = table.shape[1] // 2 - held - first - count + 1
    keys, values = ring[0, head, :held], ring[1, head, :held]
    rounded = table[head][nearest : nearest + held + rows + count - 1]
    positions = np.empty(rounded.shape, np.float32)
    new_keys = projected[:, width + at : width + at + size]
    new_values = projected[:, 2 * width + at : 2 * width + at + size]

    scores = np.zeros((held + rows, FLOAT_COLUMNS), np.float32)
    by_distance = np.zeros((len(positions), FLOAT_COLUMNS), np.float32)
    add_product(scores, keys, queries, values)
    add_product(scores[held:], new_keys, queries, rounded)
    _copy(rounded.reshape(-1), positions.reshape(-1))
    add_product(by_distance, positions, biased, values)
    for key in range(held + rows):
        in_time = key if key >= held else held - 1 - (settled - 1 - key) % limit
        for i in range(count):
            scores[key, i] += by_distance[np.uint64(in_time + count - 1 - i), i]
    softmax((scores,))
    add_product(mixed, values.T, scores, ring[0, (head + 1) % len(table)])
    add_product(mixed, new_values.T, scores[held:], values)
    for i in range(count):
        row = out[first + i, at:]
        for d in range(size):
            row[d] = mixed[d, i]


@serial
def add_product(out: Array, left: Array, right: Array, needed_next: Array) -> None:
    for row in range(0, len(left), FLOAT_ROWS):
        float_tile((out, left, right, row, needed_next))


@serial
def _normalise(x: Array, gain: Array, bias: Array, out: Array) -> None:
    mean = variance = np.float32(0)
    share = np.float32(1 / len(x))
    for n in range(len(x)):
        mean += x[n] * share
    for n in range(len(x)):
        variance += (x[n] - mean) * (x[n] - mean)
    scale = ONE / np.sqrt(variance * share + NORM_EPSILON)
    for n in range(len(x)):
        out[n] = (x[n] - mean) * scale * gain[n] + bias[n]


@serial
def _quantise(x: Array, out: Array) -> np.float32:
    peak = np.float32(1e-30)
    for n in range(len(out)):
        peak = larger((peak, abs(x[n])))
    scale, shift = np.float32(ACTIVATION_MAX) / peak, np.float32(128.5)
    for n in range(len(out)):
        out[n] = np.int32(x[n] * scale + shift) + (ZERO_POINT - 128)
    return ONE / scale


@serial
def _silu(x: Array, count: int) -> None:
    for n in range(count):
        x[n] /= ONE + exp((-x[n],))


@serial
def _gate(values: Array, gates: Array, out: Array) -> None:
    for n in range(len(out)):
        out[n] = values[n] / (ONE + exp((-gates[n],)))


@serial
def _convolve(padded: Array, taps: Array, bias: Array, out: Array) -> None:
    for n in range(len(out)):
        out[n] = bias[n]
    for tap in range(len(taps)):
        for n in range(len(out)):
            out[n] += padded[tap, n] * taps[tap, n]


@serial
def _pad(padded: Array, past: Array, row: int) -> None:
    _copy(past[row], padded[row])
    padded[len(padded) - 1 - row] = 0


@serial
def _copy(source: Array, out: Array) -> None:
    for n in range(len(out)):
        out[n] = source[n]
