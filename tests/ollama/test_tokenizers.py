"""Ollama's converter calls each way of splitting a text "default", but for a few."""

import pytest
from tokenizers import Regex, Tokenizer, models, pre_tokenizers, trainers
from transformers import AutoTokenizer
from transformers.convert_slow_tokenizer import TikTokenConverter

from tests.ollama import originals
from tests.support import names
from tests.support.mount import qfs
from tests.vocabulary import vocabularies

STEPS = {
    "gpt-2": [pre_tokenizers.ByteLevel(add_prefix_space=False)],
    "smollm": [
        pre_tokenizers.Digits(individual_digits=True),
        pre_tokenizers.ByteLevel(add_prefix_space=False),
    ],
    "unknown": [
        pre_tokenizers.Split(Regex(TikTokenConverter().pattern.replace("1,3", "1,2")), "isolated"),
        pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False),
    ],
}


@pytest.mark.parametrize("kind", STEPS)
def test_the_merges_tell_the_split(kind, ollama, mount, tmp_path):
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(STEPS[kind])
    trainer = trainers.BpeTrainer(
        special_tokens=["<s>", "</s>"],
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    tokenizer.train_from_iterator(vocabularies.TEXTS, trainer)
    originals.save("llama", tmp_path / "original", vocab_size=tokenizer.get_vocab_size())
    tokenizer.save(str(tmp_path / "original/tokenizer.json"))
    ollama.create(kind, tmp_path / "original")
    folder = mount(source=ollama.store) / kind / names.folder("latest")
    if kind == "unknown":
        assert not (folder / "tokenizer.json").exists()
        assert b'pre-tokenizer "default" is unknown' in qfs("ls", ollama.store).stdout
        return
    rebuilt = AutoTokenizer.from_pretrained(folder)
    for text in [*vocabularies.TEXTS, "a   1"]:
        assert rebuilt.encode(text) == tokenizer.encode(text).ids


@pytest.mark.parametrize("pre", ["gpt-4o", "llama-bpe"])
def test_published_models_are_known(pre, store, mount):
    fields = vocabularies.byte_level_fields(originals.tokenizer(), pre)
    if pre == "gpt-4o":
        fields |= {"general.architecture": "gptoss", "gptoss.block_count": 1}
    else:
        fields["tokens"] += [f"<{i}>" for i in range(len(fields["tokens"]), 128256)]
        fields["tokens"][128009] = "<|eot_id|>"
        fields |= {"token_type": None, "llama.vocab_size": 128256}
    vocabularies.write(store / "named.gguf", fields)
    vocabularies.write(store / "m.gguf", fields | {"pre": "default"})
    point = mount()
    named, unnamed = (point / names.folder(m) / "tokenizer.json" for m in ("named", "m"))
    assert unnamed.read_bytes() == named.read_bytes()
