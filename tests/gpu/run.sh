#!/bin/sh
# Builds, checks and times the GPU code. Needs only CMake, C and C++ compilers and a CUDA toolkit.
# Usage: tests/gpu/run.sh [BUILD_FOLDER [CMAKE_OPTION...]]
# Exits with 77 if there is no GPU, once the checks that need none have passed.
set -eu

here=$(cd "$(dirname "$0")" && pwd)
build=${1:-$here/../../build/gpu-tests}
[ $# -eq 0 ] || shift

cmake -S "$here" -B "$build" "$@"
cmake --build "$build" --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}"
ctest --test-dir "$build" --output-on-failure --exclude-regex '^gpu_card$'
"$build/check_gpu_card"
"$build/bench_gpu"
