# shellcheck shell=bash disable=SC1091,SC2154
# Runs a derivation's script with its build inputs on PATH and their hooks loaded.
set -euo pipefail

runHook() { eval "${!1:-}"; }

for input in $nativeBuildInputs; do
  PATH=$input/bin:$PATH
  if [[ -f $input/setup-hook ]]; then source "$input/setup-hook"; fi
done
eval "$script"
