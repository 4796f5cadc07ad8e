"""What a Conformer layer is made of, each as one parallel pass that writes into arrays it is given.

Rows of floats may be longer than their data, so that they do not all fall into the same cache set.
"""

from typing import TYPE_CHECKING

import numba
import numpy as np

from streamdef.common.jit import jit
from streamdef.models.fused.simd import (
    FLOAT_COLUMNS,
    FLOAT_ROWS,
    INT8_COLUMNS,
    INT8_ROWS,
    PANEL,
    exp,
    float_tile,
    int8_half_tile,
    int8_tile,
    larger,
    softmax,
)
from streamdef.models.int8 import ACTIVATION_MAX, ZERO_POINT

if TYPE_CHECKING:
    prange = range
else:
    prange = numba.prange

Array = np.ndarray
ONE = np.float32(1)
NORM_EPSILON = np.float32(1e-5)

_serial = jit(fastmath=True, error_model="numpy")
_parallel = jit(fastmath=True, error_model="numpy", nogil=True, parallel=True)
_exact = jit(error_model="numpy", nogil=True, parallel=True)
"""With fastmath, each row of a tile rounds in its own way, and a stream's place in a batch would count."""


@_exact
def product(x: Array, steps: Array, weights: Array, affine: Array, out: Array, adds: bool) -> None:
    """`affine` [3, outputs] holds the scales, the biases, and what cancels the zero point of `x`."""
    rows, size = len(x), weights[0].size
    passes = -(-rows // INT8_ROWS) * (PANEL // INT8_COLUMNS)
    stride = -(-4 * PANEL // passes)
    for panel in prange(len(weights)):
        # The passes over one panel share the fetching of the next, so memory and arithmetic overlap.
        first = np.int64(panel) * PANEL
        ahead = (np.int64(panel) + 1) * size
        for column in range(first, first + PANEL, INT8_COLUMNS):
            for row in range(0, rows, INT8_ROWS):
                if rows - row > INT8_ROWS // 2:
                    int8_tile((out, x, steps, weights, affine, row, column, adds, ahead, stride))
                else:
                    int8_half_tile((out, x, steps, weights, affine, row, column, adds, ahead, stride))
                ahead += stride * weights.shape[1]


@_parallel
def normalise(x: Array, gain: Array, bias: Array, out: Array, quantised: Array, steps: Array) -> None:
    for row in prange(len(x)):
        _normalise(x[row], gain, bias, out[row])
        steps[row] = _quantise(out[row], quantised[row])


@_parallel
def quantise(x: Array, quantised: Array, steps: Array, after_silu: bool) -> None:
    for row in prange(len(x)):
        if after_silu:
            _silu(x[row], quantised.shape[1])
        steps[row] = _quantise(x[row], quantised[row])


@_parallel
def gate(x: Array, out: Array) -> None:
    for row in prange(len(x)):
        _gate(x[row], x[row, out.shape[1] :], out[row])


@_parallel
def depthwise(padded: Array, taps: Array, bias: Array, out: Array) -> None:
    for row in prange(len(out)):
        _convolve(padded[row:], taps, bias, out[row])


@_parallel
def attend(projected: Array, ring: Array, settled: int, table: Array, bias: Array, out: Array) -> None:
    """`ring` [2, heads, limit, size] has the keys and values of the last `settled` frames, t at t % limit."""
    blocks = -(-len(out) // FLOAT_COLUMNS)
    for job in prange(len(table) * blocks):
        head, block = divmod(int(np.int64(job)), blocks)
        _attend(projected, ring, settled, table, bias, out, head, block * FLOAT_COLUMNS)


@_serial
def _attend(
    projected: Array, ring: Array, settled: int, table: Array, bias: Array, out: Array, head: int, first: int
) -> None:
    """One head, for a block of queries. They lie along the vectors, so every array here is transposed."""
    (rows, width), limit, size = out.shape, ring.shape[2], ring.shape[3]
    count, held, at = min(FLOAT_COLUMNS, rows - first), min(settled, limit), head * size
    queries, biased, mixed = np.zeros((3, size, FLOAT_COLUMNS), np.float32)
    for i in range(count):
        for d in range(size):
            queries[d, i] = projected[first + i, at + d]
            biased[d, i] = queries[d, i] + bias[head, 0, d]
    nearest = table.shape[1] // 2 - held - first - count + 1
    keys, values = ring[0, head, :held], ring[1, head, :held]
    positions = table[head, nearest : nearest + held + rows + count - 1]
    new_keys = projected[:, width + at : width + at + size]
    new_values = projected[:, 2 * width + at : 2 * width + at + size]

    scores = np.zeros((held + rows, FLOAT_COLUMNS), np.float32)
    by_distance = np.zeros((len(positions), FLOAT_COLUMNS), np.float32)
    _add_product(scores, keys, queries, positions)
    _add_product(scores[held:], new_keys, queries, positions[held:])
    _add_product(by_distance, positions, biased, values)
    for key in range(held + rows):
        in_time = key if key >= held else held - 1 - (settled - 1 - key) % limit
        for i in range(count):
            scores[key, i] += by_distance[np.uint64(in_time + count - 1 - i), i]
    softmax((scores,))
    _add_product(mixed, values.T, scores, ring[0, (head + 1) % len(table)])
    _add_product(mixed, new_values.T, scores[held:], values)
    for i in range(count):
        row = out[first + i, at:]
        for d in range(size):
            row[d] = mixed[d, i]


@_serial
def _add_product(out: Array, left: Array, right: Array, needed_next: Array) -> None:
    for row in range(0, len(left), FLOAT_ROWS):
        float_tile((out, left, right, row, needed_next))


@_serial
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


@_serial
def _quantise(x: Array, out: Array) -> np.float32:
    peak = np.float32(1e-30)
    for n in range(len(out)):
        peak = larger((peak, abs(x[n])))
    scale, shift = np.float32(ACTIVATION_MAX) / peak, np.float32(ZERO_POINT + 0.5)
    for n in range(len(out)):
        out[n] = np.int32(x[n] * scale + shift)
    return ONE / scale


@_serial
def _silu(x: Array, count: int) -> None:
    for n in range(count):
        x[n] /= ONE + exp((-x[n],))


@_serial
def _gate(values: Array, gates: Array, out: Array) -> None:
    for n in range(len(out)):
        out[n] = values[n] / (ONE + exp((-gates[n],)))


@_serial
def _convolve(padded: Array, taps: Array, bias: Array, out: Array) -> None:
    for n in range(len(out)):
        out[n] = bias[n]
    for tap in range(len(taps)):
        for n in range(len(out)):
            out[n] += padded[tap, n] * taps[tap, n]
