"""Continues a text with transformers, from a model's folder in a mount.

python examples/run_transformers.py /mnt/models/model-Q4_K_M-bf16 "Once upon a time"
"""

import argparse

from transformers import AutoModelForCausalLM, AutoTokenizer


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    parser.add_argument("prompt")
    parser.add_argument("--tokens", type=int, default=20, help="how many to add")
    arguments = parser.parse_args()

    tokenizer = AutoTokenizer.from_pretrained(arguments.folder)
    model = AutoModelForCausalLM.from_pretrained(arguments.folder, dtype="auto")
    prompt = tokenizer(arguments.prompt, return_tensors="pt", return_token_type_ids=False)
    [tokens] = model.generate(**prompt, max_new_tokens=arguments.tokens, do_sample=False)
    print(tokenizer.decode(tokens, skip_special_tokens=True))


if __name__ == "__main__":
    main()
