"""Writes examples/store: one tiny model with random weights in each of three formats.

Run it from the top of the repository: .venv/bin/python -m examples.make_store
"""

from pathlib import Path

from tests.support.synthetic import Shapes, write_model

SHAPES: Shapes = {
    "embed.weight": (32, 256),
    "layers.0.norm.weight": (256,),
    "layers.0.proj.weight": (16, 256),
}


def main() -> None:
    store = Path(__file__).parent / "store"
    store.mkdir(exist_ok=True)
    for format_name in ("int4", "nf4", "Q4_K"):
        print(write_model(store, f"tiny-{format_name.lower()}", format_name, SHAPES))


if __name__ == "__main__":
    main()
