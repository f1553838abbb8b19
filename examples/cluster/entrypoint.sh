#!/bin/sh
# Runs qfs. For `mount`, first makes the last argument, as a new node has no mount point yet.
if [ "${1-}" = mount ]; then
    for point; do :; done
    # This fails where a mount is already, alive or dead. qfs reports any other cause.
    case $point in /*) mkdir "$point" 2>/dev/null ;; esac
fi
exec qfs "$@"
