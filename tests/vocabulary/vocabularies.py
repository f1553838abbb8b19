"""GGUF files that hold a vocabulary, and texts to try them on."""

import io
import json
import struct

import gguf
import pytest
import sentencepiece
from sentencepiece import sentencepiece_model_pb2
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers
from transformers import AutoTokenizer, PreTrainedTokenizerFast

from tests.support import handmade, names
from tests.support.real_model import CONVERTER

NORMAL, UNKNOWN, CONTROL, USER_DEFINED, UNUSED, BYTE = range(1, 7)

TEXTS = [
    "",
    " ",
    "Hello world",
    " Hello,  world!   It's 3.14159, or 1234567 of them.",
    "I'VE said we'll go; they'Re gone, 'tis DON'T and O'Neill's",
    "camelCaseWord HTTPServer snake_case x86_64 a/b//c ./run --flag=1",
    "one\n\ntwo \n three\r\n\tfour;\n/five!\n\n  \n     six    ",
    "if (a<=b) { return $x+y^2|z; } `q` #tag @you",
    "caf\u00e9 na\u00efve \u043f\u0440\u0438\u0432\u0435\u0442 \u00bd \u0663\u0664",
    "\u4f60\u597d\u4e16\u754cabc\u3053\u3093\u306b\u3061\u306f\u3002\ud55c\uad6d\uc5b4 12\u5e74",
    "\u0928\u092e\u0938\u094d\u0924\u0947 \U0001f999\U0001f680 \u00a0 end",
]


def encode_value(value):
    """A GGUF type and its bytes. Unlike gguf-py, this takes any bytes and empty lists."""
    kinds = gguf.GGUFValueType
    if isinstance(value, list):
        items = [encode_value(item) for item in value]
        head = struct.pack("<IQ", items[0][0] if items else kinds.STRING, len(items))
        return kinds.ARRAY, head + b"".join(content for _, content in items)
    if isinstance(value, bool):
        return kinds.BOOL, bytes([value])
    if isinstance(value, int):
        return kinds.INT32, struct.pack("<i", value)
    if isinstance(value, float):
        return kinds.FLOAT32, struct.pack("<f", value)
    return kinds.STRING, handmade.gguf_string(value.encode() if isinstance(value, str) else value)


def write(path, fields, rows=0):
    """Keys without a dot are under tokenizer.ggml, and None leaves one out."""
    encoded = []
    for key, value in ({"general.architecture": "llama"} | fields).items():
        if value is not None:
            kind, content = encode_value(value)
            name = key if "." in key else f"tokenizer.ggml.{key}"
            kind = handmade.U32 if kind == gguf.GGUFValueType.INT32 else kind
            encoded.append(handmade.gguf_field(name.encode(), content, kind))
    tensors = [handmade.gguf_tensor(b"token_embd.weight", (8, rows))] if rows else []
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(handmade.gguf(*tensors, fields=encoded, data_size=32 * rows))


def load(point, label="m"):
    return AutoTokenizer.from_pretrained(point / names.folder(label))


def shipped(name):
    """A file or folder of llama.cpp's source."""
    if not (CONVERTER / name).exists():
        pytest.skip(f"llama.cpp's {name} is not in {CONVERTER}; tests/run.sh puts it there")
    return CONVERTER / name


def published(model):
    """Its tokenizer.json as written. AutoTokenizer would drop SmolLM2's splitting of digits."""
    return PreTrainedTokenizerFast.from_pretrained(model)


def document(point, name, label="m"):
    return json.loads((point / names.folder(label) / name).read_text(encoding="utf-8"))


def byte_level_fields(tokenizer, pre):
    """What GGUF keeps of a tokenizer of the tokenizers library."""
    ids = tokenizer.get_vocab()
    added = tokenizer.get_added_tokens_decoder()
    kinds = {id_: CONTROL if token.special else USER_DEFINED for id_, token in added.items()}
    return {
        "model": "gpt2",
        "pre": pre,
        "tokens": sorted(ids, key=ids.get),
        "token_type": [kinds.get(id_, NORMAL) for id_ in range(len(ids))],
        "merges": [" ".join(pair) for pair in json.loads(tokenizer.to_str())["model"]["merges"]],
    }


def train_byte_level(texts, size):
    """Its merges cross every border between words, so that any other split gives other ids."""
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    tokenizer.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        vocab_size=size,
        special_tokens=["<s>", "</s>"],
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    tokenizer.train_from_iterator(texts, trainer)
    return tokenizer


def train_sentencepiece(texts, **options):
    """A tokenizer.model, trained as Llama's was unless `options` say otherwise."""
    llama = {
        "model_type": "bpe",
        "byte_fallback": True,
        "normalization_rule_name": "identity",
        "remove_extra_whitespaces": False,
    }
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(texts),
        model_writer=model,
        vocab_size=700,
        hard_vocab_limit=False,
        split_digits=True,
        allow_whitespace_only_pieces=True,
        num_threads=1,
        minloglevel=2,
        **(llama | options),
    )
    return model.getvalue()


def sentencepiece_fields(model):
    pieces = sentencepiece_model_pb2.ModelProto.FromString(model).pieces
    return {
        "model": "llama",
        "tokens": [
            piece.piece.replace("\u2581", " ") if piece.type == USER_DEFINED else piece.piece
            for piece in pieces
        ],
        "token_type": [piece.type for piece in pieces],
        "scores": [-1000.0 if piece.type == USER_DEFINED else piece.score for piece in pieces],
    }
