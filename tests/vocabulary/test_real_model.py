"""A published model, converted and quantized by llama.cpp, and loaded from its folder."""

import math
import re

import pytest
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer, GenerationConfig

from tests.support import names
from tests.support.mount import ROOT, mounted
from tests.support.real_model import MODEL, llama_cpp, quantized_gguf
from tests.vocabulary.vocabularies import TEXTS, published

pytestmark = [pytest.mark.usefixtures("_llama_cpp"), pytest.mark.timeout(900)]

PROSE = ROOT / "docs" / "architecture.md"
CONTEXT, CHUNKS = 256, 4


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    file = quantized_gguf()
    with mounted(file.parent, tmp_path_factory.mktemp("mnt")) as point:
        yield point / names.folder(file.stem)


def test_it_tokenizes_like_the_original(folder):
    original, rebuilt = published(MODEL), AutoTokenizer.from_pretrained(folder)
    assert rebuilt.get_vocab() == original.get_vocab()
    assert rebuilt.special_tokens_map == original.special_tokens_map
    for text in [*TEXTS, PROSE.read_text()]:
        assert rebuilt(text) == original(text)
        chat = [{"role": role, "content": text} for role in ("user", "assistant", "user")]
        assert rebuilt.apply_chat_template(
            chat, add_generation_prompt=True
        ) == original.apply_chat_template(chat, add_generation_prompt=True)
    main, *others = GenerationConfig.from_pretrained(folder).eos_token_id
    assert main == GenerationConfig.from_pretrained(MODEL).eos_token_id
    assert set(others) <= set(original.added_tokens_decoder)


def test_it_loads_whole_and_has_the_perplexity_that_llama_cpp_finds(folder):
    model, report = AutoModelForCausalLM.from_pretrained(folder, output_loading_info=True)
    assert not any(report.values()), report
    assert model.dtype == torch.bfloat16

    # llama.cpp scores the second half of each chunk. Most CPUs are far faster in float32.
    ids = AutoTokenizer.from_pretrained(folder).encode(PROSE.read_text())
    chunks = torch.tensor(ids[: CHUNKS * CONTEXT]).view(CHUNKS, CONTEXT)
    with torch.inference_mode():
        logits = model.float()(chunks, logits_to_keep=CONTEXT // 2).logits[:, :-1]
    targets = chunks[:, CONTEXT // 2 + 1 :]
    ours = math.exp(torch.nn.functional.cross_entropy(logits.flatten(0, 1), targets.flatten()))

    options = ["-c", CONTEXT, "-b", CONTEXT, "--chunks", CHUNKS, "--no-escape"]
    printed = llama_cpp("perplexity", "-m", quantized_gguf(), "-f", PROSE, *options)
    theirs = float(re.search(r"PPL = ([\d.]+)", printed.stdout + printed.stderr)[1])
    print(f"perplexity: {ours:.3f}, and {theirs:.3f} in llama.cpp")
    assert ours == pytest.approx(theirs, rel=0.02)
