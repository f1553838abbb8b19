"""Prints two models' perplexities on a text, and how far the second's predictions diverge.

python examples/divergence.py ./SmolLM2-135M-Instruct /mnt/models/smol-bf16 book.txt
"""

import argparse
from pathlib import Path

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer


def measure(models: list[torch.nn.Module], window: torch.Tensor) -> torch.Tensor:
    """A row for each token but the first: both surprisals, the KL divergence, and agreement."""
    a, b = (model(window[None, :-1]).logits[0].log_softmax(-1) for model in models)
    surprisals = [-side.gather(1, window[1:, None])[:, 0] for side in (a, b)]
    divergence = (a.exp() * (a - b)).sum(-1)
    return torch.stack([*surprisals, divergence, a.argmax(-1) == b.argmax(-1)], dim=1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("original", help="a model's folder, whose tokenizer is used")
    parser.add_argument("other", help="a model's folder, such as one in a mount")
    parser.add_argument("text", type=Path)
    parser.add_argument("--context", type=int, default=512, help="tokens in each window")
    arguments = parser.parse_args()

    tokenizer = AutoTokenizer.from_pretrained(arguments.original)
    tokens = torch.tensor(tokenizer.encode(arguments.text.read_text("utf-8"), verbose=False))
    if min(len(tokens), arguments.context) < 2:
        parser.error("the text and the context must have two tokens or more")
    # Arithmetic in bf16 would add a divergence of its own.
    models: list[torch.nn.Module] = [
        AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
        for folder in (arguments.original, arguments.other)
    ]
    windows = [window for window in tokens.split(arguments.context) if len(window) > 1]
    with torch.inference_mode():
        means = torch.cat([measure(models, window) for window in windows]).double().mean(0)
    print(f"perplexity of A  {means[0].exp():.4f}")
    print(f"perplexity of B  {means[1].exp():.4f}")
    print(f"KL divergence    {means[2]:.6f}")
    print(f"same top token   {means[3]:.4f}")


if __name__ == "__main__":
    main()
