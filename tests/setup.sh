# shellcheck shell=sh
# Sourced from the top of the repository. Installs what the tests need, and sets `build` and `venv`.

# shellcheck disable=SC2034 # the caller uses it
build=${QFS_BUILD:-$PWD/build}
venv=${QFS_VENV:-$PWD/.venv}
export CMAKE_BUILD_PARALLEL_LEVEL="${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}"

step() {
    printf '\n== %s\n' "$*"
}

# An Arm machine runs the NEON kernels itself.
needs_qemu() {
    [ "$(uname -m)" != aarch64 ]
}

# Usage: build_in FOLDER SOURCE [CMAKE_OPTION...]
build_in() {
    cmake -DCMAKE_RULE_MESSAGES=OFF -B "$@"
    cmake --build "$1"
}

# Usage: conda_prefix NAME PACKAGE. Installs a package of conda-forge in $build/conda/NAME.
conda_prefix() {
    [ -d "$build/conda/$1" ] ||
        micromamba create --quiet --yes --prefix "$build/conda/$1" -c conda-forge "$2"
}

step "Packages"
examples/install-packages.sh libcmocka-dev libsimde-dev python3-venv time
if needs_qemu; then
    examples/install-packages.sh gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user
fi
[ -x "$venv/bin/pip" ] || python3 -m venv "$venv"
echo "Checking the Python packages in $venv; the first time, PyTorch takes a few minutes"
cat tests/requirements.txt tests/*/requirements.txt 2>/dev/null |
    "$venv/bin/pip" install --quiet --disable-pip-version-check -r /dev/stdin

# A suite that needs more than Python packages installs it under $build, where its tests look.
export QFS_BUILD="$build"
for script in tests/*/setup.sh; do
    # shellcheck disable=SC1090 # each is checked by itself
    [ ! -f "$script" ] || . "$script"
done
