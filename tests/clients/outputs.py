"""What transformers and sentence-transformers compute with a model, given its name or its folder.

`python -m tests.clients.outputs FILE NAME...` saves that, or the failure, for each name. They read
HF_HUB_CACHE when they are imported, so a test that sets it needs a process of its own.
"""

import sys
import traceback

import torch
from huggingface_hub import snapshot_download
from sentence_transformers import SentenceTransformer
from transformers import AutoModel, AutoModelForCausalLM, AutoTokenizer

SENTENCES = ["A mount decodes as it is read.", "Hello world, it's 3.14159!", "Tea?"]


def load(model_class, name, **where):
    model, report = model_class.from_pretrained(
        name, dtype="auto", output_loading_info=True, **where
    )
    assert not any(report.values()), report
    return model


def outputs(name):
    if "embedding" in name:
        load(AutoModel, name)
        model = SentenceTransformer(name, device="cpu", model_kwargs={"dtype": torch.float32})
        results = {"embeddings": model.encode(SENTENCES, convert_to_tensor=True)}
        return results | model.state_dict()
    model = load(AutoModelForCausalLM, name)
    ids = AutoTokenizer.from_pretrained(name)(" ".join(SENTENCES), return_tensors="pt").input_ids
    with torch.no_grad():
        return {"ids": ids, "logits": model(ids).logits} | model.state_dict()


def attempt(action, name):
    try:
        return action(name)
    except Exception:
        return traceback.format_exc()


if __name__ == "__main__":
    torch.set_num_threads(1)
    file, *names = sys.argv[1:]
    torch.save({n: (attempt(outputs, n), attempt(snapshot_download, n)) for n in names}, file)
