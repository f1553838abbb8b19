"""A published embedding model in NF4 gives sentence-transformers the same answers through qfs."""

import shutil
from pathlib import Path

import pytest
import torch
from huggingface_hub import snapshot_download
from safetensors.torch import save_file
from sentence_transformers import SentenceTransformer
from transformers import AutoModel, BitsAndBytesConfig

from tests.support import names, oracle_bnb
from tests.support.mount import qfs, status

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
SENTENCES = ["A mount decodes as it is read.", "Two cats sleep on a warm roof.", "Tea?"]


@pytest.fixture(scope="module")
def original():
    patterns = ["*.json", "vocab.txt", "model.safetensors"]
    return Path(snapshot_download(MODEL, allow_patterns=patterns, ignore_patterns=["o*/*"]))


def by_bitsandbytes(original, folder):
    shutil.copytree(original, folder)
    settings = BitsAndBytesConfig(load_in_4bit=True, bnb_4bit_quant_type="nf4")
    AutoModel.from_pretrained(original, quantization_config=settings).save_pretrained(folder)


def by_qfs(original, folder):
    qfs("quantize", original, "--type", "nf4", "-o", folder)


def embed(folder):
    model = SentenceTransformer(str(folder), device="cpu", model_kwargs={"dtype": torch.float32})
    return model.encode(SENTENCES, convert_to_tensor=True)


@pytest.mark.parametrize("quantize", [by_bitsandbytes, by_qfs])
def test_embeddings_are_those_of_the_decoded_weights(original, store, tmp_path, mount, quantize):
    quantize(original, store / "nf4")
    weights = oracle_bnb.decode_file(store / "nf4" / "model.safetensors")
    assert sum(tensor.dtype == torch.bfloat16 for tensor in weights.values()) >= 36
    save_file(weights, shutil.copytree(original, tmp_path / "plain") / "model.safetensors")

    point = mount("--device", "cpu")
    folder = point / "nf4" / names.folder("model")
    _, found = AutoModel.from_pretrained(folder, output_loading_info=True)
    assert not any(found.values())
    assert torch.equal(embed(folder), embed(tmp_path / "plain"))
    assert torch.cosine_similarity(embed(folder), embed(original)).min() > 0.95
    assert status(point)["cpu"] != "scalar"
    assert status(point)["decoded_bytes"] > 20 << 20
