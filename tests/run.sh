#!/bin/sh
# Installs what the tests need on Debian or Ubuntu, builds, and runs them.
#
#   --quick      only the optimised C tests and the core of the mount's, in under a minute once built
#   --slow       also those on downloaded models and full-size files
#   ARGUMENT...  go to pytest, which then runs alone: tests/run.sh tests/mount -k crash
#
#   QFS_BUILD    the build folder (build)
#   QFS_VENV     the Python environment, made if it is missing (.venv)
#   QFS_SAMPLES  a folder of reference samples to check as well (none)
set -eu

mode=usual
markers='not slow'
case ${1-} in
--quick) mode=quick && shift ;;
--slow) markers= && shift ;;
esac

cd "$(dirname "$0")/.."
. tests/setup.sh

step "Building"
build_in "$build" . -DQFS_TESTS=ON
if [ $# -eq 0 ] && [ "$mode" = quick ]; then
    step "C unit tests"
    ctest_in "$build" --tests-regex '^test_'
    set -- tests/mount/test_tree.py tests/mount/test_folder.py tests/mount/test_cache.py \
        tests/mount/test_view_bytes.py tests/mount/test_index.py tests/mount/test_format_types.py \
        tests/mount/test_format_gguf.py tests/mount/test_cli_mount.py tests/schemes/test_fixtures.py
elif [ $# -eq 0 ]; then
    run_c_tests
fi

step "Real mounts"
QFS=$build/qfs "$venv/bin/pytest" -m "$markers" "$@"
step_end
