"""Rounds a model to nearest with llm-compressor, which must be on the path.

`python -m tests.bench.llm_compressor SOURCE PRESET FOLDER` prints the seconds that it took once
everything was imported. This is its fastest way, which builds no model.
"""

import importlib
import sys
from functools import partial

from tests.bench.measure import timed


def main(source: str, preset: str, folder: str) -> None:
    quantize = importlib.import_module("llmcompressor").model_free_ptq
    ignore = ["lm_head", "re:.*embed.*"]
    print(timed(partial(quantize, source, folder, preset, ignore=ignore, device="cpu")))


if __name__ == "__main__":
    main(*sys.argv[1:])
