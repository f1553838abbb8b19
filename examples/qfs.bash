# shellcheck shell=bash
# Completion for qfs. Commands and options come from its own help, so they never fall behind.

_qfs() {
    local word=${COMP_WORDS[COMP_CWORD]} choices=
    if [ "$COMP_CWORD" -eq 1 ]; then
        choices=$("$1" --help | sed -n '/^Commands:/,/^$/s/^  \([a-z]*\).*/\1/p')
    elif [ "$3" = --device ]; then
        choices='auto cpu cuda'
    elif [ "$3" = --dtype ]; then
        choices='bf16 f16 f32'
    elif [ "$3" = --group-size ]; then
        choices='16 32 64 128 256 512 1024 2048 4096'
    elif [ "$3" = --levels ]; then
        choices='1 2 3 4'
    elif [ "$3" = --type ]; then
        choices=$("$1" quantize model --type '?' 2>&1 | sed -n 's/.*the types are \([^(]*\).*/\1/p' | tr -d ,)
    elif [ "$3" = --profile ]; then
        choices=$("$1" quantize --list-profiles | sed '1d; s/ .*//')
    elif [[ $word == -* ]]; then
        choices=$("$1" "${COMP_WORDS[1]}" --help 2>/dev/null | grep '^  -' | grep -o -- '--[a-z-]*')
    fi
    mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$word")
}

complete -o default -F _qfs qfs
