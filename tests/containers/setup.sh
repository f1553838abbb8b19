# shellcheck shell=sh
examples/install-packages.sh runc
