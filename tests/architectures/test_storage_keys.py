"""Keys of any architecture: those that change the stored values, and the model's own."""

import json

import pytest
from safetensors import safe_open

from tests.architectures.editing import File, floats
from tests.support import names
from tests.support.mount import qfs

TENSORS = {"w": floats([1.0] * 8)}


def error(store, *options):
    [row] = json.loads(qfs("ls", "--json", *options, store, check=False).stdout)
    return row["error"]


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("prism.hadamard.version", 1),
        ("comfy.gguf.quant.w", '{"format": "int8_tensorwise", "convrot": true}'),
        ("flux.weight_rotation", "random orthogonal"),
        ("flux.tensor_data_layout", "column major"),
        ("vendor.rowsPermuted", True),
        ("VENDOR.TRANSPOSED", ["w"]),
        ("vendor.transform.seed", 7),
        ("vendor.nibble_order", "high first"),
        ("vendor.weights.interleave", 4),
        ("quantize.scales_swizzled", True),
        ("general.quantization_method", "QuaRot"),
    ],
    ids=str,
)
@pytest.mark.parametrize("options", [[], ["--raw-names"]], ids=str)
def test_a_key_that_changes_the_values_is_an_error(key, value, options, store):
    File("flux", {key: value}, TENSORS).write(store / "m.gguf")
    assert error(store, *options).startswith(f'm.gguf: its "{key}" says')


def test_it_is_one_for_a_known_architecture_too(converted, store, mount):
    file = converted("qwen3")
    file.fields["prism.hadamard.block_size"] = 32
    file.write(store / "m.gguf")
    assert [path.name for path in mount().glob("m-bf16*")] == ["m-bf16.error"]


def test_keys_with_such_words_about_other_things_are_not(store):
    fields = {
        "vendor.hadamard": False,
        "vendor.weight_layout": "None",
        "vendor.kv_cache.rotation": True,
        "vendor.training.packing": True,
        "vendor.transformers_version": "5.1",
        "layout.tensor_data_layout": "jploski",
        "layout.rope.layout": "interleaved",
        "layout.interleave_moe_layer_step": 2,
        "layout.block_count": 2,
        "clip.vision.pixel_shuffle": 2,
        "general.name": "Hadamard",
        "quantize.imatrix.file": "/models/quarot/imatrix.dat",
        "comfy.gguf.orig_shape.cls.transform.weight": [8],
    }
    File("layout", fields, TENSORS).write(store / "m.gguf")
    assert error(store) is None


def metadata(point):
    with safe_open(point / names.view("m"), "pt") as view:
        return view.metadata()


def test_the_models_own_strings_go_into_the_view(store, mount):
    own = {"config": '{"transformer": {}}', "modelspec.title": "\u00e9", "author.note": "n"}
    others = {"general.name": "a", "ltxv.kind": "b", "_quantization_metadata": "{}", "steps": 8}
    others |= {"quantize.imatrix.file": "c", "format": "gguf", "thumbnail": "x" * (4 << 20)}
    File("ltxv", own | others, TENSORS).write(store / "m.gguf")
    assert metadata(mount()) == own | {"format": "pt"}


def test_a_file_of_llama_cpp_has_none(converted, store, mount):
    file = converted("llama")
    file.fields |= {"uploader.convert_type": "hf", "tokenizer.chat_template": "{{ messages }}"}
    file.write(store / "m.gguf")
    assert metadata(mount()) == {"format": "pt"}
