"""Quantizes and saves a model with compressed-tensors, which must be on the path.

`python -m tests.schemes.compress SOURCE PRESET FOLDER LOGITS` saves the model in FOLDER, has the
library load and decompress that, and saves its logits for TOKENS.
"""

import sys

import torch
from safetensors.torch import save_file

TOKENS = torch.tensor([[504, 3575, 282, 4649, 314, 7042, 28, 284, 260, 3575, 282, 7158, 314]])


def block_ranges(weight, args):
    """The least and greatest weight under each scale."""
    rows, columns = weight.shape
    height, width = {
        "tensor": (rows, columns),
        "channel": (1, columns),
        "block": args.block_structure,
    }.get(args.strategy, (1, args.group_size))
    padded = torch.nn.functional.pad(weight, (0, -columns % width, 0, -rows % height))
    blocks = padded.unflatten(1, (-1, width)).unflatten(0, (-1, height))
    return blocks.amin((1, 3)), blocks.amax((1, 3))


@torch.no_grad()
def calibrate(layer):
    """Sets a layer's scales from its extremes, as llm-compressor's simplest observer does."""
    from compressed_tensors.quantization.utils import calculate_qparams, generate_gparam

    args = layer.quantization_scheme.weights
    found = {}
    if hasattr(layer, "weight_global_scale"):
        found["weight_global_scale"] = generate_gparam(*layer.weight.aminmax())
    found["weight_scale"], found["weight_zero_point"] = calculate_qparams(
        *block_ranges(layer.weight, args), args, found.get("weight_global_scale")
    )
    for name, parameter in layer.named_parameters():
        if name in found:
            parameter.copy_(found[name].reshape(parameter.shape))
        elif name.endswith("scale"):
            parameter.fill_(1)


def compress(model, **config):
    """Quantizes it in place, and returns the compressor."""
    from compressed_tensors import ModelCompressor, QuantizationConfig
    from compressed_tensors.quantization import apply_quantization_config

    apply_quantization_config(model, QuantizationConfig(**config))
    for layer in model.modules():
        if hasattr(layer, "weight_scale"):
            calibrate(layer)
    compressor = ModelCompressor.from_pretrained_model(model)
    compressor.compress_model(model)
    return compressor


def main(source, preset, folder, logits):
    from compressed_tensors.quantization import disable_quantization
    from transformers import AutoModelForCausalLM

    torch.set_num_threads(1)
    model = AutoModelForCausalLM.from_pretrained(source, dtype=torch.bfloat16)
    group = preset_group(preset)
    compressor = compress(model, config_groups={"group_0": group}, ignore=["lm_head"])
    model.save_pretrained(folder)
    compressor.update_config(folder)

    model = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.bfloat16)
    compressor.decompress_model(model)
    model.apply(disable_quantization)  # of activations
    with torch.no_grad():
        save_file({"logits": model(TOKENS).logits}, logits)


def preset_group(preset):
    """With groups of 64, since 128 does not divide SmolLM2's width of 576."""
    from compressed_tensors.quantization import preset_name_to_scheme

    scheme = preset_name_to_scheme(preset, ["Linear"])
    if scheme.weights.group_size:
        scheme.weights.group_size = 64
    return scheme


if __name__ == "__main__":
    main(*sys.argv[1:])
