"""diffusers loads a whole pipeline from one path, and a GGUF's view as a single file."""

import contextlib
import logging.handlers
import re
import shutil

import diffusers
import pytest
import torch
import transformers
from huggingface_hub import save_torch_state_dict
from safetensors.torch import load_file

from tests.architectures import editing
from tests.clients import hub, repositories
from tests.support import names, oracle_bnb
from tests.support.tensors import assert_same

WEIGHTS = "diffusion_pytorch_model.safetensors"


@contextlib.contextmanager
def no_warnings():
    """Neither library does more than warn of a missing or an unexpected key."""
    log = logging.handlers.BufferingHandler(1000)
    log.setLevel(logging.WARNING)
    loggers = [logging.getLogger(name) for name in ("diffusers", "transformers")]
    for logger in loggers:
        logger.addHandler(log)
    try:
        yield
    finally:
        for logger in loggers:
            logger.removeHandler(log)
    assert [record.getMessage() for record in log.buffer] == []


def tiny_flux():
    """Its VAE is in F32, which rounding would change."""
    text = {"vocab_size": repositories.VOCABULARY, "eos_token_id": 1, "pad_token_id": 1}
    clip = transformers.CLIPTextConfig(
        **text, bos_token_id=0, hidden_size=32, num_hidden_layers=1, intermediate_size=32
    )
    t5 = transformers.T5Config(**text, d_model=64, d_kv=16, d_ff=128, num_layers=2, num_heads=4)
    transformer = diffusers.FluxTransformer2DModel(
        in_channels=16,
        num_layers=1,
        num_single_layers=1,
        attention_head_dim=32,
        num_attention_heads=2,
        joint_attention_dim=64,
        pooled_projection_dim=32,
        axes_dims_rope=(8, 12, 12),
    )
    return diffusers.FluxPipeline(
        scheduler=diffusers.FlowMatchEulerDiscreteScheduler(),
        vae=diffusers.AutoencoderKL(block_out_channels=(32,), shift_factor=0.1),
        text_encoder=transformers.CLIPTextModel(clip).half(),
        tokenizer=repositories.tokenizer(model_max_length=16),
        text_encoder_2=transformers.T5EncoderModel(t5).bfloat16(),
        tokenizer_2=repositories.tokenizer(model_max_length=16),
        transformer=transformer.bfloat16(),
    )


def nf4_for_diffusers(folder, plain):
    """diffusers quantizes only on a GPU, so this calls bitsandbytes for it."""
    stored = load_file(plain / WEIGHTS)
    for name in [name for name, weight in stored.items() if weight.ndim == 2]:
        stored |= oracle_bnb.quantize(name, stored[name])[0]
    repositories.save_weights(stored, folder / WEIGHTS)
    settings = diffusers.BitsAndBytesConfig(load_in_4bit=True, bnb_4bit_quant_type="nf4")
    repositories.update_config(folder, quantization_config=settings.to_dict())
    repositories.save_weights(oracle_bnb.decode_file(folder / WEIGHTS), plain / WEIGHTS)


def draw(name, **where):
    """An image, and every weight that went into it."""
    with no_warnings():
        pipeline = diffusers.DiffusionPipeline.from_pretrained(
            str(name), dtype=torch.float32, **where
        )
    results = {
        f"{component}.{name}": weight
        for component, model in pipeline.components.items()
        if isinstance(model, torch.nn.Module)
        for name, weight in model.state_dict().items()
    }
    options = {"height": 16, "width": 16, "num_inference_steps": 2, "max_sequence_length": 16}
    noise = torch.Generator().manual_seed(0)
    return results | {"image": pipeline("Tea?", generator=noise, output_type="pt", **options)[0]}


@pytest.fixture(scope="module")
def flux(tmp_path_factory):
    """A store with the pipeline org/flux/, its decoded copy plain/, and what both must give."""
    torch.manual_seed(0)
    store = tmp_path_factory.mktemp("store")
    plain = store / "plain"
    tiny_flux().save_pretrained(plain)
    folder = shutil.copytree(plain, store / "org" / "flux")
    nf4_for_diffusers(folder / "transformer", plain / "transformer")
    repositories.nf4_by_transformers(
        transformers.T5EncoderModel, folder / "text_encoder_2", plain / "text_encoder_2"
    )
    expected = draw(plain)
    assert expected["image"].std() > 0.01
    return store, expected


@pytest.mark.parametrize(("options", "name"), [([], names.folder("flux")), (["--replace"], "flux")])
def test_a_pipeline_loads_from_one_path(flux, mount, options, name):
    store, expected = flux
    assert_same(draw(mount(*options, source=store) / "org" / name), expected)


def test_an_ordinary_mount_adds_nothing_that_passes_for_a_variant(flux, mount):
    store, expected = flux
    folder = mount(source=store) / "plain"
    assert (folder / "vae" / names.view("diffusion_pytorch_model")).is_file()
    assert_same(draw(folder), expected)


def test_a_pipeline_loads_by_hub_name(flux, store, mount):
    published, expected = flux
    with hub.serving(published) as endpoint:
        hub.download(endpoint, "org/flux", store)
    assert_same(draw("org/flux", cache_dir=mount("--replace"), local_files_only=True), expected)


def save_in_shards(tensors, folder, variant):
    ending = f".{variant}" if variant else ""
    pattern = "diffusion_pytorch_model{suffix}" + ending + ".safetensors"
    save_torch_state_dict(tensors, folder, filename_pattern=pattern, max_shard_size="50KB")
    index = folder / (pattern.format(suffix="") + ".index.json")
    index.rename(folder / f"{WEIGHTS}.index{ending}.json")


@pytest.mark.parametrize(
    ("variant", "is_quantized"), [(None, True), ("fp16", True), ("fp16", False)]
)
def test_a_component_in_shards_loads_by_its_variant(flux, store, mount, variant, is_quantized):
    """The plain variant is beside the quantized default."""
    folder = shutil.copytree(flux[0] / "org" / "flux" / "transformer", store / "transformer")
    expected = oracle_bnb.decode_file(folder / WEIGHTS)
    if is_quantized:
        save_in_shards(load_file(folder / WEIGHTS), folder, variant)
        (folder / WEIGHTS).unlink(missing_ok=True)
    else:
        expected = {name: -weight for name, weight in expected.items()}
        save_in_shards(expected, folder, variant)
    with no_warnings():
        model = diffusers.FluxTransformer2DModel.from_pretrained(
            mount("--replace") / "transformer", variant=variant, dtype=torch.bfloat16
        )
    assert_same(model.state_dict(), expected)


# From diffusers' names to those of Wan's own release, which its GGUF files have.
WAN_NAMES = {
    r"condition_embedder\.(time|text)_embedder\.linear_1": r"\1_embedding.0",
    r"condition_embedder\.(time|text)_embedder\.linear_2": r"\1_embedding.2",
    r"condition_embedder\.time_proj": "time_projection.1",
    r"^scale_shift_table": "head.modulation",
    r"scale_shift_table": "modulation",
    r"proj_out": "head.head",
    r"attn1": "self_attn",
    r"attn2": "cross_attn",
    r"to_out\.0": "o",
    r"to_([qkv])": r"\1",
    r"ffn\.net\.(\d)(\.proj)?": r"ffn.\1",
    r"norm2": "norm3",
}


def wan_name(name):
    for pattern, replacement in WAN_NAMES.items():
        name = re.sub(pattern, replacement, name)
    return name


def predict(checkpoint, config):
    with no_warnings():
        model = diffusers.WanTransformer3DModel.from_single_file(
            checkpoint, config=str(config), dtype=torch.bfloat16, local_files_only=True
        )
    noise = torch.Generator().manual_seed(0)
    video, text = (torch.randn(s, generator=noise) for s in ((1, 16, 2, 8, 8), (1, 5, 32)))
    with torch.no_grad():
        prediction = model(video.bfloat16(), torch.tensor([500]), text.bfloat16()).sample
    assert prediction.isfinite().all()
    return model.state_dict() | {"prediction": prediction}


@pytest.mark.parametrize(
    ("options", "name"), [([], names.view("wan-Q5_1")), (["--replace"], "wan-Q5_1.safetensors")]
)
def test_a_view_of_a_gguf_loads_as_a_single_file(store, tmp_path, mount, options, name):
    """It has a tensor of five dimensions, and F32 tensors that diffusers does not round."""
    torch.manual_seed(0)
    model = diffusers.WanTransformer3DModel(
        num_attention_heads=2, attention_head_dim=32, text_dim=32, ffn_dim=128, num_layers=2
    )
    model.save_config(tmp_path / "config")
    blocks = {
        wan_name(key): repositories.to_blocks(weight + torch.randn_like(weight) / 50, "Q5_1")
        for key, weight in model.state_dict().items()
    }
    editing.File("wan", {}, blocks).write(store / "wan-Q5_1.gguf")
    decoded = {
        key: tensor.unrounded() if tensor.kind.name == "F32" else tensor.decode()
        for key, tensor in blocks.items()
    }
    actual = predict(str(mount(*options) / name), tmp_path / "config")
    assert_same(actual, predict(decoded, tmp_path / "config"))
