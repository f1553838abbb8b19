"""GGUF's types against ggml's own quantizer, and what the files keep."""

import gguf
import numpy as np
import pytest
import torch
from safetensors.torch import load

from tests.support import oracle_ggml, synthetic
from tests.support.models import exported

TYPES = ("Q2_K", "Q3_K", "Q4_K", "Q5_K", "Q6_K", "Q4_0", "Q4_1", "Q5_0", "Q5_1", "Q8_0", "F16")


def stored(path):
    return {tensor.name: tensor for tensor in gguf.GGUFReader(path).tensors}


def decoded(tensor):
    return gguf.dequantize(tensor.data, tensor.tensor_type)


@pytest.mark.parametrize("kind", TYPES)
def test_the_error_is_no_more_than_ggml_s(ggml, quantize, weights, kind):
    tensors = stored(quantize(weights, kind.lower()))
    noise, signal, ratios = 0, 0, {}
    for name, original in weights.items():
        assert tensors[name].tensor_type.name == kind
        values = original.numpy()
        ours = np.linalg.norm((decoded(tensors[name]) - values).astype(float))
        ratios[name] = ours / np.linalg.norm(
            (oracle_ggml.round_trip(kind, values) - values).astype(float)
        )
        noise, signal = noise + ours**2, signal + np.linalg.norm(values.astype(float)) ** 2
    assert max(ratios.values()) <= 1.01, ratios
    assert quantize.report["relative_error"] == pytest.approx((noise / signal) ** 0.5, rel=1e-3)


@pytest.mark.parametrize("kind", [*TYPES, "tq1_0", "tq2_0", "q1_0", "int4", "turbo2bit", "nf4"])
def test_bytes_are_the_same_on_any_level_and_thread_count(quantize, kind):
    tensors = {"a.weight": torch.randn(300, 512), "b.weight": torch.zeros(4, 256)}
    tensors["c.weight"] = torch.randn(4, 256) * torch.tensor([[1e-44], [1e-30], [1e-12], [1e-7]])
    plain = quantize(tensors, kind, "--threads", "1", env={"QFS_CPU": "scalar"}).read_bytes()
    assert quantize(tensors, kind, "--threads", "5").read_bytes() == plain
    view = load(exported(quantize(tensors, kind)))
    assert not view["b.weight"].any()
    assert view["c.weight"].abs().max() < 1e-5


def types_of(path):
    return {name: tensor.tensor_type.name for name, tensor in stored(path).items()}


@pytest.mark.parametrize(
    ("head", "values", "down", "other"),
    [
        ("output", "blk.{}.attn_v", "blk.{}.ffn_down", "blk.{}.ffn_up"),
        ("lm_head", "l.{}.self_attn.v_proj", "l.{}.mlp.down_proj", "l.{}.mlp.up_proj"),
        ("model.embed_tokens", "l.{}.self_attn.v_proj", "l.{}.experts.7.w2", "l.{}.experts.7.w1"),
        ("text_linear", "l.{}.self_attn.v_proj", "l.{}.gating.linear_out", "l.{}.gating.linear_in"),
    ],
    ids=["gguf", "hugging face", "tied", "moshi"],
)
def test_a_mix_spends_more_on_sensitive_roles(quantize, head, values, down, other):
    names = [head] + [role.format(i) for role in (values, down, other) for i in range(16)]
    tensors = {f"{name}.weight": torch.randn(2, 256) for name in names}
    better = [head] + [
        role.format(i) for role in (values, down) for i in (0, 1, 4, 7, 10, 13, 14, 15)
    ]
    assert types_of(quantize(tensors, "q4_k_m")) == {
        f"{name}.weight": "Q6_K" if name in better else "Q4_K" for name in names
    }
    assert set(types_of(quantize(tensors, "Q4_K_M", "--pure")).values()) == {"Q4_K"}


def test_names_and_shapes_come_back_and_odd_rows_fall_back(quantize):
    tensors = {
        "whole": torch.randn(2, 3, 1, 2, 256),
        "rows of 96": torch.randn(5, 96),
        "rows of 7": torch.randn(5, 7),
        "out_norm.alpha": torch.randn(1, 1, 256),
        "kept.weight": torch.randn(4, 256).bfloat16(),
        "scalar": torch.tensor(2.0),
        "ids": torch.arange(40001),
    }
    output = quantize(tensors, "q4_k", "--keep", "kept.*")
    assert types_of(output) == dict(
        zip(tensors, ["Q4_K", "Q5_0", "F16", "F32", "BF16", "F32", "I64"], strict=True)
    )
    assert (quantize.report["tensors_quantized"], quantize.report["tensors_kept"]) == (3, 4)
    assert quantize.report["worst"][0]["tensor"] == "whole"
    view = load(exported(output))
    assert {name: t.shape for name, t in view.items()} == {
        name: t.shape for name, t in tensors.items()
    }
    assert all(torch.equal(view[name], tensors[name]) for name in ("kept.weight", "ids"))


@pytest.mark.parametrize("source_format", ["int4", "turbo2bit", "nf4", "Q4_K_M"])
def test_a_quantized_source_is_read_unrounded(quantize, tmp_path, source_format):
    source = synthetic.write_model(tmp_path, "source", source_format, {"w": (700, 256)})
    exact = torch.tensor(decoded(stored(quantize(source, "q8_0", "--keep", "*"))["w"]))
    assert torch.equal(exact.bfloat16(), load(exported(source))["w"])
    assert not torch.equal(exact.bfloat16().float(), exact)


def test_metadata_is_kept(quantize, tmp_path):
    writer = gguf.GGUFWriter(tmp_path / "source.gguf", "odd")
    writer.add_custom_alignment(128)
    writer.add_file_type(1)
    writer.add_array("words", ["a", "\u00e9"])
    writer.add_float32("real", 0.1)
    writer.add_tensor("b", np.ones(3, np.float32))
    writer.add_tensor("w", np.ones((3, 32), np.float16))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    before = {
        key: field.contents()
        for key, field in gguf.GGUFReader(tmp_path / "source.gguf").fields.items()
    }
    output = quantize(tmp_path / "source.gguf", "q4_0")
    after = {key: field.contents() for key, field in gguf.GGUFReader(output).fields.items()}
    changed = {"general.file_type": 2, "general.quantization_version": 2, "GGUF.kv_count": 6}
    assert after == before | changed
    assert (decoded(stored(output)["w"]) == 1).all()
