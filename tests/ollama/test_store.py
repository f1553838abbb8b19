"""Names, errors, changes, crashes and access, in stores that are laid out by hand."""

import hashlib
import json
import os
import shutil

import pytest
from safetensors.torch import load_file

from tests.mount.test_cli_export_folder import refusal, tree
from tests.mount.test_other_users import guest_can_read, guest_listings, seen_while_swapping
from tests.ollama import originals
from tests.support import handmade, names
from tests.support.crashes import can_resend, kill_worker
from tests.support.daemon import wait_until
from tests.support.mount import qfs, status
from tests.vocabulary import vocabularies

LIBRARY = "registry.ollama.ai/library"
LATEST, BROKEN = names.folder("latest"), names.error("latest")
WEIGHTS = "model.safetensors"
both_modes = pytest.mark.parametrize("options", [[], ["--replace"]], ids=["beside", "replace"])


def weights(name="w"):
    return handmade.gguf(handmade.gguf_tensor(name.encode()))


def blob(store, content):
    return store / "blobs" / f"sha256-{hashlib.sha256(content).hexdigest()}"


def layer(store, kind, content):
    path = blob(store, content)
    path.parent.mkdir(parents=True, exist_ok=True)
    if not path.exists():
        path.write_bytes(content)
    digest = path.name.replace("-", ":")
    return {
        "mediaType": f"application/vnd.ollama.image.{kind}",
        "digest": digest,
        "size": len(content),
    }


def write_manifest(store, path, layers):
    manifest = store / "manifests" / path
    manifest.parent.mkdir(parents=True, exist_ok=True)
    manifest.write_text(json.dumps({"schemaVersion": 2, "layers": layers}))
    return manifest


def tag(store, path=f"{LIBRARY}/m/latest", **contents):
    contents = {"model": weights()} | contents
    return write_manifest(store, path, [layer(store, *item) for item in contents.items()])


def rows(store):
    return {row["model"]: row for row in json.loads(qfs("ls", "--json", store).stdout)}


@both_modes
def test_names(store, mount, options):
    shown = {
        f"{LIBRARY}/m/latest": "m/latest",
        f"{LIBRARY}/m/q4.gguf": "m/q4.gguf",
        f"{LIBRARY}/blobs/latest": f"{LIBRARY}/blobs/latest",
        "registry.ollama.ai/m/other/1b": "m/other/1b",
        "hf.co/m/other/1b": "hf.co/m/other/1b",
        "hf.co/org/repo-GGUF/Q4_K_M": "org/repo-GGUF/Q4_K_M",
    }
    for path in shown:
        tag(store, path, model=weights(path))
    (store / "manifests" / LIBRARY / "m/.DS_Store").touch()
    point = mount(*options)
    assert set(os.listdir(point)) == {"blobs", "manifests", "m", "org"}
    assert set(os.listdir(point / "m")) == {LATEST, names.folder("q4.gguf"), "other"}
    assert os.listdir(point / "m/other") == [names.folder("1b")]
    assert set(os.listdir(point / "blobs")) == set(os.listdir(store / "blobs"))
    assert rows(store).keys() == {names.folder(name) for name in shown.values()}
    for path, name in shown.items():
        assert list(load_file(point / names.folder(name) / WEIGHTS)) == [path]
        assert (point / names.folder(path) / WEIGHTS).samefile(point / names.view(name))
    assert not (point / "m" / names.folder("absent")).exists()
    assert not (point / "absent").exists()


def test_export_writes_a_tags_folder(store, mount, tmp_path):
    manifest = tag(store, system=b"One", projector=weights("v.patch"))
    shown = tree(mount() / "m" / LATEST)
    assert shown.keys() >= {WEIGHTS, "system", f"projector/{WEIGHTS}"}
    qfs("export", manifest, "-o", f"{tmp_path}/tag/")
    assert tree(tmp_path / "tag") == shown
    qfs("export", blob(store, weights()), "-o", f"{tmp_path}/blob/")
    assert tree(tmp_path / "blob") == {WEIGHTS: shown[WEIGHTS]}

    assert "no such tag" in refusal(manifest.with_name("absent"), f"{tmp_path}/out/")
    blob(store, b"One").unlink()
    assert (mount() / "m" / BROKEN).read_text() in refusal(manifest, f"{tmp_path}/out/")
    assert f"m/{BROKEN}".encode() in qfs("ls", "--check", store, check=False).stderr
    assert not (tmp_path / "out").exists()


def test_a_store_further_down_and_another_float_type(store, mount):
    tag(store / "models")
    assert list(load_file(mount("--dtype", "f16") / "models/m/latest-f16" / WEIGHTS)) == ["w"]
    assert list(rows(store)) == [f"models/m/{LATEST}"]


@both_modes
def test_tags_share_their_weights_and_not_the_rest(store, mount, options):
    tag(store, system=b"One", projector=weights("v.patch"))
    licences = [layer(store, "license", text) for text in (b"A", b"B")]
    systems = [layer(store, "system", text) for text in (b"Lost", b"Two")]
    rest = [layer(store, "projector", b"junk"), layer(store, "yet-unknown", b"?")]
    write_manifest(
        store, f"{LIBRARY}/m/v2", [layer(store, "model", weights()), *licences, *systems, *rest]
    )
    point = mount(*options)
    first, second = point / "m" / LATEST, point / "m" / names.folder("v2")
    assert set(os.listdir(first)) == {WEIGHTS, "system", "projector"}
    assert set(os.listdir(second)) == {WEIGHTS, "system", "LICENSE", "LICENSE-2", "projector"}
    assert (first / WEIGHTS).samefile(second / WEIGHTS)
    assert (first / "system").read_text() == "One"
    assert [(second / n).read_text() for n in ("system", "LICENSE", "LICENSE-2")] == ["Two", *"AB"]
    assert os.listdir(first / "projector") == [WEIGHTS]
    assert list(load_file(first / "projector" / WEIGHTS)) == ["v.patch"]
    assert os.listdir(second / "projector") == ["model.error"]
    assert blob(store, b"junk").name in (second / "projector/model.error").read_text()
    qfs("export", blob(store, weights()), "-o", store.parent / WEIGHTS)
    assert (first / WEIGHTS).read_bytes() == (store.parent / WEIGHTS).read_bytes()


def test_an_unknown_architecture_has_its_view_beside_the_folder(store, mount):
    tag(store, model=weights("blk.0.w"), template=b"T")
    name = mount() / "m"
    assert set(os.listdir(name)) == names.added("latest")
    assert set(os.listdir(name / LATEST)) == {names.UNLOADABLE, "template"}
    assert list(load_file(name / names.view("latest"))) == ["blk.0.w"]


def test_parameters_are_laid_over_the_files_own(store, mount, tmp_path):
    fields = vocabularies.byte_level_fields(originals.tokenizer(), "llama-bpe")
    fields |= {"eos_token_id": 1, "general.sampling.top_k": 7, "general.sampling.temp": 0.5}
    vocabularies.write(tmp_path / "m.gguf", fields | {"general.sampling.penalty_repeat": 1.5})
    own = {"eos_token_id": 1, "temperature": 0.5, "top_k": 7, "do_sample": True}
    penalty = {"repetition_penalty": 1.5}
    cases = [
        ({"num_predict": -1, "stop": None, "seed": 3}, own | penalty),
        ({"temperature": 0, "top_p": 0.5}, {"eos_token_id": 1, "temperature": 0} | penalty),
        ({"top_k": -1, "repeat_last_n": 0}, own | {"top_k": 0}),
        ({"stop": ["<s>", "a"]}, own | penalty | {"eos_token_id": [1, 0], "stop": ["<s>", "a"]}),
    ]
    content = (tmp_path / "m.gguf").read_bytes()
    for i, (parameters, _) in enumerate(cases):
        text = "\ufeff" + json.dumps(parameters, indent=1).replace("\n", "\r\n")
        tag(store, f"{LIBRARY}/m/{i}", model=content, params=text.encode())
    point = mount()
    for i, (_, expected) in enumerate(cases):
        assert vocabularies.document(point / "m", "generation_config.json", str(i)) == expected


@both_modes
def test_a_bad_tag_gets_an_error_and_harms_no_other(store, mount, options):
    tag(store)
    (store / "secret.gguf").write_bytes(weights())
    good = layer(store, "model", weights())
    padded = "sha256:/../../" + "./" * 23 + "secret.gguf"
    cases = {
        "outside": ([good | {"digest": "../secret.gguf"}], "64 hexadecimal digits"),
        "padded": ([good | {"digest": padded}], "64 hexadecimal digits"),
        "number": ([good | {"digest": 7}], "64 hexadecimal digits"),
        "missing": ([good | {"digest": "sha256:" + "0" * 64}], "is missing"),
        "short": ([good | {"size": 999}], "should have 999"),
        "adapter": ([good, layer(store, "adapter", weights("lora"))], "layer 2: it is an adapter"),
        "mlx": ([layer(store, "tensor", b"t")], "MLX"),
        "cloud": (None, "name no weights"),
        "twice": ([good, good], "a second model"),
        "untyped": ([good, 1], "mediaType"),
        "many": ([good, *[layer(store, "license", b"A")] * 65], "limit of 64"),
        "params": ([good, layer(store, "params", b'{"top_k": "4"}')], '"top_k" should be'),
        "stop": ([good, layer(store, "params", b'{"stop": "x"}')], '"stop" should be'),
        "junk": ([layer(store, "model", b"no model at all, but text")], "GGUF"),
        "empty": ("", "JSON"),
        "cut": ('{"layers": [', "JSON"),
        "huge": (" " * 2**21, "larger than the limit"),
    }
    for name, (layers, _) in cases.items():
        manifest = write_manifest(store, f"{LIBRARY}/m/{name}", layers)
        if isinstance(layers, str):
            manifest.write_text(layers)
    folder = mount(*options) / "m"
    assert set(os.listdir(folder)) == {LATEST, *map(names.error, cases)}
    assert list(load_file(folder / LATEST / WEIGHTS)) == ["w"]
    listed = rows(store)
    for name, (_, cause) in cases.items():
        [problem] = (folder / names.error(name)).read_text().splitlines()
        assert problem.startswith("blobs/" if name == "junk" else f"manifests/{LIBRARY}/m/{name}: ")
        assert cause in problem
        assert listed[f"m/{names.error(name)}"]["error"] == problem
        assert not (folder / names.folder(name)).exists()
        assert not (folder / names.view(name)).exists()


def test_a_pull_an_update_and_a_removal(store, mount):
    (store / "manifests").mkdir()
    (store / "blobs").mkdir()
    partial = store / "blobs" / f"{blob(store, weights()).name}-partial"
    partial.write_bytes(weights()[:20])
    point = mount()
    assert set(os.listdir(point)) == {"blobs", "manifests"}

    # A copy of a store may bring the manifest first.
    tag(store)
    blob(store, weights()).unlink()
    assert os.listdir(point / "m") == [BROKEN]
    partial.write_bytes(weights())
    partial.rename(blob(store, weights()))
    view = point / "m" / LATEST / WEIGHTS
    wait_until(view.exists, 1)
    assert os.listdir(point / "m") == [LATEST]

    before = view.read_bytes()
    with view.open("rb", buffering=0) as held:
        tag(store, model=weights("newer"))
        blob(store, weights()).unlink()
        wait_until(lambda: b"newer" in view.read_bytes(), 1)
        assert view.stat().st_ino != os.fstat(held.fileno()).st_ino
        shutil.rmtree(store / "manifests" / LIBRARY)
        wait_until(lambda: not (point / "m").exists(), 1)
        os.posix_fadvise(held.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        assert held.read() == before


@both_modes
@pytest.mark.skipif(not can_resend(), reason="needs Linux 6.9")
def test_every_entry_outlives_the_worker(store, mount, tmp_path, options):
    vocabularies.write(
        tmp_path / "m.gguf", vocabularies.byte_level_fields(originals.tokenizer(), "llama-bpe")
    )
    layers = {"model": (tmp_path / "m.gguf").read_bytes(), "projector": weights("v")}
    tag(store, "hf.co/org/m/latest", **layers, template=b"T", params=b'{"top_k": 3}')
    tag(store, "hf.co/org/m/bad", adapter=b"A")
    point = mount(*options)
    paths = [point / "org", *(point / "org").rglob("*")]
    expected = {WEIGHTS, "generation_config.json", "template", "projector", names.error("bad")}
    assert expected <= {path.name for path in paths}
    assert status(point)["decoded_bytes"] == 0

    def read(path):
        return sorted(os.listdir(path)) if path.is_dir() else path.read_bytes()

    before = [(path.stat().st_ino, read(path)) for path in paths]
    # These hold no file open, so the next worker has only each inode's path to go by.
    places = [os.open(path, os.O_PATH) for path in paths]
    try:
        kill_worker(point)
        again = [type(point)(f"/proc/self/fd/{place}") for place in places]
        assert [(path.stat().st_ino, read(path)) for path in again] == before
    finally:
        for place in places:
            os.close(place)


@pytest.mark.skipif(os.geteuid() != 0, reason="acting as another user needs root")
@pytest.mark.parametrize(
    "private",
    [None, "manifest", "weights", "system", "blobs", "manifests", f"manifests/{LIBRARY}/m"],
)
def test_other_users_get_no_more_than_the_store_gives(store, mount, tmp_path, private):
    files = {"manifest": tag(store, system=b"Secret"), "weights": blob(store, weights())}
    files["system"] = blob(store, b"Secret")
    if private:
        files.get(private, store / private).chmod(0o700)
    point = mount("--allow-other")
    for name in (WEIGHTS, "system"):
        assert guest_can_read(point / "m" / LATEST / name, tmp_path) == (private is None)
        assert (point / "m" / LATEST / name).read_bytes()
    # Everyone may list the top.
    assert ("m" in os.listdir(point)) == (private != "manifests")


@pytest.mark.skipif(os.geteuid() != 0, reason="acting as another user needs root")
def test_swapping_in_a_private_name_never_lists_its_tags(store, mount, tmp_path):
    public, private = tag(store).parent, tag(store, f"{LIBRARY}/vault/secret").parent
    private.chmod(0o700)
    folder = mount("--allow-other") / "m"
    seen = seen_while_swapping(public, private, lambda: guest_listings(folder, tmp_path))
    assert LATEST in seen
    assert not any("secret" in name for name in seen)
