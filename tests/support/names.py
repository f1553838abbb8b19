"""The names that a mount adds beside a model called X."""

UNLOADABLE = "NOT_LOADABLE.txt"


def view(label: str, dtype: str = "bf16") -> str:
    return f"{label}-{dtype}.safetensors"


def folder(label: str, dtype: str = "bf16") -> str:
    return f"{label}-{dtype}"


def error(label: str, dtype: str = "bf16") -> str:
    return f"{label}-{dtype}.error"


def added(*labels: str) -> set[str]:
    """Every entry that sound models bring to a listing."""
    return {name for label in labels for name in (view(label), folder(label))}
