#!/bin/sh
# Runs the property test, or the tests named, against a qfs under ThreadSanitizer and then one under
# AddressSanitizer and UndefinedBehaviorSanitizer. Needs what tests/run.sh installs, and takes its
# variables. Usage: tests/mount/sanitized.sh [PYTEST_ARGUMENT...]
set -eu

cd "$(dirname "$0")/../.."
. tests/builds.sh
[ $# -gt 0 ] || set -- tests/mount/test_property.py

# Before 2.76, GLib recycles small blocks itself, out of the sanitizers' sight.
export G_SLICE=always-malloc
export TSAN_OPTIONS="suppressions=$PWD/tests/support/thread_sanitizer.supp"
export LSAN_OPTIONS="suppressions=$PWD/tests/support/leak_sanitizer.supp:print_suppressions=0"

# GCC 12's sanitizers cannot start under the wider address randomisation of some kernels.
launcher='env'
if setarch -R true 2>/dev/null; then
    launcher='setarch -R'
fi

build_thread_sanitized
build_address_sanitized qfs
for folder in sanitize-thread sanitize; do
    QFS=$build/$folder/qfs $launcher "$venv/bin/pytest" --quiet "$@"
done
