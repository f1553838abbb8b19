"""The types that are written as described tensors, against NumPy and scikit-learn."""

import json
import os

import numpy as np
import pytest
import torch
from safetensors.torch import load, load_file, save_file

from tests.quantize.research_references import REFERENCES, largest
from tests.quantize.test_command import failure
from tests.quantize.test_real_model import answer, original
from tests.support import names
from tests.support.models import exported
from tests.support.mount import qfs

__all__ = ["original"]

CASES = [
    *((kind, {}) for kind in REFERENCES),
    ("fp6_e2m3", {"group_size": 256}),
    ("codebook", {"levels": 3, "group_size": 16}),
    ("outlier", {"ratio": 0.1, "group_size": 128}),
    ("prune", {"ratio": 0.9}),
]


@pytest.fixture
def write(tmp_path, store):
    def run(tensors, kind, env=None, **options):
        save_file(tensors, tmp_path / "source.safetensors")
        flags = [f"--{key.replace('_', '-')}={value}" for key, value in options.items()]
        output = store / "m.safetensors"
        command = [tmp_path / "source.safetensors", "-t", kind, "-o", output, "--force", "--json"]
        run.report = json.loads(qfs("quantize", *command, *flags, env=env).stdout)
        return output

    return run


@pytest.mark.parametrize("rows", [32, pytest.param(None, marks=pytest.mark.slow)])
@pytest.mark.parametrize(("kind", "options"), CASES, ids=str)
def test_the_error_is_no_more_than_the_reference_s(write, weights, mount, kind, options, rows):
    tensors = {name: weight[:rows].clone() for name, weight in weights.items()}
    output = write(tensors, kind, **options)
    view = load_file(mount("--dtype", "f32") / names.view("m", "f32"))
    noise, signal, ratios = 0, 0, {}
    for name, tensor in tensors.items():
        values = tensor.double().numpy()
        ours = np.linalg.norm(view[name].numpy() - values)
        theirs = np.linalg.norm(REFERENCES[kind](values, **options) - values)
        ratios[name] = round(float(ours / theirs), 4) if ours else 0
        noise, signal = noise + ours**2, signal + np.square(values).sum()
    print(kind, options, ratios)
    assert max(ratios.values()) <= 1.02, ratios
    assert write.report["relative_error"] == pytest.approx((noise / signal) ** 0.5, rel=1e-3)
    assert write.report["output_bytes"] == output.stat().st_size


@pytest.mark.parametrize(("kind", "options"), CASES, ids=str)
def test_odd_tensors_come_back_and_have_the_same_bytes_anywhere(write, kind, options):
    shapes = [(701, 515), (1100, 1), (400, 3), (2, 40001), (2, 300, 256), (3, 5, 111)]
    drawn = {str(shape): torch.randn(shape) for shape in shapes}
    tensors = drawn | {
        "zeros": torch.zeros(40, 64),
        "constant": torch.full((40, 67), -0.375),
        "huge": torch.randn(40, 64) * 1e30,
        "vanishing": torch.randn(4, 256) * torch.tensor([[1e-44], [1e-37], [1e-30], [1e-12]]),
    }
    kept = {"small": torch.randn(3, 5), "vector": torch.randn(2000), "vector.x": torch.randn(1)}
    kept |= {name: torch.randn(64, 64) for name in ("embed.weight", "lm_head.weight", "stem")}
    kept = {name: tensor.bfloat16() for name, tensor in kept.items()} | {"stem.x": torch.arange(3)}
    plain = write(tensors | kept, kind, {"QFS_CPU": "scalar"}, threads=1, **options).read_bytes()
    output = write(tensors | kept, kind, threads=5, **options)
    assert output.read_bytes() == plain
    assert write.report["tensors_kept"] == len(kept)
    view = load(exported(output))
    assert view.keys() == (tensors | kept).keys()
    assert all(torch.equal(view[name], tensor) for name, tensor in kept.items())
    assert not view["zeros"].any()
    assert view["vanishing"].abs().max() < 1e-11
    bound = {"prune": 0.8, "vq": 0.35}.get(kind, 0.11)
    for name in [*drawn, "huge", *([] if kind == "prune" else ["constant"])]:
        exact = tensors[name].double()
        assert (view[name] - exact).norm() < bound * exact.norm(), name


@pytest.mark.parametrize("ratio", [1e-9, 0.03, 0.5, 1 - 1e-9])
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_exactly_the_largest_are_chosen_and_of_equal_ones_the_first(write, dtype, ratio):
    tensors = {"a": torch.randn(300, 333).to(dtype), "ties": torch.ones(300, 256, dtype=dtype)}
    apart = load(write(tensors, "outlier", ratio=ratio).read_bytes())
    assert load(exported(write(tensors, "outlier", ratio=ratio))).keys() == tensors.keys()
    pruned = load_file(write(tensors, "prune", ratio=ratio))
    for name, tensor in tensors.items():
        values, count = tensor.float().numpy(), round(ratio * tensor.numel())
        positions = np.flatnonzero(largest(values, count))
        assert np.array_equal(apart[f"{name}.outlier_indices"], positions)
        assert np.array_equal(pruned[f"{name}.mask"], largest(values, values.size - count))


@pytest.mark.parametrize("kind", REFERENCES)
def test_bad_weights_and_a_full_disk_leave_nothing(tmp_path, store, kind):
    def message(value, **options):
        weights = {"a": torch.randn(300, 256), "b": torch.randn(300, 256)}
        weights["b"][299, 3] = value
        save_file(weights, tmp_path / "bad.sft")
        return failure(tmp_path / "bad.sft", "--type", kind, "-o", store / "out", **options)

    assert 'tensor "b": it has a NaN' in message(float("nan"))
    assert "cannot write it" in message(0, launcher=["prlimit", "--fsize=9000"])
    if kind in ("codebook", "outlier", "prune"):
        assert 'tensor "b": its values are too large' in message(torch.finfo().max)
    assert not os.listdir(store)


@pytest.mark.parametrize(
    "arguments",
    [
        *(f"vq --group-size={size}" for size in (0, 8, 48, 8192, "x")),
        *(f"prune --ratio={ratio}" for ratio in (0, 1, -0.5, "nan", "0.5x")),
        *(f"codebook --levels={levels}" for levels in (0, 5)),
    ],
)
def test_an_option_out_of_range_is_wrong_usage(store, arguments):
    assert ": give a " in failure("m", "-o", store, "--type", *arguments.split(), status=2)


@pytest.mark.slow
@pytest.mark.parametrize("kind", REFERENCES)
def test_transformers_loads_the_folder_through_the_mount(original, store, mount, kind):
    qfs("quantize", original, "--type", kind, "-o", store / "m")
    ours, theirs = answer(mount() / "m" / names.folder("model")), answer(original)
    assert ours.isfinite().all()
    # Two bits, or half the weights, are too few for so small a model.
    assert kind in ("vq", "prune") or theirs.argmax() in ours.topk(5).indices
