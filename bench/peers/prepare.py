"""Export the peers' models. It runs in their environment."""

import json
import sys
import tempfile
from pathlib import Path

import numpy as np
import torch
import transformers
from ctranslate2.converters import TransformersConverter
from onnxruntime.quantization import QuantType, quantize_dynamic


class Logits(torch.nn.Module):
    def __init__(self, network: torch.nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        return self.network(input_features=features).logits


class Pointwise(torch.nn.Module):
    """A 1x1 convolution as a matrix product, for which ONNX Runtime has its fast int8 kernels."""

    def __init__(self, conv: torch.nn.Conv1d) -> None:
        super().__init__()
        assert conv.bias is not None
        self.weight, self.bias = torch.nn.Parameter(conv.weight[..., 0].T.contiguous()), conv.bias

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return (x.transpose(1, 2) @ self.weight + self.bias).transpose(1, 2)


def export_onnx(folder: Path, name: str, revision: str) -> None:
    processor = transformers.AutoProcessor.from_pretrained(name, revision=revision)
    np.save(folder / "mels.npy", np.asarray(processor.feature_extractor.mel_filters))
    (folder / "pieces.json").write_text(json.dumps(processor.tokenizer.convert_ids_to_tokens(range(1024))))
    options = {"revision": revision, "dtype": torch.float32, "attn_implementation": "eager"}
    network = transformers.ParakeetForCTC.from_pretrained(name, **options)
    for layer in network.encoder.layers:
        layer.conv.pointwise_conv1 = Pointwise(layer.conv.pointwise_conv1)
        layer.conv.pointwise_conv2 = Pointwise(layer.conv.pointwise_conv2)
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        whole, small = f"{scratch}/float.onnx", Path(scratch, "int8.onnx")
        axes = {"features": {1: "frames"}}
        example = (torch.randn(1, 400, 80),)
        torch.onnx.export(
            Logits(network).eval(), example, whole, input_names=["features"], dynamic_axes=axes, dynamo=False
        )
        quantize_dynamic(whole, small, ["MatMul"], per_channel=True, weight_type=QuantType.QInt8)
        small.replace(folder / "int8.onnx")


def convert_whisper(name: str, folder: Path) -> None:
    if not (folder / "tokenizer.json").exists():
        converter = TransformersConverter(name, copy_files=["preprocessor_config.json", "tokenizer.json"])
        converter.convert(str(folder), quantization="int8", force=True)


def main(folder: Path, name: str, revision: str) -> None:
    convert_whisper("openai/whisper-base", folder / "whisper")
    if not (folder / "int8.onnx").exists():
        export_onnx(folder, name, revision)


if __name__ == "__main__":
    main(Path(sys.argv[1]), *sys.argv[2:])
