"""Tiny models as their makers publish them, for Ollama's converter."""

import functools
import json

from tokenizers import Regex, pre_tokenizers
from transformers.convert_slow_tokenizer import TikTokenConverter

from tests.architectures import originals
from tests.vocabulary.vocabularies import TEXTS, train_byte_level

SIZES = {"vocab_size": 320, "bos_token_id": 0, "eos_token_id": 1, "pad_token_id": None}
CHAT_TEMPLATE = "{% for m in messages %}<|user|>{{ m.content }}{% endfor %}"


@functools.cache
def tokenizer():
    """It splits as Llama 3's does, which Ollama tells by the pattern."""
    made = train_byte_level(TEXTS, SIZES["vocab_size"] - 1)
    made.add_special_tokens(["<|user|>"])
    split = pre_tokenizers.Split(Regex(TikTokenConverter().pattern), "isolated")
    made.pre_tokenizer = pre_tokenizers.Sequence([split, made.pre_tokenizer])
    made.model.ignore_merges = True
    return made


def describe(case, folder, **changes):
    """Ollama reads RoPE only as transformers 4 spells it, which is how the cases have it."""
    config = json.loads((folder / "config.json").read_text())
    config |= originals.CASES[case][1] | SIZES | changes
    if scaling := config.get("rope_scaling"):
        config["rope_scaling"] = scaling | {"type": scaling["rope_type"]}
    (folder / "config.json").write_text(json.dumps(config))
    (folder / "generation_config.json").unlink()
    tokenizer().save(str(folder / "tokenizer.json"))
    settings = {"bos_token": "<s>", "eos_token": "</s>", "unk_token": "</s>"}
    settings["chat_template"] = CHAT_TEMPLATE
    (folder / "tokenizer_config.json").write_text(json.dumps(settings))


def save(case, folder, **changes):
    model = originals.save(case, folder, **SIZES | changes)
    describe(case, folder, **changes)
    return model
