"""The instruction sets that qfs has kernels for, and those that this CPU can run."""

from pathlib import Path

FLAGS = {
    "scalar": set(),
    "avx2": {"avx2", "fma"},
    "avx512": {"avx2", "fma", "avx512bw", "avx512vl"},
    "neon": {"asimd"},
}
LACKING = {
    name: flags - set(Path("/proc/cpuinfo").read_text().split()) for name, flags in FLAGS.items()
}
LEVELS = [name for name in FLAGS if not LACKING[name]]
