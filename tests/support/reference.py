"""What a mount must show for a store, as docs/usage.md, semantics.md and sharing.md say it.

It parses nothing: a model is sound if its files hold bytes that a Library has been told of.
"""

import json
import os
import re
import stat
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from tests.support import names

Stamp = tuple[int, int, int]
Tree = dict[Path, "Shown"]
MODEL = re.compile(
    r"(?P<stem>.+?)(?P<part>-0000[12]-of-00002)?(?P<extension>\.(gguf|sft|safetensors))"
)


def stamp(path: Path) -> Stamp:
    """A write into the file changes this. Renaming and chmod do not."""
    found = path.stat()
    return found.st_ino, found.st_size, found.st_mtime_ns


@dataclass(frozen=True)
class Shown:
    kind: str  # folder, file, view, config or error
    content: bytes | None = field(default=None, repr=False)  # a config's is canonical()
    mode: int = 0
    sources: frozenset[Stamp] = frozenset()
    history: tuple[object, ...] = ()  # differs after any change to what is behind it
    is_listed: bool = field(default=True, compare=False)


def canonical(config: Mapping[str, object]) -> bytes:
    return json.dumps(config, sort_keys=True).encode()


@dataclass
class Library:
    views: dict[tuple[bytes, ...], bytes | None]  # by the model's parts; None if it needs no view
    configs: dict[bytes, bytes]  # those that qfs accepts, and what the folder makes of each
    needs: dict[bytes, bytes]  # the config that a file cannot be decoded without


@dataclass
class Reference:
    store: Path
    library: Library
    shared: bool
    contents: dict[Stamp, bytes] = field(default_factory=dict)

    def tree(self) -> Tree:
        """Every path in the mount."""
        return {Path(): Shown("folder"), **dict(self._walk(Path(), (self.store.stat().st_ino,)))}

    def _read(self, path: Path) -> bytes:
        if stamp(path) not in self.contents:
            self.contents[stamp(path)] = path.read_bytes()
        return self.contents[stamp(path)]

    def _leads_to(self, path: Path) -> int:
        if not path.exists() or (self.shared and not path.resolve().is_relative_to(self.store)):
            return 0
        return stat.S_IFMT(path.stat().st_mode)

    def _made(
        self, kind: str, content: bytes | None, sources: list[Path], above: tuple[object, ...]
    ) -> Shown:
        mode = sources[0].stat().st_mode & (0o555 if kind == "file" else 0o444)
        history = (above, *(path.stat().st_ctime_ns for path in sources))
        return Shown(kind, content, mode, frozenset(map(stamp, sources)), history)

    def _walk(self, folder: Path, above: tuple[int, ...]) -> Iterator[tuple[Path, Shown]]:
        taken = sorted(os.listdir(self.store / folder))
        files = {}
        for name in taken:
            path = self.store / folder / name
            if self._leads_to(path) == stat.S_IFREG:
                files[name] = path
                yield folder / name, self._made("file", self._read(path), [path], above)
            elif self._leads_to(path) == stat.S_IFDIR and path.stat().st_ino not in above:
                yield folder / name, Shown("folder", history=(above, path.stat().st_ino))
                yield from self._walk(folder / name, (*above, path.stat().st_ino))
        has_weights = any(name.endswith((".safetensors", ".bin")) for name in taken)
        is_checkpoint = has_weights and "config.json" in taken
        for added, shown in self._beside_models(files, above):
            is_hidden = is_checkpoint and shown.kind == "view" and len(added.parts) == 1
            if added.parts[0] not in taken:
                yield folder / added, replace(shown, is_listed=not is_hidden)

    def _models(
        self, files: dict[str, Path]
    ) -> Iterator[tuple[str, str, list[Path], bytes | None]]:
        """The stem, extension, files and view of each that needs one. If broken, it has no view."""
        groups: dict[tuple[str, str], list[Path]] = {}
        for name, path in files.items():
            if match := MODEL.fullmatch(name):
                groups.setdefault((match["stem"], match["extension"]), []).append(path)
        for (stem, extension), parts in groups.items():
            key = tuple(map(self._read, parts))
            config = (
                [files["config.json"]] if extension != ".gguf" and "config.json" in files else []
            )
            is_sound = (
                key in self.library.views
                and all(self._read(path) in self.library.configs for path in config)
                and self.library.needs.get(key[0]) in (None, *map(self._read, config))
                and not any(f"{part.name}.aria2" in files for part in parts)
            )
            if not is_sound or self.library.views[key]:
                yield stem, extension, parts + config, self.library.views[key] if is_sound else None

    def _beside_models(
        self, files: dict[str, Path], above: tuple[int, ...]
    ) -> Iterator[tuple[Path, Shown]]:
        models = list(self._models(files))
        stems = Counter(stem for stem, *_ in models)
        for stem, extension, sources, view in models:
            label = stem if stems[stem] == 1 else stem + extension
            if not view:
                beside = tuple(stamp(path) for path in files.values())
                yield Path(names.error(label)), self._made("error", None, sources, (above, beside))
                continue
            folder, shown = Path(names.folder(label)), self._made("view", view, sources, above)
            yield Path(names.view(label)), shown
            yield folder, Shown("folder", history=shown.history)
            yield folder / "model.safetensors", shown
            if extension == ".gguf":
                continue
            for name, path in files.items():
                if name == "config.json":
                    config = self.library.configs[self._read(path)]
                    yield folder / name, self._made("config", config, sources, above)
                elif not MODEL.fullmatch(name) and not name.endswith(".aria2") and name[0] != ".":
                    yield folder / name, self._made("file", self._read(path), [path], shown.history)
