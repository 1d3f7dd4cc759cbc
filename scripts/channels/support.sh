# shellcheck shell=bash disable=SC2154
# The tools that the checks need, and what more than one check does.

tools=$work/tools
conda_tools=(actionlint=1.7 deadnix=1.3 python=3.13 shellcheck=0.11 statix=0.5 uv)

fail() {
  echo "check-channels: $*" >&2
  exit 1
}

install_tools() {
  if [[ $(cat "$tools/conda/installed" 2> /dev/null) != "${conda_tools[*]}" ]]; then
    command -v micromamba > /dev/null || fail "micromamba is needed to install the linters"
    rm -rf "$tools/conda"
    micromamba create --quiet --yes --prefix "$tools/conda" \
      --override-channels --channel conda-forge "${conda_tools[@]}"
    echo "${conda_tools[*]}" > "$tools/conda/installed"
  fi
  export PATH=$tools/dist/bin:$tools/conda/bin:$PATH
  export UV_CACHE_DIR=$work/uv-cache UV_PYTHON=$tools/conda/bin/python3

  local version
  version=$(sed -n 's/^cargo-dist-version = "\(.*\)"/\1/p' dist-workspace.toml)
  if [[ $(dist --version 2> /dev/null) != "cargo-dist $version" ]]; then
    CARGO_PROFILE_DEV_DEBUG=false cargo install --quiet --locked --debug \
      --root "$tools/dist" "cargo-dist@$version"
  fi
  if ! command -v nix > /dev/null; then
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends nix-bin > /dev/null
  fi
}

# Copies the files that git tracks, as they are in the working tree, into a new folder.
snapshot() {
  rm -rf "$1"
  mkdir -p "$1"
  git ls-files -z | tar --create --null --files-from - | tar --extract --directory "$1"
}

# run_example PYTHON_PREFIX SERVER...
run_example() {
  scripts/channels/run-example "$repo/examples/support-bot" "$@"
}

# Sets `bare` to a command prefix that gives a program the home folder $1, nothing on PATH and no
# network. Any further arguments are folders that it then finds empty.
bare_machine() {
  local home=$1 hide=
  shift
  mkdir -p "$home"
  for folder; do hide+="mount -t tmpfs tmpfs ${folder@Q} && "; done
  # shellcheck disable=SC2034
  bare=(unshare --map-root-user --net --mount bash -c "$hide exec \"\$@\"" bash
    env -i "HOME=$home" PATH=)
}
