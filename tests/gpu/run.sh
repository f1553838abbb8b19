#!/bin/sh
# Builds, checks and times the GPU code. Needs only CMake, C and C++ compilers and a CUDA toolkit.
# Whole models also need a qfs, and a Python with numpy and gguf.
# Usage: [QFS=build/qfs] [PYTHON=python3] tests/gpu/run.sh [BUILD_FOLDER [CMAKE_OPTION...]]
# Exits with 77 if there is no GPU, once the checks that need none have passed.
set -eu

root=$(cd "$(dirname "$0")/../.." && pwd)
build=$(realpath -m "${1:-$root/build/gpu-tests}")
[ $# -eq 0 ] || shift
QFS=$(realpath -m "${QFS:-$root/build/qfs}")
export QFS
python=${PYTHON:-python3}
cd "$root"

cmake -S tests/gpu -B "$build" -DCMAKE_RULE_MESSAGES=OFF "$@"
cmake --build "$build" --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}"
ctest --test-dir "$build" --output-on-failure --exclude-regex '^gpu_card$'
"$build/check_gpu_card"
"$build/bench_gpu"

if command -v compute-sanitizer >/dev/null; then
    set -- compute-sanitizer --error-exitcode 1
    "$@" "$build/check_gpu_card"
else
    set --
    echo "skipped compute-sanitizer: it is not on the PATH"
fi

if [ ! -x "$QFS" ] || ! "$python" -c 'import gguf, numpy'; then
    echo "skipped whole models: they need $QFS, and numpy and gguf for $python"
    exit 0
fi
"$python" -m tests.gpu.check_models
[ $# -eq 0 ] || "$python" -m tests.gpu.check_models "$@"
"$python" -m tests.gpu.bench_fills
