#!/bin/sh
# Builds the fuzzer and runs it with a fixed seed, after tests/run.sh has installed the rest.
# Usage: tests/fuzz/run.sh [SECONDS [LIBFUZZER_OPTION...]]
#
# Takes the variables of tests/run.sh. The corpus grows in $QFS_BUILD/fuzz/corpus. An input that
# fails is left in $QFS_BUILD/fuzz, where tests/fuzz/fuzz_model repeats it, given its path.
set -eu

cd "$(dirname "$0")/../.."
. tests/builds.sh
seconds=${1:-20}
[ $# -eq 0 ] || shift
fuzz=$build/fuzz

install_fuzzer_packages
rm -rf "$fuzz/seeds"
mkdir -p "$fuzz/corpus"
"$venv/bin/python" -m tests.fuzz.seeds "$fuzz/seeds" "$fuzz/dictionary" &
seeding=$!
build_fuzzer
wait "$seeding"

# Every input becomes files, which is quickest in memory. GLib's own allocator would hide leaks.
TMPDIR=$(mktemp -d -p /dev/shm)
trap 'rm -rf "$TMPDIR"' EXIT
export TMPDIR G_SLICE=always-malloc
"$fuzz/tests/fuzz/fuzz_model" -seed=1 -max_total_time="$seconds" -timeout=10 -malloc_limit_mb=256 \
    -verbosity=0 -print_funcs=0 -print_final_stats=1 -dict="$fuzz/dictionary" -artifact_prefix="$fuzz/" "$@" \
    "$fuzz/corpus" "$fuzz/seeds"
