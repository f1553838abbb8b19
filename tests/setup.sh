# shellcheck shell=sh
# Sourced from the top of the repository. Installs what the tests need, and sets `build` and `venv`.

. tests/builds.sh

step "Packages"
install_c_test_packages
examples/install-packages.sh python3-venv time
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
