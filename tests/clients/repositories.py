"""Tiny random models as they are published.

Each writer fills `folder` with a quantized model, and `plain` with the same one as the format's own
library decodes it. The language models are large enough to be pinned.
"""

import json
import shutil
from pathlib import Path

import gguf
import torch
import transformers
from huggingface_hub import save_torch_state_dict
from safetensors.torch import load_file, save_file
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer import modules
from tokenizers import pre_tokenizers

from tests.architectures import editing, originals
from tests.architectures.converter import convert
from tests.support import oracle_bnb
from tests.support.oracle_gguf import Blocks
from tests.vocabulary import vocabularies

FIXTURES = Path(__file__).parents[1] / "schemes" / "fixtures"
VOCABULARY = 320
LLAMA = {
    "vocab_size": VOCABULARY,
    "bos_token_id": 0,
    "eos_token_id": 1,
    "pad_token_id": None,
    "num_hidden_layers": 3,
    "hidden_size": 256,
    "intermediate_size": 768,
    "head_dim": 64,
}
GROUP, WORD = 32, 8
PACKED = {
    "gptq": ("gptqmodel/v1-symmetric", "bits4", {"sym": True, "desc_act": False}),
    "awq": ("autoawq/gemm", "tall", {"version": "gemm", "zero_point": True}),
}


def tokenizer(**options):
    trained = vocabularies.train_byte_level(vocabularies.TEXTS, VOCABULARY)
    trained.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=trained, bos_token="<s>", eos_token="</s>", pad_token="</s>", **options
    )


def save_weights(tensors, path):
    save_file(tensors, path, metadata={"format": "pt"})


def update_config(folder, **changes):
    path = folder / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def llama(folder):
    """Saves all but the weights, which it returns."""
    originals.save("llama", folder, **LLAMA)
    update_config(folder, dtype="bfloat16")
    tokenizer().save_pretrained(folder)
    weights = {name: t.bfloat16() for name, t in load_file(folder / "model.safetensors").items()}
    (folder / "model.safetensors").unlink()
    return weights


def mosaic(method, rows, columns):
    """The tensors of a layer of any size, and its weight.

    Both are random tiles of a layer that the method's library packed and decoded. A tile is one
    group of columns by one word of rows, which shares nothing with its neighbours.
    """
    case, layer, _ = PACKED[method]
    stored = load_file(FIXTURES / case / "model.safetensors")
    parts = {key: stored[f"{layer}.{key}"] for key in ("qweight", "qzeros", "scales")}
    parts["weight"] = load_file(FIXTURES / case / "expected")[f"{layer}.weight"].T
    groups, words = parts["qzeros"].shape
    chosen = torch.randint(groups * words, (columns // GROUP, rows // WORD))
    for key, tensor in parts.items():
        tiles = tensor.unflatten(1, (words, -1)).unflatten(0, (groups, -1)).transpose(1, 2)
        parts[key] = tiles.flatten(0, 1)[chosen].transpose(1, 2).flatten(2).flatten(0, 1)
    if method == "gptq":
        parts["g_idx"] = torch.arange(columns, dtype=torch.int32) // GROUP
    weight = parts.pop("weight").T.contiguous()
    return parts, weight


def packed(folder, plain, method, shard_size="1GB"):
    weights, stored = llama(plain), {}
    shutil.copytree(plain, folder)
    for name, weight in weights.items():
        if name.endswith("_proj.weight"):
            parts, weights[name] = mosaic(method, *weight.shape)
            stored |= {name.removesuffix("weight") + key: part for key, part in parts.items()}
        else:
            stored[name] = weight
    save_weights(weights, plain / "model.safetensors")
    save_torch_state_dict(stored, folder, max_shard_size=shard_size)
    settings = {"quant_method": method, "bits": 4, "group_size": GROUP} | PACKED[method][2]
    update_config(folder, quantization_config=settings, dtype="float16")
    if method == "gptq":
        (folder / "quantize_config.json").write_text(json.dumps(settings))


def to_blocks(values, type_name):
    """As llama.cpp and ComfyUI's converter do, this leaves all but matrices in F32."""
    kind = gguf.GGMLQuantizationType[type_name if values.ndim == 2 else "F32"]
    return Blocks(kind, gguf.quantize(values.float().numpy(), kind).view("u1"))


def ggufs(folder, plains):
    """Nothing but a file for each type. `plains` has a folder for each."""
    original = folder / "original"
    weights = llama(original)
    save_weights(weights, original / "model.safetensors")
    file = editing.read(convert(original, original / "m.gguf", "ALL_F32"))
    (original / "m.gguf").unlink()
    vocabulary = vocabularies.byte_level_fields(tokenizer().backend_tokenizer, "gpt-2")
    fields = file.fields | {f"tokenizer.ggml.{key}": value for key, value in vocabulary.items()}
    for kind, plain in plains.items():
        blocks = {name: to_blocks(t.unrounded(), kind) for name, t in file.tensors.items()}
        fields["general.file_type"] = gguf.LlamaFileType[f"MOSTLY_{kind}"].value
        editing.File(file.architecture, fields, blocks).write(folder / f"tiny-{kind}.gguf")
        # The converter only reorders rows, and no block crosses one.
        decoded = {name: to_blocks(weight, kind).decode() for name, weight in weights.items()}
        save_weights(decoded, shutil.copytree(original, plain) / "model.safetensors")
    shutil.rmtree(original)


def nf4_by_transformers(model_class, folder, plain):
    """Both folders start with the same model."""
    settings = transformers.BitsAndBytesConfig(load_in_4bit=True, bnb_4bit_quant_type="nf4")
    model_class.from_pretrained(plain, quantization_config=settings).save_pretrained(folder)
    path = folder / "model.safetensors"
    assert any(".quant_state." in name for name in load_file(path))
    save_weights(oracle_bnb.decode_file(path), plain / path.name)


def embedding(folder, plain):
    """BERT in NF4. Its 2_Dense/ has F32 weights, which rounding would change."""
    config = transformers.BertConfig(
        vocab_size=VOCABULARY,
        hidden_size=256,
        intermediate_size=1024,
        num_hidden_layers=3,
        num_attention_heads=4,
        max_position_embeddings=128,
        initializer_range=0.1,
    )
    transformers.BertModel(config).bfloat16().save_pretrained(plain)
    tokenizer().save_pretrained(plain)
    steps = [modules.Transformer(str(plain)), modules.Pooling(256, "mean")]
    model = SentenceTransformer(modules=steps, device="cpu")
    model.extend([modules.Dense(256, 48), modules.Normalize()])
    model.save(str(plain), create_model_card=False)
    nf4_by_transformers(transformers.BertModel, shutil.copytree(plain, folder), plain)
