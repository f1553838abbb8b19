"""Writes the fuzzer's first inputs and its dictionary: seeds.py FOLDER DICTIONARY

The inputs are tiny models from the other suites' writers, and every model under a `fixtures`
folder, each with the files beside it. bundle.h describes their form.
"""

import json
import re
import struct
import sys
import tempfile
from pathlib import Path

import torch
from safetensors.torch import save_file

from tests.architectures import editing, originals
from tests.architectures.converter import convert
from tests.moshi import releases
from tests.support import handmade, oracle_bnb, oracle_gguf, oracle_personaplex, synthetic
from tests.support.models import write_files
from tests.support.mount import ROOT
from tests.vocabulary import vocabularies

FILE_MARK, DATA_MARK = b"\n--file--", b"\n--data--"
SEED_BYTES_MAX = 1 << 20
MODEL_SUFFIXES = {".safetensors", ".gguf"}
CONFIG = {
    "model_type": "llama",
    "dtype": "float16",
    "text_config": {"torch_dtype": "float16", "rope_theta": 1e4, "limit": float("inf")},
    "quantization_config": {"quant_method": "bitsandbytes", "load_in_4bit": True},
}
ARCHITECTURES = (
    *("llama-biases", "llama-yarn", "llama-3.2", "mixtral", "qwen2", "qwen3", "qwen2moe"),
    *("qwen3moe", "gemma2", "gemma3-linear-capped-untied", "phi3-longrope", "gpt2"),
)


def subfolder(top, name):
    (top / name).mkdir()
    return top / name


def write_schemes(top):
    weight = torch.randn(3, 64)
    schemes = {
        "nf4": oracle_bnb.quantize("w", weight),
        "fp4-nested": oracle_bnb.quantize("w", weight, quant_type="fp4", compress_statistics=True),
        "nf4-in-bf16": oracle_bnb.quantize("w", weight, quant_storage=torch.bfloat16),
        "int4": oracle_personaplex.int4("w", (3, 50)),
        "int4-state": oracle_personaplex.int4("w", (3, 50), 6, "quant_state"),
        "true-nf4": oracle_personaplex.true_nf4("w", (3, 50)),
        "turbo2bit": oracle_personaplex.turbo2bit("w", (3, 50), 24),
        "q8": releases.q8_matrix("w.weight", torch.rand(3), 50),
    }
    plain = {str(kind): torch.ones(3, dtype=kind) for kind in (torch.half, torch.double, torch.int)}
    for name, (stored, _) in schemes.items():
        save_file(stored, subfolder(top, name) / "m.safetensors")
    save_file(plain, subfolder(top, "plain") / "m.safetensors", {"about": "this"})

    apart = subfolder(top, "side-scales")
    save_file({"l.weight": weight.to(torch.float8_e4m3fn)}, apart / "m.safetensors")
    save_file({"l": torch.tensor(0.5)}, apart / "m_scale.safetensors")
    (apart / "params.json").write_text('{"quantization": {"qformat_weight": "fp8_e4m3"}}')

    shards = subfolder(top, "shards")
    files = [f"model-0000{part}-of-00002.safetensors" for part in (1, 2)]
    save_file(schemes["nf4"][0], shards / files[0])
    save_file(plain, shards / files[1])
    index = {"weight_map": {"w": files[0]} | dict.fromkeys(plain, files[1])}
    (shards / "model.safetensors.index.json").write_text(json.dumps(index))
    (shards / "config.json").write_text(json.dumps(CONFIG))


def write_block_types(top):
    folder = subfolder(top, "types")
    for kind in (*synthetic.GGUF_BLOCK_TYPES, "F16", "BF16", "F32"):
        fields = {"comfy.gguf.orig_shape.w": [4, 128], "nested": [[1, 2], [3]]}
        tensors = {"w": oracle_gguf.random_blocks(kind, (2, 256))}
        editing.File("sdxl", fields, tensors).write(folder / f"{kind}.gguf")

    split = subfolder(top, "split")
    counts = [handmade.gguf_field(key, 2) for key in (b"split.count", b"split.tensors.count")]
    for part in (1, 2):
        content = handmade.gguf(handmade.gguf_tensor(b"%d" % part), fields=counts, data_size=32)
        (split / f"m-0000{part}-of-00002.gguf").write_bytes(content)


def write_architecture(folder, case, width, file_type):
    sizes = {"num_hidden_layers": 1, "hidden_size": width, "n_layer": 1, "n_embd": width}
    sizes |= {"num_attention_heads": 1, "num_key_value_heads": 1, "n_head": 1, "n_positions": 4}
    settings = originals.CASES[case][1]
    sizes |= {key: width for key in settings if key.endswith(("intermediate_size", "n_inner"))}
    sizes |= {"n_ctx": 4, "num_experts": 3, "num_local_experts": 3}
    original = folder / "original"
    originals.save(case, original, **{key: sizes[key] for key in sizes.keys() & settings.keys()})
    convert(original, folder / "m.gguf", file_type)
    (original / "config.json").rename(folder / "config.json")


def write_architectures(top):
    for case in ARCHITECTURES:
        write_architecture(subfolder(top, case), case, 16 if "phi3" in case else 4, "MOSTLY_BF16")
    for case in ("gpt2", "mixtral"):
        write_architecture(subfolder(top, f"{case}-q8"), case, 32, "MOSTLY_Q8_0")


def write_tokenizers(top):
    byte_level = vocabularies.train_byte_level(vocabularies.TEXTS, 270)
    pieces = vocabularies.train_sentencepiece(["a cab", "abc bc"], user_defined_symbols=["<u>"])
    kinds = {
        "byte-level": vocabularies.byte_level_fields(byte_level, "llama-bpe"),
        "pieces": vocabularies.sentencepiece_fields(pieces),
    }
    settings = {"bos_token_id": 0, "eos_token_id": 1, "tokenizer.chat_template": "{{ messages }}"}
    others = {
        "tokenizer_config.json": b'{"eos_token": {"content": "</s>"}}',
        "generation_config.json": b'{"eos_token_id": [1, 2]}',
        "special_tokens_map.json": b'{"pad_token": "</s>"}',
        "merges.txt": b"a b\n",
    }
    beside = [
        ("byte-level", {}),
        ("pieces", {}),
        ("byte-level", others),
        ("byte-level", {"tokenizer.json": byte_level.to_str().encode()}),
        ("byte-level", {"vocab.json": json.dumps(byte_level.get_vocab()).encode(), **others}),
        ("pieces", {"tokenizer.model": pieces, **others}),
    ]
    for number, (kind, files) in enumerate(beside):
        vocabularies.write(top / f"{kind}{number}" / "m.gguf", kinds[kind] | settings, rows=1)
        write_files(top / f"{kind}{number}", files)


def write_moshi(top):
    matrices = ["text_emb", "text_linear", "depformer_text_emb", "depformer_emb.0"]
    for step in range(2):
        layer = ("self_attn.in_projs.{}", "self_attn.out_projs.{}", "gating.{}.linear_in")
        matrices += [f"depformer.layers.0.{name.format(step)}" for name in layer]
        matrices += [f"depformer_in.{step}", f"linears.{step}"]
    shapes = {f"{name}.weight": (1, 256) for name in matrices}
    shapes["depformer.layers.0.norm1.alpha"] = (1, 1, 8)
    for writer in (releases.candle_q8, releases.k_quant):
        folder = subfolder(top, writer.__name__)
        writer(folder / "m", shapes)
        (folder / "config.json").write_text('{"dep_q": 2, "moshi_name": "m.gguf"}')


def family(path):
    return re.sub(r"-\d+-of-\d+|_scale", "", path.name)


def bundle(model, loose):
    """With `loose`, safetensors files take the form whose offsets follow their shapes."""
    beside = [
        path
        for path in sorted(model.parent.iterdir())
        if path.is_file()
        and path != model
        and (path.suffix not in MODEL_SUFFIXES or family(path) == family(model))
    ]
    files = []
    for path in (model, *beside):
        content = path.read_bytes()
        if loose and path.suffix == ".safetensors":
            start = 8 + int.from_bytes(content[:8], "little")
            content = content[8:start] + DATA_MARK + content[start:]
        files.append(path.name.encode() + b"\n" + content)
    return FILE_MARK.join(files)


def write_seeds(top, models, seeds):
    for model in (path for path in models if path.suffix in MODEL_SUFFIXES):
        name = "-".join(model.relative_to(top).parts)
        for loose in {False, model.suffix == ".safetensors"}:
            content = bundle(model, loose)
            if len(content) <= SEED_BYTES_MAX:
                (seeds / f"{name}{'-loose' * loose}").write_bytes(content)
            else:
                print(f"skipped {model}: it is too large for a seed")


def write_dictionary(path):
    """Every word that the parsers' source quotes, also as GGUF spells a string."""
    sources = b"".join(file.read_bytes() for file in sorted(ROOT.glob("codec/**/*.[ch]")))
    words = set(re.findall(rb'(?<!#include )"([\w.<>|-]{2,55})"', sources))
    words |= {handmade.gguf_string(word) for word in words}
    words |= {struct.pack("<Q", (1 << bits) - less) for bits in (31, 32, 53, 63) for less in (0, 1)}
    words |= {
        FILE_MARK,
        DATA_MARK,
        b"\\u0000",
        b"\\ud800",
        b"NaN",
        b"1e999",
        b"null",
        b"\xef\xbb\xbf",
    }
    lines = ("".join(f"\\x{byte:02x}" for byte in word) for word in sorted(words))
    path.write_text("".join(f'"{line}"\n' for line in lines))


def main(seeds, dictionary):
    torch.manual_seed(0)
    torch.set_num_threads(1)
    seeds.mkdir(parents=True, exist_ok=True)
    writers = (write_schemes, write_block_types, write_architectures, write_tokenizers, write_moshi)
    with tempfile.TemporaryDirectory() as name:
        for writer in writers:
            writer(Path(name))
        write_seeds(Path(name), Path(name).glob("*/*"), seeds)
    write_seeds(ROOT, ROOT.glob("tests/**/fixtures/**/*"), seeds)
    write_dictionary(dictionary)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
