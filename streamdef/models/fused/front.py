"""The subsampling and the embedding, compiled: on a step's few frames, torch's overhead counts."""

from collections.abc import Mapping

import numpy as np

from streamdef.models.fused.operators import Array, add_product, parallel, prange, serial
from streamdef.models.fused.tiles import FLOAT_COLUMNS

OUTPUTS_AT_ONCE = 512


class Front:
    def __init__(self, arrays: Mapping[str, Array]) -> None:
        def taps(name: str) -> tuple[Array, Array]:
            return np.ascontiguousarray(arrays[f"{name}.weight"].reshape(-1, 9).T), arrays[f"{name}.bias"]

        def matrix(name: str) -> tuple[Array, Array]:
            bias = arrays[f"{name}.bias"]
            return arrays[f"{name}.weight"].reshape(len(bias), -1), bias

        self._first, self._embed = taps("sub0"), matrix("embed")
        self._stages = [(taps("sub2"), matrix("sub3")), (taps("sub5"), matrix("sub6"))]

    def __call__(self, mels: Array, skipped: int) -> Array:
        """[8 · frames, mels] -> [frames - skipped, width], as `Encoder.embed` gives."""
        x = _halved(np.ascontiguousarray(mels)[:, :, None], *self._first, True)
        for depthwise, pointwise in self._stages:
            x = _halved(x, *depthwise, False)
            x = _dense(x.reshape(-1, x.shape[2]), *pointwise, True).reshape(x.shape)
        return _dense(
            x[skipped:].transpose(0, 2, 1).reshape(len(x) - skipped, -1).copy(), *self._embed, False
        )


@parallel
def _halved(x: Array, taps: Array, bias: Array, relu: bool) -> Array:
    """A 3x3 convolution of stride 2 on [time, bands, channels]: of each channel, or all of a lone one."""
    out = np.empty(((x.shape[0] + 1) // 2, (x.shape[1] + 1) // 2, len(bias)), np.float32)
    for t in prange(len(out)):
        _halved_row(x, taps, bias, relu, int(np.int64(t)), out[t])
    return out


@serial
def _halved_row(x: Array, taps: Array, bias: Array, relu: bool, t: int, out: Array) -> None:
    channels = len(bias)
    for band in range(len(out)):
        for n in range(channels):
            out[band, n] = bias[n]
        for tap in range(9):
            i, j = 2 * t + tap // 3 - 1, 2 * band + tap % 3 - 1
            if not (0 <= i < x.shape[0] and 0 <= j < x.shape[1]):
                continue
            if x.shape[2] == 1:
                value = x[i, j, 0]
                for n in range(channels):
                    out[band, n] += value * taps[tap, n]
            else:
                for n in range(channels):
                    out[band, n] += x[i, j, n] * taps[tap, n]
        for n in range(channels if relu else 0):
            out[band, n] = _relu(out[band, n])


@parallel
def _dense(x: Array, weight: Array, bias: Array, relu: bool) -> Array:
    out = np.empty((len(x), len(bias)), np.float32)
    shares = -(-len(bias) // OUTPUTS_AT_ONCE)
    for job in prange(-(-len(x) // FLOAT_COLUMNS) * shares):
        block, share = divmod(int(np.int64(job)), shares)
        _dense_block(x, weight, bias, relu, block * FLOAT_COLUMNS, share * OUTPUTS_AT_ONCE, out)
    return out


@serial
def _dense_block(x: Array, weight: Array, bias: Array, relu: bool, row: int, output: int, out: Array) -> None:
    """Compute one block of a dense layer. Rows lie along the vectors, so the weights need no packing."""
    rows, own = x[row : row + FLOAT_COLUMNS], weight[output : output + OUTPUTS_AT_ONCE]
    columns = np.zeros((x.shape[1], FLOAT_COLUMNS), np.float32)
    for n in range(x.shape[1]):
        for i in range(len(rows)):
            columns[n, i] = rows[i, n]
    sums = np.zeros((len(own), FLOAT_COLUMNS), np.float32)
    add_product(sums, own, columns, own[min(16, len(own) - 1) :])
    for i in range(len(rows)):
        line, own_bias = out[row + i, output:], bias[output:]
        for n in range(len(own)):
            value = sums[n, i] + own_bias[n]
            line[n] = _relu(value) if relu else value


@serial
def _relu(x: np.float32) -> np.float32:
    """A ReLU that, unlike a comparison, keeps a NaN, which the encoder must refuse."""
    return (x + abs(x)) * np.float32(0.5)
