# Completion for rnicctl in bash. The candidates come from `rnicctl --complete`.
# shellcheck shell=bash disable=SC2034 # _init_completion sets all four variables

_rnicctl() {
    local cur prev words cword lines
    _init_completion -n := || return
    mapfile -t lines < <("${words[0]/#\~\//$HOME/}" --complete "${words[@]:1:cword-1}" "$cur" 2>/dev/null)
    case ${lines[0]-} in
    :files) _filedir ;;
    :program*) _command_offset "${lines[0]#* }" ;;
    *)
        COMPREPLY=("${lines[@]%%$'\t'*}")
        __ltrim_colon_completions "$cur"
        ;;
    esac
}

complete -F _rnicctl rnicctl
