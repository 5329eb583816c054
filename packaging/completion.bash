# shellcheck shell=bash
# Completes perfcore and perfcored. Options and commands come from --help. No daemon is contacted or started.

# Prints each spelling of each option of a command, and after it the kind of value that it takes, if any.
_perfcore_options() {
    "$@" --help 2>/dev/null | awk '/^ +-[-A-Za-z]/ && match($0, /[^ ]/) < 12 {
        sub(/^ +/, ""); gsub(/, +/, ","); sub(/  .*/, ""); gsub(/[{][^}]*[}]/, "", $1)
        value = $2 ~ /^[A-Z][^a-z]*(:.*)?$/ ? $2 : ""
        count = split($1, names, ",")
        for (i = 1; i <= count; ++i) print names[i], value
    }'
}

_perfcore_value_of() {
    awk -v option="$1" '$1 == option { print $2 }' <<<"$2"
}

_perfcore() {
    local command=("$1") word=$2 options index value='' choices=''
    options=$(_perfcore_options "${command[@]}")
    COMPREPLY=()

    for ((index = 1; index < COMP_CWORD; ++index)); do
        if [[ ${COMP_WORDS[index]} == [=:] || ${COMP_WORDS[index - 1]} == : ]]; then
            continue # Bash splits words at these.
        elif [[ $value ]]; then
            value=''
        elif [[ ${COMP_WORDS[index]} == -* && ${COMP_WORDS[index]} != -- ]]; then
            value=$(_perfcore_value_of "${COMP_WORDS[index]}" "$options")
        elif [[ $1 != *perfcored && ${#command[@]} == 1 ]]; then
            command+=("${COMP_WORDS[index]}")
            options=$(_perfcore_options "${command[@]}")
        else
            # The rest is the user's own command.
            [[ ${COMP_WORDS[index]} == -- ]] && ((++index))
            if declare -F _command_offset >/dev/null; then _command_offset "$index"; fi
            return
        fi
    done

    if [[ $value == MACHINE* ]]; then
        choices='@machines@'
    elif [[ $value == *'{'*'}' ]]; then
        choices=${value#*'{'}
        choices=${choices//[,\}]/ }
    elif [[ $value ]]; then
        return
    elif [[ $word == -* || $1 == *perfcored ]]; then
        choices=$(cut -d' ' -f1 <<<"$options")
    elif ((${#command[@]} == 1)); then
        choices=$("$1" --help | awk '/^Commands/ { listed = 1 } listed && /^ *[a-z]/ { print $1 }')
    elif [[ ${command[1]} == stat || ${command[1]} == exec ]]; then
        choices=$(compgen -c -- "$word")
    fi
    mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$word")
}

complete -o default -F _perfcore perfcore perfcored
