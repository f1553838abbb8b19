"""The names that a mount adds beside a model called X."""

UNLOADABLE = "NOT_LOADABLE.txt"


def view(label: str) -> str:
    return f"{label}-bf16.safetensors"


def folder(label: str) -> str:
    return f"{label}-bf16"


def error(label: str) -> str:
    return f"{label}-bf16.error"


def added(*labels: str) -> set[str]:
    """Every entry that sound models bring to a listing."""
    return {name for label in labels for name in (view(label), folder(label))}
