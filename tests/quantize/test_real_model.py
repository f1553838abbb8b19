"""A published model, quantized by qfs, in transformers and in llama.cpp."""

import json
import re
from pathlib import Path

import pytest
import torch
from huggingface_hub import snapshot_download
from transformers import AutoModelForCausalLM, AutoTokenizer

from tests.support import names, real_model
from tests.support.mount import qfs


@pytest.fixture(scope="module")
def original():
    return Path(
        snapshot_download(
            real_model.MODEL,
            allow_patterns=["*.json", "model.safetensors"],
            ignore_patterns=["*/*"],
        )
    )


def answer(folder):
    model, found = AutoModelForCausalLM.from_pretrained(folder, output_loading_info=True)
    assert not any(found.values())
    prompt = AutoTokenizer.from_pretrained(folder)("The capital of France is", return_tensors="pt")
    with torch.no_grad():
        return model(**prompt).logits[0, -1].float()


def test_nf4_loads_natively_and_through_the_mount(original, store, mount):
    qfs("quantize", original, "--type", "nf4", "-o", store / "nf4")
    native, mounted = answer(store / "nf4"), answer(mount() / "nf4" / names.folder("model"))
    assert native.argmax() == mounted.argmax()
    assert torch.cosine_similarity(native, mounted, dim=0) > 0.995


def test_gguf_from_safetensors_carries_its_folder(original, store, mount):
    qfs("quantize", original, "--type", "q8_0", "-o", store / "m.gguf")
    folder = mount() / names.folder("m")
    assert (folder / "tokenizer.json").read_bytes() == (original / "tokenizer.json").read_bytes()
    assert torch.cosine_similarity(answer(folder), answer(original), dim=0) > 0.995
    assert b"note:" not in qfs("ls", store).stdout


def perplexity(model):
    text = Path("/usr/share/common-licenses/GPL-3")
    result = real_model.llama_cpp("perplexity", "-m", model, "-f", text, "-c", "256")
    return float(re.search(r"Final estimate: PPL = ([\d.]+)", result.stdout + result.stderr)[1])


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["Q4_K_M", "Q3_K_M", "Q6_K"])
def test_perplexity_is_that_of_llama_quantize(ggml, store, kind):
    qfs("quantize", real_model.quantized_gguf("BF16"), "--type", kind, "-o", store / "m.gguf")
    ours, theirs = perplexity(store / "m.gguf"), perplexity(real_model.quantized_gguf(kind))
    print(f"{kind}: {ours} against {theirs}")
    assert ours <= 1.01 * theirs


def test_llama_cpp_runs_it_straight_from_its_folder(ggml, original, store):
    report = qfs("quantize", original, "--type", "q8_0", "-o", store / "m.gguf").stdout
    assert b"takes it as its architecture llama\n" in report
    prompt = "The capital of France is"
    ids = real_model.llama_cpp("tokenize", "-m", store / "m.gguf", "-p", prompt, "--ids").stdout
    assert json.loads(ids) == AutoTokenizer.from_pretrained(original)(prompt).input_ids
    assert "Paris" in real_model.llama_cpp("simple", "-m", store / "m.gguf", "-n", 4, prompt).stdout


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["Q4_K_M", "Q8_0"])
def test_perplexity_from_the_folder_is_that_of_the_converter_and_llama_quantize(
    ggml, original, store, kind
):
    qfs("quantize", original, "--type", kind, "-o", store / "m.gguf")
    ours, theirs = perplexity(store / "m.gguf"), perplexity(real_model.quantized_gguf(kind))
    print(f"{kind}: {ours} against {theirs}")
    assert ours <= 1.01 * theirs


@pytest.mark.slow
def test_llama_cpp_translates_with_t5(ggml, store):
    source = real_model.download("google-t5/t5-small")
    qfs("quantize", source, "--type", "q8_0", "-o", store / "m.gguf")
    prompt = "translate English to German: The house is"
    answer = real_model.llama_cpp("simple", "-m", store / "m.gguf", "-n", 10, prompt).stdout
    assert "Das Haus ist" in answer
