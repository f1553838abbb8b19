"""A random store, and random changes to it. Each change is one system call on the store."""

import itertools
import os
import random
import tempfile
from collections.abc import Callable
from pathlib import Path

import torch
from safetensors.torch import load, save

from tests.support import crowd, names, oracle_gguf, synthetic
from tests.support.models import exported, write_files
from tests.support.reference import Library, Stamp, canonical, stamp
from tests.support.tensors import LARGE, assert_same, to_bf16

SHARDS = ("s-00001-of-00002.safetensors", "s-00002-of-00002.safetensors")
# The names that each sort of file goes by. They clash with each other, and with what qfs adds.
NAMES = {
    "gguf": ("m.gguf", "n.gguf", "o.gguf"),
    "safetensors": ("m.safetensors", "n.sft", "p.safetensors"),
    "crowd": ("crowd.safetensors",),
    "first": SHARDS[:1],
    "second": SHARDS[1:],
    "config": ("config.json",),
    "bf16": (names.view("m"), names.view("p")),
    "text": ("notes.txt", ".hidden", names.error("n"), "o.gguf.aria2", f"{SHARDS[1]}.aria2"),
}
WEIGHTS = (6, 6, 2, 2, 2, 2, 1, 3)
FOLDERS = ("a", "b", "c", names.folder("o"))
SORT_OF = {name: sort for sort, group in NAMES.items() for name in group}
Stock = dict[str, list[bytes]]


def make_stock(folder: Path) -> tuple[Stock, Library]:
    """Contents for each sort of name, mostly in pairs of one size, and the views of the sound."""
    stock: Stock = {sort: [] for sort in NAMES}
    views: dict[tuple[bytes, ...], bytes | None] = {}

    def add(sort: str, path: Path) -> bytes:
        stock[sort].append(path.read_bytes())
        views[stock[sort][-1],] = view = exported(path)
        return view

    for _ in range(2):
        # The largest is worth running ahead in.
        for kind, count in (("Q4_K", 10), ("Q8_0", 1), ("Q6_K", 2)):
            tensors = {f"{i}": oracle_gguf.random_blocks(kind, LARGE) for i in range(count)}
            expected = oracle_gguf.write(folder / "m.gguf", tensors)
            assert_same(load(add("gguf", folder / "m.gguf")), expected)
        halves = torch.rand(LARGE).half()
        write_files(folder, {"m.sft": save({"w": halves, "kept": to_bf16(halves)})})
        expected = dict.fromkeys(("w", "kept"), to_bf16(halves))
        assert_same(load(add("safetensors", folder / "m.sft")), expected)
        for sort in ("first", "second"):
            stock[sort].append(save({sort: torch.rand(300, 500)}))
        stock["bf16"].append(save({"w": torch.rand(99).bfloat16()}))
    for layout, seed in itertools.product(synthetic.LAYOUTS, range(2)):
        add("safetensors", synthetic.write_model(folder, "m", layout, {"w": LARGE}, seed))
    for seed in range(2):
        content, expected = crowd.crowd(crowd.random_kinds(seed))
        write_files(folder, {"crowd/m.safetensors": content, "crowd/config.json": crowd.CONFIG})
        assert_same(load(add("crowd", folder / "crowd" / "m.safetensors")), expected)
    for parts in itertools.product(stock["first"], stock["second"]):
        write_files(folder, dict(zip(SHARDS, parts, strict=True)))
        views[parts] = exported(folder / SHARDS[0])
    views |= {(content,): None for content in stock["bf16"]}
    stock["safetensors"] += [stock["bf16"][0], b"not a model"]
    stock["gguf"].append(b"GGUF")
    stock["text"] = [b"", b"one" * 99999, b"two" * 99999]

    dtypes = dict.fromkeys(("dtype", "torch_dtype"), "bfloat16")
    configs = {canonical({"a": a}): canonical({"a": a, **dtypes}) for a in range(4)}
    configs[crowd.CONFIG] = canonical(dtypes)
    stock["config"] = [*configs, b"{", canonical({"quantization_config": {"quant_method": "new"}})]
    return stock, Library(views, configs, dict.fromkeys(stock["crowd"], crowd.CONFIG))


class RandomStore:
    def __init__(self, store: Path, spare: Path, stock: Stock, rng: random.Random) -> None:
        """`spare` is outside the store, on the same filesystem."""
        self.store, self.spare, self.stock, self.rng = store, spare, stock, rng
        self.written: set[Stamp] = set()
        """What files were before they were written into."""
        self._fill(store)
        write_files(
            store / "crowded",
            {NAMES["crowd"][0]: rng.choice(stock["crowd"]), "config.json": crowd.CONFIG},
        )
        for change in [self.add_folder] * 4 + [self.link] * 4:
            change()

    def change(self) -> str:
        changes: dict[Callable[[], object], int] = {
            self.add_or_replace: 5,
            self.rename: 3,
            self.delete: 2,
            self.chmod: 2,
            self.rewrite: 4,
            self.truncate: 1,
            self.link: 2,
            self.add_folder: 1,
            self.move_folder: 1,
        }
        [change] = self.rng.choices(list(changes), list(changes.values()))
        return f"{change.__name__} {change()}"

    def _new(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.spare)) / "new"

    def _sort(self) -> str:
        return self.rng.choices(list(NAMES), WEIGHTS)[0]

    def _folder(self) -> Path:
        return self.rng.choice(sorted(Path(folder) for folder, _, _ in os.walk(self.store)))

    def _place(self, sort: str) -> Path:
        return self._folder() / self.rng.choice(NAMES[sort])

    def _file(self) -> Path:
        """A regular file, or a link to one."""
        paths = (Path(top, name) for top, _, files in os.walk(self.store) for name in files)
        files = sorted(path for path in paths if path.is_file())
        return self.rng.choice(files) if files else self.add_or_replace()

    def _fill(self, folder: Path) -> None:
        sorts = [self._sort() for _ in range(4)] + ["first", "second"] * self.rng.randrange(2)
        choose = self.rng.choice
        write_files(folder, {choose(NAMES[sort]): choose(self.stock[sort]) for sort in sorts})

    def add_or_replace(self) -> Path:
        sort, new = self._sort(), self._new()
        new.write_bytes(self.rng.choice(self.stock[sort]))
        return new.rename(self._place(sort))

    def rename(self) -> object:
        path = self._file()
        return path, path.rename(self._place(SORT_OF[path.name]))

    def delete(self) -> object:
        path = self._file()
        path.unlink()
        return path

    def chmod(self) -> object:
        path = self._file()
        path.chmod(self.rng.choice((0o600, 0o640, 0o644, 0o755)))
        return path

    def rewrite(self) -> object:
        path = self._file()
        size = path.stat().st_size
        alike = [content for content in self.stock[SORT_OF[path.name]] if len(content) == size]
        self.written.add(stamp(path))
        with path.open("r+b", buffering=0) as file:
            file.write(self.rng.choice(alike or [bytes(size)]))
        return path

    def truncate(self) -> object:
        path = self._file()
        self.written.add(stamp(path))
        os.truncate(path, self.rng.randint(0, path.stat().st_size // 2))
        return path

    def link(self) -> object:
        """To a file, a folder, a name that may be missing or its own, or out of the store."""
        sort, new, file = self._sort(), self._new(), self._file()
        outside = new.with_name("outside")
        outside.write_bytes(self.rng.choice(self.stock[sort]))
        choices: list[tuple[Path, Path]] = [
            (file, self._place(SORT_OF[file.name])),
            (self._folder(), self._folder() / "link"),
            (Path(self.rng.choice(NAMES[sort])), self._place(sort)),
            (outside, self._place(sort)),
        ]
        target, place = self.rng.choice(choices)
        new.symlink_to(target)
        return new.rename(place), target

    def add_folder(self) -> object:
        new, place = self._new(), self._folder() / self.rng.choice(FOLDERS)
        self._fill(new)
        return place.exists() or new.rename(place)

    def move_folder(self) -> object:
        folder, place = self._folder(), self._folder() / self.rng.choice(FOLDERS)
        if place.exists() or place.is_relative_to(folder):
            place = self._new()
        return folder == self.store or (folder, folder.rename(place))
