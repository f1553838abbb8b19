"""Encoders, embedding models and rerankers, as tiny random models."""

import json
import shutil
from pathlib import Path
from typing import Any

import gguf
import pytest
import tokenizers
import torch
import transformers
from safetensors.torch import load_file
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer import modules

from tests.architectures import editing, originals
from tests.architectures.converter import convert
from tests.architectures.loading import config, load_quietly, note
from tests.architectures.originals import GEMMA3, TIED, TOKENS, VOCABULARY, rope
from tests.architectures.round_trip import assert_own_config_fits
from tests.support import names
from tests.support.oracle_gguf import Blocks
from tests.support.tensors import assert_same

BARE = "AutoModel"
CLASSIFIER = "AutoModelForSequenceClassification"
WHOLE = "AutoModelForSeq2SeqLM"
ENCODER = "AutoModelForTextEncoding"
POSITIONS = "embeddings.position_embeddings.weight"

SIZES = {**TOKENS, "num_hidden_layers": 2, "hidden_size": 64, "num_attention_heads": 4}
SIZES |= {"intermediate_size": 96, "max_position_embeddings": 50}
BERT = {**SIZES, "layer_norm_eps": 3e-3, "type_vocab_size": 3}
ROBERTA = {**BERT, "pad_token_id": 1, "type_vocab_size": 1}
DISTILBERT = {**TOKENS, "n_layers": 2, "dim": 64, "n_heads": 4, "hidden_dim": 96}
DISTILBERT |= {"max_position_embeddings": 50}
# The converter reads the names that the published configs have.
NOMIC = {**BERT, "max_position_embeddings": 2048, "n_positions": 8192, "rope_theta": 700.0}
NOMIC |= {"activation_function": "swiglu", "rotary_emb_fraction": 1.0, "n_embd": 64, "n_layer": 2}
NOMIC |= dict.fromkeys(("causal", "prenorm", "qkv_proj_bias", "rotary_emb_interleaved"), False)
NOMIC |= {"mlp_fc1_bias": False, "mlp_fc2_bias": False, "rotary_emb_scale_base": None}
MODERN = {**SIZES, "num_hidden_layers": 3, "norm_eps": 3e-3, "layer_norm_eps": 3e-3}
MODERN |= {"local_attention": 8, "global_attn_every_n_layers": 2, "cls_token_id": 5}
MODERN |= {"global_rope_theta": 700.0, "local_rope_theta": 90.0, "sep_token_id": 7}
T5 = {**TOKENS, "num_layers": 3, "num_decoder_layers": 2, "d_model": 64, "d_ff": 96, "d_kv": 8}
T5 |= {"num_heads": 4, "relative_attention_num_buckets": 12, "layer_norm_epsilon": 3e-3}
T5 |= {"decoder_start_token_id": 9}
GATED = {**T5, "feed_forward_proj": "gated-gelu", "tie_word_embeddings": False}
LABELS = {"id2label": {0: "bad", 1: 'so "so"', 2: "good"}}
ONE_SCORE = {"num_labels": 1}

CASES: dict[str, tuple[str, dict[str, Any], str]] = {
    "bert": ("bert", BERT | ONE_SCORE, BARE),
    "roberta": ("roberta", ROBERTA, BARE),
    "roberta-classifier": ("roberta", ROBERTA | LABELS, CLASSIFIER),
    "xlm-roberta": ("xlm-roberta", ROBERTA, BARE),
    "xlm-roberta-reranker": ("xlm-roberta", ROBERTA | ONE_SCORE, CLASSIFIER),
    "distilbert": ("distilbert", DISTILBERT, BARE),
    "distilbert-classifier": ("distilbert", DISTILBERT | LABELS, CLASSIFIER),
    "nomic-bert": ("nomic_bert", NOMIC, BARE),
    "modern-bert": ("modernbert", MODERN | {"hidden_activation": "silu"}, BARE),
    "modern-bert-classifier": ("modernbert", MODERN | LABELS, CLASSIFIER),
    "modern-bert-reranker": (
        "modernbert",
        MODERN | ONE_SCORE | {"classifier_pooling": "mean"},
        CLASSIFIER,
    ),
    "t5": ("t5", T5, WHOLE),
    "t5-gated": ("t5", GATED, WHOLE),
    "umt5": ("umt5", GATED, WHOLE),
    "t5encoder": ("t5", GATED, ENCODER),
    "gemma-embedding": ("gemma3_text", GEMMA3 | {"use_bidirectional_attention": True}, BARE),
}


def make(case: tuple[str, dict[str, Any], str], saved: Path) -> torch.nn.Module:
    model_type, settings, auto = case
    model = originals.make(model_type, settings, saved, auto)
    if model_type == "nomic_bert":
        (saved / "tokenizer.json").write_text('{"model": {"type": "WordPiece"}}')
    return model


def convert_case(case: str, saved: Path, store: Path) -> tuple[torch.nn.Module, editing.File]:
    original = make(CASES[case], saved)
    file = editing.read(convert(saved, store / "m.gguf"))
    if case.startswith("roberta"):
        file.fields["tokenizer.ggml.model"] = "gpt2"
        file.write(store / "m.gguf")
    return original, file


def assert_same_outputs(model: torch.nn.Module, original: torch.nn.Module) -> None:
    assert type(model) is type(original)
    ids = torch.randint(10, VOCABULARY, (2, 48))
    ids[1, 30:] = original.config.pad_token_id
    mask = ids != original.config.pad_token_id
    inputs = {"input_ids": ids, "attention_mask": mask.long()}
    if hasattr(original, "lm_head"):
        inputs["decoder_input_ids"] = ids
    if getattr(original.config, "type_vocab_size", 0) > 1:
        inputs["token_type_ids"] = ids % original.config.type_vocab_size
    with torch.no_grad():
        ours, theirs = model(**inputs)[0], original(**inputs)[0]
    kept = mask if ours.ndim == 3 else ...
    torch.testing.assert_close(ours[kept], theirs[kept], rtol=0, atol=2e-4)


@pytest.mark.parametrize("case", CASES)
def test_comes_back(case, saved, store, mount):
    original, _ = convert_case(case, saved, store)
    point = mount()
    weights = {name: t.bfloat16() for name, t in load_file(saved / "model.safetensors").items()}
    shown = load_file(point / names.view("m"))
    # The converter drops these.
    if "pooler.dense.bias" in weights:
        assert shown.pop("pooler.dense.bias").isnan().all()
        assert not shown.pop("pooler.dense.weight").any()
        del weights["pooler.dense.bias"], weights["pooler.dense.weight"]
    for name, weight in weights.items():
        if "roberta" in case and name.endswith(POSITIONS):
            weight[:2] = 0
    assert_same(shown, weights)
    model = load_quietly(point / names.folder("m"), CASES[case][2])
    assert_same_outputs(model, original)
    assert config(point)["architectures"] == [type(original).__name__]
    if CASES[case][2] == CLASSIFIER:
        assert model.config.id2label == original.config.id2label
    assert not (point / names.folder("m") / "modules.json").exists()
    assert_own_config_fits(saved, store)


def test_a_lost_pooler_gives_no_numbers(saved, store, mount):
    convert_case("bert", saved, store)
    output = load_quietly(mount() / names.folder("m"), BARE)(torch.tensor([[5, 20, 7]]))
    assert output.pooler_output.isnan().all()
    assert "shown as NaN" in note(store)


def test_quantized_positions_get_their_first_rows_back(saved, store, mount):
    _, file = convert_case("xlm-roberta", saved, store)
    kind = gguf.GGMLQuantizationType.Q4_0
    table = Blocks(
        kind, gguf.quantize(file.tensors["position_embd.weight"].unrounded().numpy(), kind)
    )
    file.tensors["position_embd.weight"] = table
    file.write(store / "m.gguf")
    expected = torch.cat([torch.zeros(2, 64, dtype=torch.bfloat16), table.decode()])
    assert torch.equal(load_file(mount() / names.view("m"))[POSITIONS], expected)


def test_a_bert_classifier_needs_its_pooler(saved, store, mount):
    original = make(("bert", BERT | ONE_SCORE, CLASSIFIER), saved)
    file = editing.read(convert(saved, store / "m.gguf"))
    assert "the converter dropped the pooler that its classifier reads" in note(store)
    for name, weight in original.bert.pooler.dense.state_dict().items():
        file.tensors[f"cls.{name}"] = editing.floats(weight.numpy())
    file.write(store / "m.gguf")
    assert_same_outputs(load_quietly(mount() / names.folder("m"), CLASSIFIER), original)


def test_umt5s_encoder_alone(saved, store, mount):
    """As for ComfyUI. The converter takes it only under T5's name."""
    original = make(("umt5", GATED, ENCODER), saved)
    path = saved / "config.json"
    path.write_text(path.read_text().replace("UMT5EncoderModel", "T5EncoderModel"))
    convert(saved, store / "m.gguf")
    assert_same_outputs(load_quietly(mount() / names.folder("m"), ENCODER), original)


def save_tokenizer(folder: Path) -> None:
    letters = {chr(ord("!") + i): i for i in range(VOCABULARY - 3)}
    letters |= {"<|endoftext|>": 98, "yes": 99, "no": 100}
    tokenizer = tokenizers.Tokenizer(tokenizers.models.BPE(letters, []))
    fast = transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizer, pad_token="*")
    fast.save_pretrained(folder)


@pytest.mark.parametrize("settings", [rope(), rope() | TIED], ids=["untied", "tied"])
def test_qwen3_reranker_scores_yes_and_no(settings, tmp_path, store, mount):
    saved = tmp_path / "qwen3-reranker"
    original = originals.make("qwen3", settings, saved)
    save_tokenizer(saved)
    convert(saved, store / "m.gguf")
    shutil.copy(saved / "config.json", store)  # It asks for a head that the file may have lost.
    assert "name no classifier" in note(store)
    model = load_quietly(mount() / names.folder("m"), CLASSIFIER)
    ids = torch.randint(10, VOCABULARY, (2, 20))
    expected = original(ids).logits[:, -1, [99, 100]]
    torch.testing.assert_close(model(ids).logits, expected, rtol=0, atol=2e-4)
    assert model.config.id2label == {0: "yes", 1: "no"}


@pytest.mark.parametrize(
    ("case", "mode", "widths"),
    [
        (CASES["bert"], "cls", ()),
        (("qwen3", rope() | TIED, BARE), "lasttoken", ()),
        (("qwen2", rope() | TIED | {"is_causal": False}, BARE), "mean", ()),
        (CASES["gemma-embedding"], "mean", ((64, 4160), (4160, 64))),
    ],
    ids=["bert", "qwen3", "qwen2-both-ways", "gemma-embedding"],
)
def test_sentence_transformers_pools_as_the_original(case, mode, widths, saved, store, mount):
    plain = saved.with_name("plain")
    make(case, plain)
    save_tokenizer(plain)
    dense = [
        modules.Dense(*pair, bias=False, activation_function=None).bfloat16() for pair in widths
    ]
    steps = [
        modules.Transformer(str(plain)),
        modules.Pooling(64, mode),
        *dense,
        modules.Normalize(),
    ]
    original = SentenceTransformer(modules=steps, device="cpu").float()
    original.save(str(saved), create_model_card=False)
    convert(saved, store / "m.gguf", sentence_transformers_dense_modules=True)
    for file in saved.glob("tokenizer*"):
        shutil.copy(file, store)
    folder = mount() / names.folder("m")
    model = SentenceTransformer(str(folder), device="cpu", model_kwargs={"dtype": torch.float32})
    texts = ["short", "LongerThanAnyWindowOfTheseModels"]
    torch.testing.assert_close(model.encode(texts), original.encode(texts), rtol=0, atol=2e-5)
    listed = json.loads((folder / "modules.json").read_text())
    assert [module["type"].split(".")[-1] for module in listed] == [type(s).__name__ for s in steps]


@pytest.mark.parametrize(
    ("case", "key", "value", "cause"),
    [
        ("bert", "pooling_type", 4, '"bert.pooling_type" has a value'),
        ("bert", "pooling_type", 1.5, "should be a whole number"),
        ("bert", "attention.causal", True, "says that it is causal"),
        ("bert", "context_length", 49, '"position_embd.weight" does not fit'),
        ("roberta-classifier", "classifier.output_labels", ["a"], "does not name each output"),
        ("modern-bert", "hidden_activation", "relu", "none of: gelu silu"),
        ("t5", "decoder_block_count", 1, "has no place in T5ForConditionalGeneration"),
    ],
)
def test_what_cannot_be_expressed_is_refused(case, key, value, cause, saved, store):
    _, file = convert_case(case, saved, store)
    file.fields[f"{file.architecture}.{key}"] = value
    file.write(store / "m.gguf")
    assert cause in note(store)
