# Completes commands and options from the program's own help. Anything else is a file name.
_lightbench() {
    local word command= help=$("$1" --help 2>/dev/null)
    local commands=$(sed -n '/^Subcommands:/,$s/^  \([a-z][a-z-]*\) .*/\1/p' <<<"$help")
    for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
        [[ $command ]] || ! grep -qxF -- "$word" <<<"$commands" || command=$word
    done
    if [[ $2 == -* ]]; then
        [[ ! $command ]] || help+=$("$1" "$command" --help 2>/dev/null)
        COMPREPLY=($(compgen -W "$(grep -E '^  -' <<<"$help" | cut -c1-30 | grep -oE -- '--[a-z][a-z-]*')" -- "$2"))
    elif [[ ! $command && $3 != --data && $3 != --bench ]]; then
        COMPREPLY=($(compgen -W "$commands" -- "$2"))
    fi
}
complete -o default -F _lightbench lightbench lightbenchd lightbench-twin lightbench-virtual
