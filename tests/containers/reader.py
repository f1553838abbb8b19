"""What a reader in a container can be asked to do."""

PRELUDE = """
import hashlib, mmap, os

def mapped(path):
    with open(path, "rb") as file:
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY)

def loaded(path):
    with mapped(path):
        return mapped(path)

def digest(content):
    return hashlib.sha256(content).hexdigest()
"""
