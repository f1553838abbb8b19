"""Writes a random model in the layout of each quantized release.

A writer takes a path without an extension and the shapes under moshi's own names, in which each
step's attention is a tensor by itself. It returns the weights under those names, as decoded
without qfs.
"""

import re

import bitsandbytes.functional
import gguf
import numpy as np
import torch
from safetensors.torch import save_file

from tests.support import oracle_mlx, oracle_personaplex, synthetic
from tests.support.oracle_gguf import Blocks
from tests.support.tensors import random_bytes, to_bf16

Type = gguf.GGMLQuantizationType
FUSED = {"in_projs": "in_proj_weight", "out_projs": "out_proj.weight"}
SPREAD = 1 / 16


def norm(shape):
    """Not all ones, or one norm would pass for another."""
    return 1 + 0.3 * torch.randn(shape)


def fused_name(name):
    return re.sub(r"(in_projs|out_projs)\.\d+\.weight", lambda match: FUSED[match[1]], name)


def steps_by_fused_name(names):
    steps = {}
    for name in names:
        steps.setdefault(fused_name(name), []).append(name)
    return steps


def fuse(weights):
    steps = steps_by_fused_name(weights)
    return {fused: torch.cat([weights[name] for name in names]) for fused, names in steps.items()}


def write_fused(stem, shapes, matrix, norm_type):
    """matrix(name, shape) gives stored tensors and their values."""
    stored, weights = {}, {}
    for fused, names in steps_by_fused_name(shapes).items():
        shape = shapes[names[0]]
        if fused.endswith(".alpha"):
            stored[fused] = values = norm(shape).to(norm_type)
        else:
            tensors, values = matrix(fused, (len(names) * shape[0], shape[1]))
            stored |= tensors
        weights |= zip(names, to_bf16(values).chunk(len(names)), strict=True)
    save_file(stored, f"{stem}.safetensors")
    return weights


def int4(stem, shapes):
    def matrix(name, shape):
        stored, _ = oracle_personaplex.int4(name, shape)
        scales = stored[f"{name}.__scales__"].normal_(0, SPREAD / 4)
        return stored, oracle_personaplex.decode_int4(stored[name], scales, 64, shape)

    return write_fused(stem, shapes, matrix, torch.float16)


def turbo2bit(stem, shapes):
    def matrix(name, shape):
        stored, _ = oracle_personaplex.turbo2bit(name, shape)
        scales = stored[f"{name}.scales"].uniform_(SPREAD / 2, SPREAD)
        codes = stored[f"{name}.packed"]
        return stored, oracle_personaplex.decode_turbo2bit(codes, scales, 128, shape)

    return write_fused(stem, shapes, matrix, torch.float16)


def q8_matrix(name, scales, columns):
    codes = random_bytes(len(scales) * columns).view(torch.int8).reshape(-1, columns)
    values = bitsandbytes.functional.int8_vectorwise_dequant(codes, scales)
    return {name: codes, f"{name}_scb": scales}, to_bf16(values)


def pytorch_q8(stem, shapes):
    def matrix(name, shape):
        if "emb." in name:
            values = (SPREAD * torch.randn(shape)).bfloat16()
            return {name: values}, values
        return q8_matrix(name, SPREAD * (1 + torch.rand(shape[0])), shape[1])

    return write_fused(stem, shapes, matrix, torch.bfloat16)


def quantized(values, kind):
    return Blocks(kind, gguf.quantize(values.numpy(), kind))


def q4_k(shape):
    """gguf-py cannot quantize to it, so these are random blocks with values around zero."""
    rng = np.random.default_rng(torch.randint(1 << 30, ()).item())
    blocks = synthetic.random_gguf_data(rng, "Q4_K", shape[0] * shape[1]).reshape(-1, 144)
    blocks.view(np.float16)[:, :2] = SPREAD / 256, 7.5 * SPREAD / 256
    return Blocks(Type.Q4_K, blocks.reshape(shape[0], -1))


def write_gguf(path, tensors, version=3):
    """With no metadata at all, as both releases are."""
    writer = gguf.GGUFWriter(path, "")
    writer.kv_data[0].clear()
    for name, blocks in tensors.items():
        writer.add_tensor(name, blocks.rows, raw_dtype=blocks.kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    with open(path, "r+b") as file:
        file.seek(4)
        file.write(bytes([version]))


def moshi_cpp_tensors(shapes):
    """The stored tensors, and the weights."""
    stored, weights = {}, {}
    for name, shape in shapes.items():
        if name.endswith(".alpha"):
            blocks = quantized(norm(shape[-1]), Type.F32)
        elif "emb." in name:
            blocks = quantized(SPREAD * torch.randn(shape), Type.Q4_0)
        else:
            blocks = q4_k(shape)
        stored[f"lm.{name}"], weights[name] = blocks, blocks.decode().reshape(shape)
    return stored, weights


def candle_names(name, steps):
    """Every name that candle stores a tensor under."""
    match name.split("."):
        case ["depformer_text_emb", "weight"]:
            return ["depformer.0.emb.weight"]
        case ["depformer_emb", before, "weight"]:
            return [f"depformer.{int(before) + 1}.emb.weight"]
        case ["depformer_in", step, "weight"]:
            return [f"depformer.{step}.linear_in.weight"]
        case ["linears", step, "weight"]:
            return [f"depformer.{step}.linear_out.weight"]
        case ["depformer", "layers", layer, "gating", step, part, "weight"]:
            return [f"depformer.{step}.transformer.layers.{layer}.gating.{part}.weight"]
        case ["depformer", "layers", layer, "self_attn", part, step, "weight"]:
            return [f"depformer.{step}.transformer.layers.{layer}.self_attn.{FUSED[part]}"]
        case ["depformer", "layers", layer, part, "alpha"]:
            return [f"depformer.{s}.transformer.layers.{layer}.{part}.alpha" for s in range(steps)]
    return [fused_name(name)]


def candle_tensors(shapes):
    """The stored tensors, and the weights."""
    steps = sum(name.startswith("linears.") for name in shapes)
    stored, weights = {}, {}
    for name, shape in shapes.items():
        if name.endswith(".alpha"):
            blocks = quantized(norm(shape), Type.F32)
        else:
            blocks = quantized(SPREAD * torch.randn(shape), Type.Q8_0)
        stored |= dict.fromkeys(candle_names(name, steps), blocks)
        weights[name] = blocks.decode()
    return stored, weights


def k_quant(stem, shapes):
    stored, weights = moshi_cpp_tensors(shapes)
    write_gguf(f"{stem}.gguf", stored)
    return weights


def candle_q8(stem, shapes):
    stored, weights = candle_tensors(shapes)
    write_gguf(f"{stem}.gguf", stored, version=2)
    return weights


def mlx_names(name, steps):
    """Every name that moshi_mlx stores a tensor under."""
    for candle in candle_names(name, steps):
        stored = re.sub(r"^emb", "audio_embs", candle.replace("depformer.", "depformer.slices."))
        yield stored.replace("in_proj_weight", "in_proj.weight").replace("alpha", "weight")


def mlx_tensors(shapes, bits=4, group=32):
    """The stored tensors, and the weights."""
    steps = sum(name.startswith("linears.") for name in shapes)
    stored, weights = {}, {}
    for name, shape in shapes.items():
        if name.endswith(".alpha"):
            weights[name] = norm(shape).bfloat16()
            parts = {"weight": weights[name].flatten()}
        else:
            parts, weights[name] = oracle_mlx.affine(shape, bits, group, SPREAD)
        for stored_name in mlx_names(name, steps):
            stored |= {stored_name.removesuffix("weight") + k: t.clone() for k, t in parts.items()}
    return stored, weights


def mlx_q4(stem, shapes):
    stored, weights = mlx_tensors(shapes)
    save_file(stored, f"{stem}.safetensors")
    return weights


WRITERS = (int4, turbo2bit, pytorch_q8, candle_q8, k_quant, mlx_q4)
