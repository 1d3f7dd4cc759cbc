# shellcheck shell=bash
# makeWrapper PROGRAM WRAPPER [--set NAME VALUE | --unset NAME | --add-flags FLAGS]...
makeWrapper() {
  local program=$1 wrapper=$2 flags=
  shift 2
  test -x "$program"
  mkdir -p "${wrapper%/*}"
  {
    echo '#!/bin/bash'
    while (($#)); do
      case $1 in
        --set) echo "export $2=${3@Q}" && shift 3 ;;
        --unset) echo "unset $2" && shift 2 ;;
        --add-flags) flags=$2 && shift 2 ;;
        *) echo "makeWrapper: unknown option $1" >&2 && return 1 ;;
      esac
    done
    echo "exec ${program@Q} $flags \"\$@\""
  } > "$wrapper"
  chmod +x "$wrapper"
}
