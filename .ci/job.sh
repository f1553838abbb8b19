# shellcheck shell=bash
# One job in the background, on cores that nothing else wants.

job=

# Usage: job_start LOG COMMAND...
# It gets a session of its own, so that all of it can be ended. Where the kernel shares the cores out
# among sessions, the idle policy counts only within one, so the session is made nice too.
job_start() {
    job_log=$1
    setsid chrt --idle 0 sh -c '{ echo 19 >/proc/self/autogroup; } 2>/dev/null; exec "$@"' job "${@:2}" \
        </dev/null >"$job_log" 2>&1 &
    job=$!
}

# Shows its output, and fails if it has.
job_wait() {
    local status=0

    [ -n "$job" ] || return 0
    wait "$job" || status=$?
    job=
    cat "$job_log"
    [ "$status" -eq 0 ] || echo "The background job failed; its output is above" >&2
    return "$status"
}

# Usage: job_wait_for FILE. Waits until the job has made that file, or has ended.
job_wait_for() {
    while [ ! -e "$1" ] && kill -0 "$job" 2>/dev/null; do sleep 1; done
    [ -e "$1" ] || job_wait
}

job_end() {
    [ -z "$job" ] || kill -- "-$job" 2>/dev/null || kill "$job" 2>/dev/null || true
    job=
}
