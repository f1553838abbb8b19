"""Which projector a model gets, as the store changes too."""

import copy
import json
import os

import pytest
from safetensors.torch import load, load_file

from tests.architectures import editing, vision
from tests.architectures.vision_cases import CASES
from tests.ollama.test_store import LATEST, tag
from tests.support import names
from tests.support.crashes import can_resend, kill_worker
from tests.support.daemon import wait_until
from tests.support.models import exported
from tests.support.mount import qfs
from tests.support.reading import reader

MARKED = "vision_tower.vision_model.post_layernorm.bias"
MODEL = "Foo-4B-it-Q4_K_M"


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("gemma3")
    vision.convert_both(CASES["gemma3"], folder, folder)
    return editing.read(folder / "m.gguf"), editing.read(folder / vision.PROJECTOR)


@pytest.fixture
def put(files, store):
    """Writes the model or the projector, as the name says. A projector is known by its mark."""

    def write(name, mark=1, fields=None, tensors=None):
        is_projector = "mmproj" in name.lower()
        file = copy.deepcopy(files[is_projector])
        if is_projector:
            file.tensors["v.post_ln.bias"] = editing.floats([mark] * 32)
        file.fields |= fields or {}
        file.tensors |= tensors or {}
        path = store / name
        path.parent.mkdir(parents=True, exist_ok=True)
        return file.write(store.parent / "new").replace(path)

    return write


def mark_in(tensors):
    return tensors[MARKED][0].item() if MARKED in tensors else None


def mark_of(path):
    return mark_in(load(exported(path)))


@pytest.mark.parametrize(
    ("name", "mark"),
    [
        ("mmproj-F16.gguf", 1),
        ("mmproj.gguf", 1),
        ("mmproj-model-f16.gguf", 1),
        ("mmproj-Foo-4B-it-bf16.gguf", 1),
        ("Foo-4B-it.mmproj-Q8_0.gguf", 1),
        ("foo4b_it-MMPROJ.GGUF", 1),
        ("mmproj-Foo-4B-f32.gguf", 1),
        ("mmproj-Foo-14B-it-f16.gguf", None),
        ("mmproj-Foo-4B-it-tuned-f16.gguf", None),
        ("mmproj-Bar-f16.gguf", None),
    ],
)
def test_names(name, mark, put):
    put(name)
    assert mark_of(put(f"{MODEL}.gguf")) == mark


def test_each_quantization_gets_the_closest_and_most_precise_that_fits(put):
    def padded(size):
        return {"general.description": "x" * size}

    put("mmproj-F32.gguf", 1, padded(3000))
    put("mmproj-Foo-4B-it-Q8_0.gguf", 2)
    put("mmproj-Foo-4B-it-f16.gguf", 3, padded(1000))
    put("mmproj-Foo-4B-it-f32.gguf", 4, padded(2000) | {"clip.vision.projection_dim": 32})
    models = [put(f"Foo-4B-it{end}.gguf") for end in ("-UD-IQ2_XXS", ".i1-Q4_K_M", "-BF16")]
    assert [mark_of(model) for model in models] == [3, 3, 3]


def test_a_projector_with_no_models_name_goes_by_its_metadata(put, store):
    put("mmproj-F16.gguf", 1, {"general.name": "Foo"})
    tuned = put("Tuned-Q8_0.gguf", fields={"general.name": "Tuned"})
    put("Tuned-UD-Q4_K_XL.gguf", fields={"general.name": "Tuned"})
    assert mark_of(tuned) == 1
    foo = put("Foo-Q8_0.gguf", fields={"general.name": "FOO"})
    assert (mark_of(foo), mark_of(tuned)) == (1, None)
    assert 'it is for "Foo"' in vision.notes(store)[tuned.name]


def test_quantizations_in_folders_get_the_projector_above(put, mount):
    put("repo/mmproj-F16.gguf", 1)
    put("repo/mmproj-Bar-f16.gguf", 2)
    expected = {"UD-Q4_K_XL/Foo": 1, "BF16/Foo": 1, "Bar-Q8_0/Bar": 2}
    expected |= {"Foo-Q8_0/Foo": None, "other/Foo": None}
    point = mount()
    for label, mark in expected.items():
        assert mark_of(put(f"repo/{label}.gguf")) == mark
        assert mark_in(load_file(point / "repo" / names.view(label))) == mark


@pytest.mark.parametrize(
    ("fields", "tensors", "cause"),
    [
        ({"clip.vision.projection_dim": 32}, {}, "another width"),
        ({"clip.projector_type": "idefics3"}, {}, '"idefics3" is not known to go with gemma3'),
        ({"clip.projector_type": 5}, {}, "clip.projector_type"),
        ({"clip.vision.window_size": 4}, {}, '"clip.vision.window_size" has a value'),
        ({"clip.has_audio_encoder": True}, {}, '"clip.has_audio_encoder" has a value'),
        ({"clip.use_gelu": False}, {}, "not GELU"),
        ({"clip.vision.block_count": 4}, {}, 'lacks the tensor "v.blk.3.'),
        ({"clip.vision.patch_size": 0}, {}, "patch_size"),
        ({"clip.vision.image_mean": [0.5]}, {}, "too few items"),
        ({}, {"v.extra": editing.floats([1])}, '"v.extra" has no place'),
    ],
)
def test_a_projector_that_does_not_fit_leaves_the_text_model(fields, tensors, cause, put, store):
    model = put("m.gguf")
    alone = exported(model)
    put("mmproj.gguf", 1, fields, tensors)
    note = vision.notes(store)["m.gguf"]
    assert "the mmproj.gguf beside it is not joined" in note
    assert cause in note
    assert exported(model) == alone


def test_the_vocabulary_must_have_the_image_tokens(files, put, store):
    tokens = files[0].fields["tokenizer.ggml.tokens"]
    put("m.gguf", fields={"tokenizer.ggml.tokens": [t.replace("end_of", "x") for t in tokens]})
    put("mmproj.gguf")
    assert "lacks the token <end_of_image>" in vision.notes(store)["m.gguf"]


def test_raw_names_join_nothing(put):
    model = put("m.gguf")
    alone = exported(model, "--raw-names")
    put("mmproj.gguf")
    assert exported(model, "--raw-names") == alone


def test_changes_of_the_projector_show(put, store, mount):
    put("m.gguf")
    folder = mount() / names.folder("m")

    def shows(mark):
        kind = json.loads((folder / "config.json").read_text())["model_type"]
        return (
            mark_in(load((folder / "model.safetensors").read_bytes())) == mark
            and kind == ("gemma3" if mark else "gemma3_text")
            and ("preprocessor_config.json" in os.listdir(folder)) == bool(mark)
        )

    assert shows(None)
    for mark in (1, 2):
        path = put("mmproj-F16.gguf", mark)
        wait_until(lambda: shows(mark))  # noqa: B023
    whole = path.read_bytes()
    path.unlink()
    wait_until(lambda: shows(None))
    # A download that ends changes no name in the folder.
    path.write_bytes(whole[:-1000])
    assert "truncated" in vision.notes(store)["m.gguf"]
    assert path.name in os.listdir(folder.parent)
    assert shows(None)
    with path.open("ab") as file:
        file.write(whole[-1000:])
    wait_until(lambda: shows(2))


def test_a_projector_is_joined_once_its_download_ends(put, store, mount):
    put("m.gguf")
    put("mmproj.gguf")
    progress = store / "mmproj.gguf.st"
    progress.touch()
    view = mount() / names.view("m")
    assert mark_in(load(view.read_bytes())) is None
    assert "still being downloaded" in vision.notes(store)["m.gguf"]
    progress.unlink()
    wait_until(lambda: mark_in(load(view.read_bytes())) == 1)


def test_a_shared_mount_takes_no_projector_from_above_its_store(put, store, mount):
    put("mmproj.gguf")
    folder = put("Q8_0/m.gguf").parent
    assert mark_in(load_file(mount(source=folder) / names.view("m"))) == 1
    assert mark_in(load_file(mount("--allow-other", source=folder) / names.view("m"))) is None


def test_another_models_projector_leaves_the_view_as_it_is(put, mount):
    put("m.gguf")
    point = mount()
    before = (point / names.view("m")).stat().st_ino
    put("mmproj.gguf", 1, {"clip.vision.projection_dim": 32})
    wait_until(lambda: names.view("mmproj") in os.listdir(point))
    assert (point / names.view("m")).stat().st_ino == before


@pytest.mark.skipif(not can_resend(), reason="this kernel cannot resend requests")
def test_an_open_view_outlasts_its_projector_and_its_worker(put, mount):
    projector, model = put("mmproj.gguf"), put("m.gguf")
    expected = exported(model)
    point = mount()
    with reader(point / names.view("m"), "direct") as read:
        projector.unlink()
        kill_worker(point)
        assert read(0, len(expected)) == expected
        wait_until(lambda: mark_in(load((point / names.view("m")).read_bytes())) is None)


def test_a_twin_and_an_exported_folder_have_both(put, mount, tmp_path):
    put("mmproj-F16.gguf")
    put("m-Q4_0.gguf")
    qfs("export", put("m-Q8_0.gguf"), "-o", f"{tmp_path}/out/")
    for folder in (mount("--replace"), tmp_path / "out"):
        assert mark_in(load_file(folder / "model.safetensors")) == 1
        assert (folder / "preprocessor_config.json").exists()


def test_each_tag_of_ollamas_has_its_own_projector(put, mount, tmp_path):
    model, library = put("m.gguf").read_bytes(), tmp_path / "ollama"
    path = "registry.ollama.ai/library/{}/latest".format
    tag(library, path("blind"), model=model)
    for mark in (1, 2):
        tag(library, path(f"m{mark}"), model=model, projector=put("mmproj.gguf", mark).read_bytes())
    point = mount(source=library)
    for name, mark in (("m1", 1), ("blind", None), ("m2", 2)):
        assert mark_in(load_file(point / name / LATEST / "model.safetensors")) == mark
        assert (point / name / LATEST / "processor_config.json").exists() == bool(mark)
