# shellcheck shell=sh
# Sourced from the top of the repository. Sets `build` and `venv`, and has the builds that the test
# scripts share. Making one again costs only seconds.

build=${QFS_BUILD:-$PWD/build}
# shellcheck disable=SC2034 # the caller uses it
venv=${QFS_VENV:-$PWD/.venv}
export CMAKE_BUILD_PARALLEL_LEVEL="${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}"

step_end() {
    [ -z "${step_name-}" ] || printf -- '-- %d s: %s\n' $(($(date +%s) - step_began)) "$step_name"
    step_name=
}

step() {
    step_end
    step_name=$* step_began=$(date +%s)
    printf '\n== %s\n' "$*"
}

# An Arm machine runs the NEON kernels itself.
needs_qemu() {
    [ "$(uname -m)" != aarch64 ]
}

# Usage: conda_prefix NAME PACKAGE. Installs a package of conda-forge in $build/conda/NAME.
conda_prefix() {
    [ -d "$build/conda/$1" ] ||
        micromamba create --quiet --yes --prefix "$build/conda/$1" -c conda-forge "$2"
}

install_c_test_packages() {
    examples/install-packages.sh libcmocka-dev libsimde-dev
    if needs_qemu; then
        examples/install-packages.sh gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user
    fi
}

install_fuzzer_packages() {
    examples/install-packages.sh clang libclang-rt-dev llvm
}

# Usage: configure_in FOLDER SOURCE [CMAKE_OPTION...]
configure_in() {
    cmake -DCMAKE_RULE_MESSAGES=OFF -B "$@"
}

# Likewise.
build_in() {
    configure_in "$@"
    cmake --build "$1"
}

# Usage: build_sanitized FOLDER SANITIZERS TARGET [CMAKE_OPTION...]
# Optimised and instrumented together, the unrolled kernels would take minutes to compile.
build_sanitized() (
    folder=$1 sanitizers=$2 target=$3
    shift 3
    configure_in "$folder" . -DQFS_CUDA=OFF -DCMAKE_BUILD_TYPE=Debug -DQFS_SANITIZE="$sanitizers" "$@"
    cmake --build "$folder" --target "$target"
)

# Usage: build_address_sanitized TARGET
build_address_sanitized() {
    build_sanitized "$build/sanitize" address,undefined "$1" -DQFS_TESTS=ON
}

build_thread_sanitized() {
    build_sanitized "$build/sanitize-thread" thread qfs
}

build_fuzzer() {
    build_sanitized "$build/fuzz" address,undefined fuzz_model -DCMAKE_C_COMPILER=clang -DQFS_FUZZ=ON
}

build_neon_kernels() {
    build_in "$build/aarch64" tests/kernels --toolchain "$PWD/tests/kernels/aarch64.cmake"
}

# ctest shows no output of a test that it skips, so the reasons come from its log.
ctest_in() {
    ctest --test-dir "$@" --output-on-failure --no-tests=error --parallel 2
    sed -n '/^skipped/Ip' "$1/Testing/Temporary/LastTest.log"
}

# $build must have been built with its tests.
run_c_tests() {
    step "C tests, optimised"
    ctest_in "$build"

    step "C tests, under AddressSanitizer and UndefinedBehaviorSanitizer"
    build_address_sanitized all
    ctest_in "$build/sanitize"

    if needs_qemu; then
        step "NEON kernels, under qemu"
        build_neon_kernels
        ctest_in "$build/aarch64"
    fi
}
