# shellcheck shell=sh disable=SC2154 # tests/setup.sh sets `build` and `venv`
# moshi pins older packages than the other tests use. It gets an environment of its own, which
# falls back on theirs for whatever fits, PyTorch above all.

site_packages() {
    "$1/bin/python" -c 'import sysconfig; print(sysconfig.get_path("purelib"))'
}

[ -x "$build/moshi/bin/python" ] || "$venv/bin/python" -m venv --without-pip "$build/moshi"
site_packages "$venv" >"$(site_packages "$build/moshi")/shared.pth"
"$build/moshi/bin/python" -m pip install --quiet --disable-pip-version-check --no-warn-conflicts \
    moshi==0.2.13
