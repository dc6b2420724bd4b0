# shellcheck shell=bash
# Completion for bash. `tandem __complete` lists the choices.

_tandem() {
  local word words=()
  # Bash makes a word of the = in --flag=value, and completes only what follows it.
  for word in "${COMP_WORDS[@]:1:COMP_CWORD}"; do
    if [[ $word != = ]]; then words+=("$word"); fi
  done
  if [[ ${COMP_WORDS[COMP_CWORD]} == = ]]; then words+=(""); fi
  mapfile -t COMPREPLY < <("$1" __complete "${words[@]}" 2>/dev/null | cut -f 1)
}

complete -o default -F _tandem tandem
