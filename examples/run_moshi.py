"""Has moshi answer a recording, with weights from a mount. It needs `pip install moshi`.

python examples/run_moshi.py /mnt/models/model-q4_k-bf16 MIMI TOKENIZER in.wav out.wav
"""

import argparse
from pathlib import Path

import sphn
import torch
from moshi.models import LMGen, loaders


def find_checkpoint(folder: Path, mimi: Path, tokenizer: Path) -> loaders.CheckpointInfo:
    files = (folder / "model.safetensors", mimi, tokenizer)
    config = folder / "config.json"
    if config.exists():
        return loaders.CheckpointInfo.from_hf_repo(loaders.DEFAULT_REPO, *files, config)
    return loaders.CheckpointInfo(*files)  # Moshi 7B, which needs no config


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("folder", "mimi", "tokenizer", "input", "output"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--device", default="cpu")
    arguments = parser.parse_args()

    checkpoint = find_checkpoint(arguments.folder, arguments.mimi, arguments.tokenizer)
    mimi = checkpoint.get_mimi(arguments.device)
    generator = LMGen(checkpoint.get_moshi(arguments.device), **checkpoint.lm_gen_config)

    speech, _ = sphn.read(arguments.input, sample_rate=mimi.sample_rate)
    frames = torch.from_numpy(speech[0]).unfold(0, mimi.frame_size, mimi.frame_size)
    answer = []
    with torch.no_grad(), mimi.streaming(1), generator.streaming(1):
        heard = [mimi.encode(frame.to(arguments.device)[None, None]) for frame in frames]
        # The first step sees start tokens in place of its input, so that frame goes in twice.
        for codes in heard[:1] + heard:
            if (tokens := generator.step(codes)) is not None:
                answer.append(mimi.decode(tokens[:, 1:])[0, 0].cpu())
    sphn.write_wav(arguments.output, torch.cat(answer).numpy(), mimi.sample_rate)


if __name__ == "__main__":
    main()
