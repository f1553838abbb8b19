"""What compressed-tensors, which must be on the path, makes of checkpoints.

`python -m tests.quantize.compressed_library JOBS` takes a JSON list of objects. For each,
transformers loads `folder` as a `loader`, and `results` gets its decoded weights as "ours.NAME".
If there is a `source`, the library rounds that to nearest with the same settings: "theirs.NAME".
"""

import json
import sys
from pathlib import Path

import torch
import transformers
from compressed_tensors import ModelCompressor
from safetensors.torch import save_file

from tests.schemes.compress import compress


def weights_of(model, prefix):
    return {
        prefix + name: value.detach().clone(memory_format=torch.contiguous_format)
        for name, value in model.state_dict().items()
    }


def run(folder, loader, results, source=None):
    load = getattr(transformers, loader).from_pretrained
    model, report = load(folder, output_loading_info=True)
    ModelCompressor.from_pretrained_model(model).decompress_model(model)
    found = weights_of(model, "ours.")
    if source:
        settings = json.loads(Path(folder, "config.json").read_text())["quantization_config"]
        model = load(source)
        compressor = compress(model, **{key: settings[key] for key in ("config_groups", "ignore")})
        compressor.decompress_model(model)
        found |= weights_of(model, "theirs.")
    faults = {kind: sorted(map(str, names)) for kind, names in report.items() if names}
    save_file(found, results, {"faults": json.dumps(faults)})


if __name__ == "__main__":
    torch.set_num_threads(1)
    for job in json.loads(sys.argv[1]):
        run(**job)
