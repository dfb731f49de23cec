# Completion of the zcopy command for bash, with bash-completion. The command itself gives the answers.

_zcopy() {
  local cur prev words cword
  _init_completion -n = || return

  local answer program=$1
  __expand_tilde_by_ref program
  mapfile -t answer < <("$program" --complete "${words[@]:1:cword-1}" "$cur" 2>/dev/null)
  # Readline replaces only what follows the equals sign.
  cur=${cur#--*=}

  case ${answer[0]-} in
    files) _filedir ;;
    folders) _filedir -d ;;
    words)
      answer=("${answer[@]:1}")
      COMPREPLY=("${answer[@]%%$'\t'*}")
      ;;
    program)
      local dashes=1
      while [[ ${COMP_WORDS[dashes]} != -- ]]; do ((++dashes)); done
      _command_offset $((dashes + 1))
      ;;
  esac
}

complete -F _zcopy zcopy
