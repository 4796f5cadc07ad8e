"""Lay a Parakeet checkpoint out for `Encoder`, with every constant folded into the weights."""

from collections.abc import Iterator

import torch
from torch import Tensor

from streamdef.models.cores import one_thread
from streamdef.models.spec import Checkpoint, ModelSpec

MAX_FRAMES = 416
"""The longest span of one pass (33 s): positions are projected once, for distances up to this."""

BATCH_NORM_EPSILON = 1e-5


def is_product(name: str) -> bool:
    """Whether `name` is the weight of one of the large linear layers, which hold 95% of the model."""
    return name.endswith((".up.weight", ".down.weight"))


def fold(get: Checkpoint, spec: ModelSpec) -> Iterator[tuple[str, Tensor]]:
    """Yield our tensors one by one, so that the checkpoint is never in memory whole."""
    for part in ("weight", "bias"):
        for n in (0, 2, 3, 5, 6):
            yield f"sub{n}.{part}", get(f"encoder.subsampling.layers.{n}.{part}")
        embed = get(f"encoder.subsampling.linear.{part}")
        yield f"embed.{part}", embed * len(embed) ** 0.5 if spec.scales_input else embed
    yield from spec.head.fold(get)
    for n in range(spec.dimensions.layers):
        for name, tensor in _fold_layer(get, f"encoder.layers.{n}.", spec.has_biases):
            yield f"{n}.{name}", tensor.contiguous()


def _fold_layer(get_any: Checkpoint, prefix: str, has_biases: bool) -> Iterator[tuple[str, Tensor]]:
    def get(name: str) -> Tensor:
        if not has_biases and name.endswith(".bias") and "norm" not in name:
            return torch.zeros(len(get(name.replace(".bias", ".weight"))))
        return get_any(prefix + name)

    u, v = get("self_attn.bias_u"), get("self_attn.bias_v")  # [heads, head width], Dai et al. 2019
    softmax_scale = u.shape[1] ** -0.5
    norms = {
        "ff1": "feed_forward1",
        "attention": "self_att",
        "conv": "conv",
        "ff2": "feed_forward2",
        "out": "out",
    }
    for part in ("weight", "bias"):
        for ours, theirs in norms.items():
            yield f"{ours}.norm.{part}", get(f"norm_{theirs}.{part}")
        for n in (1, 2):
            yield f"ff{n}.up.{part}", get(f"feed_forward{n}.linear1.{part}")
            yield f"ff{n}.down.{part}", 0.5 * get(f"feed_forward{n}.linear2.{part}")
        query, key, value = (get(f"self_attn.{letter}_proj.{part}") for letter in "qkv")
        query = query + u.flatten() if part == "bias" else query
        yield f"attention.up.{part}", torch.cat([query * softmax_scale, key, value])
        yield f"attention.down.{part}", get(f"self_attn.o_proj.{part}")
        yield f"conv.up.{part}", get(f"conv.pointwise_conv1.{part}").squeeze(-1)
        yield f"conv.down.{part}", get(f"conv.pointwise_conv2.{part}").squeeze(-1)
    yield "position_bias", ((v - u) * softmax_scale)[:, None]
    with one_thread():
        positions = _sinusoids(u.numel()) @ get("self_attn.relative_k_proj.weight").T
    yield "positions", positions.unflatten(1, u.shape).transpose(0, 1)  # [heads, distances, head width]
    gain = get("conv.norm.weight") / (get("conv.norm.running_var") + BATCH_NORM_EPSILON).sqrt()
    yield "depthwise.weight", get("conv.depthwise_conv.weight")[:, 0].T * gain
    centred = get("conv.depthwise_conv.bias") - get("conv.norm.running_mean")
    yield "depthwise.bias", centred * gain + get("conv.norm.bias")


def _sinusoids(width: int) -> Tensor:
    distances = torch.arange(MAX_FRAMES - 1, -MAX_FRAMES, -1)
    angles = distances[:, None] * 10_000.0 ** -(torch.arange(0, width, 2) / width)
    return torch.stack([angles.sin(), angles.cos()], 2).flatten(1)
