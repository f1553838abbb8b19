"""Given llama.cpp's library and JSON pairs of a template's name and a chat, prints the texts."""

import ctypes
import json
import sys
from typing import Any


class Message(ctypes.Structure):
    _fields_ = (("role", ctypes.c_char_p), ("content", ctypes.c_char_p))


def apply_template(library: ctypes.CDLL, name: str, chat: list[dict[str, str]]) -> str:
    messages = [Message(each["role"].encode(), each["content"].encode()) for each in chat]
    text = ctypes.create_string_buffer(1 << 16)
    size = library.llama_chat_apply_template(
        name.encode(),
        (Message * len(chat))(*messages),
        ctypes.c_size_t(len(chat)),
        ctypes.c_bool(True),
        text,
        len(text),
    )
    if size < 0:
        raise ValueError(f"llama.cpp has no template {name}")
    return text.raw[:size].decode()


if __name__ == "__main__":
    requests: list[Any] = json.loads(sys.argv[2])
    loaded = ctypes.CDLL(sys.argv[1])
    print(json.dumps([apply_template(loaded, name, chat) for name, chat in requests]))
