#!/bin/sh
# Installs what the tests need on Debian or Ubuntu, builds, and runs them. With --slow, also those
# on a downloaded model and a full-size file.
#
#   QFS_BUILD    the build folder (build)
#   QFS_VENV     the Python environment, made if it is missing (.venv)
#   QFS_SAMPLES  a folder of reference samples to check as well (none)
set -eu

case $* in
'') markers='not slow' ;;
--slow) markers= ;;
*)
    echo "usage: $0 [--slow]" >&2
    exit 2
    ;;
esac

cd "$(dirname "$0")/.."
. tests/setup.sh

# ctest shows no output of a test that it skips, so the reasons come from its log.
ctest_in() {
    ctest --test-dir "$1" --output-on-failure --no-tests=error --parallel 2
    sed -n '/^skipped/Ip' "$1/Testing/Temporary/LastTest.log"
}

# Optimised and instrumented together, the unrolled kernels would take minutes to compile.
step "C tests, under AddressSanitizer and UndefinedBehaviorSanitizer"
build_in "$build/sanitize" . -DQFS_TESTS=ON -DQFS_CUDA=OFF -DCMAKE_BUILD_TYPE=Debug \
    -DQFS_SANITIZE=address,undefined
ctest_in "$build/sanitize"

step "C tests, optimised"
build_in "$build" . -DQFS_TESTS=ON
ctest_in "$build"

if needs_qemu; then
    step "NEON kernels, under qemu"
    build_in "$build/aarch64" tests/kernels --toolchain "$PWD/tests/kernels/aarch64.cmake"
    ctest_in "$build/aarch64"
fi

step "Real mounts"
QFS=$build/qfs "$venv/bin/pytest" -m "$markers"
