"""What the tests ask of stock moshi. It runs in moshi's environment: stock.py COMMAND PATH..."""

import asyncio
import copy
import json
import runpy
import sys
from pathlib import Path

import aiohttp
import sentencepiece
import sphn
import torch
from moshi.models import loaders
from safetensors.torch import save_file

RATE, FRAME = 24000, 1920
# Every row is a multiple of 256, for the k-quants.
LM = {
    "dim": 256,
    "num_heads": 4,
    "num_layers": 2,
    "hidden_scale": 4.5,
    "text_card": 64,
    "card": 64,
    "n_q": 6,
    "dep_q": 3,
    "delays": [0, 0, 1, 1, 0, 1, 1],
    "context": 64,
    "depformer_dim": 256,
    "depformer_dim_feedforward": 768,
    "depformer_num_heads": 4,
    "depformer_num_layers": 2,
}


def make_mimi(folder):
    config = copy.deepcopy(loaders._mimi_config)
    config["seanet"] |= {"dimension": 64, "n_filters": 4}
    config["quantizer"] |= {"dimension": 32, "n_q": 4, "bins": LM["card"]}
    config["quantizer"] |= {"input_dimension": 64, "output_dimension": 64}
    config["transformer"] |= {"d_model": 64, "input_dimension": 64, "output_dimensions": [64]}
    config["transformer"] |= {"num_heads": 2, "num_layers": 1, "dim_feedforward": 128}
    state = loaders.get_mimi(None, config, num_codebooks=LM["dep_q"]).state_dict()
    # As initialised, its codes would ignore the input, and its output would ignore the codes.
    for name, tensor in state.items():
        if name.endswith("embedding_sum"):
            tensor.normal_()
        elif name.startswith("encoder."):
            tensor.mul_(0 if name.endswith("bias") else 2.5)
    save_file(state, folder / "mimi.safetensors")
    (folder / "mimi.json").write_text(json.dumps(config))


def make(folder):
    """Writes all of a tiny model but its weights, of which shapes.json has moshi's own names."""
    folder = Path(folder)
    torch.manual_seed(0)
    make_mimi(folder)
    config = loaders._lm_kwargs | LM
    state = loaders.get_moshi_lm(None, config).state_dict()
    (folder / "shapes.json").write_text(json.dumps({name: t.shape for name, t in state.items()}))
    config["mimi_config_name"] = f"file://{folder}/mimi.json"
    config["lm_gen_config"] = {"use_sampling": False}
    (folder / "config.json").write_text(json.dumps(config))
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(f"word{number * 7919} of a text" for number in range(200)),
        model_prefix=folder / "tokenizer",
        model_type="bpe",
        vocab_size=LM["text_card"],
    )
    sphn.write_wav(folder / "in.wav", (torch.randn(16 * FRAME) / 4).numpy(), RATE)


def hold(config, weights, output):
    """Loads a model through the calls that run_inference makes, and saves what it then holds."""
    info = loaders.CheckpointInfo.from_hf_repo("", weights, "unused", "unused", config)
    save_file({name: t.clone() for name, t in info.get_moshi().state_dict().items()}, output)


def serve(*arguments):
    # The server's warm-up ends with this call even on a CPU, where it raises.
    torch.cuda.synchronize = lambda: None
    sys.argv[1:] = arguments
    runpy.run_module("moshi.server", run_name="__main__")


async def exchange(port, speech, frames):
    writer, reader, heard = sphn.OpusStreamWriter(RATE), sphn.OpusStreamReader(RATE), []
    async with (
        aiohttp.ClientSession() as session,
        session.ws_connect(f"http://127.0.0.1:{port}/api/chat") as socket,
    ):
        assert await socket.receive_bytes() == b"\0"
        for frame in speech.reshape(-1, FRAME):
            await socket.send_bytes(b"\1" + writer.append_pcm(frame))
        while len(heard) < frames * FRAME:
            message = await socket.receive_bytes()
            if message[0] == 1:
                heard += reader.append_bytes(message[1:]).tolist()
    return heard


def talk(port, wav, frames):
    """Speaks to a server, and prints the samples of so many frames of its answer."""
    print(json.dumps(asyncio.run(exchange(port, sphn.read(wav)[0], int(frames)))))


if __name__ == "__main__":
    {"make": make, "hold": hold, "serve": serve, "talk": talk}[sys.argv[1]](*sys.argv[2:])
