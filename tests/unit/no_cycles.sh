#!/bin/sh
# Fails if files of the product need each other in a circle, through their includes or their symbols.
# A header and the source of the same name count as one. Usage: no_cycles.sh BUILD_FOLDER
set -eu

build=$(realpath "$1")
cd "$(dirname "$0")/../.."

includes() {
    grep -r --include='*.[ch]' --include='*.cu' '^#include "' codec cache gpu fs |
        sed -E 's/\.(c|h|cu):#include "/ /; s/\.h".*//'
}

# The object of a/b/c.c is a/CMakeFiles/TARGET.dir/b/c.c.o. Those of deleted sources may linger.
symbols() (
    cd "$build"
    find codec cache gpu fs -name '*.c.o' -exec nm --portability --print-file-name --extern-only {} + |
        sed -E 's|CMakeFiles/[^/]*/||; s|\.c\.o:||'
)

uses() {
    symbols | awk '
        !($1 in exists) { exists[$1] = (getline line < ($1 ".c")) > 0; close($1 ".c") }
        exists[$1] && $3 == "U" { users[$2] = users[$2] " " $1 }
        exists[$1] && $3 != "U" { owner[$2] = $1 }
        END {
            for (symbol in owner)
                for (i = split(users[symbol], names); i > 0; i--)
                    print names[i], owner[symbol]
        }'
}

[ -n "$(uses)" ]
{ includes && uses; } | tsort >/dev/null
