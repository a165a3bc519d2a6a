# Sourced by the other scripts: makes sure of the system packages and of ecc in .venv.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

# need PROGRAM PACKAGE: install it where that takes no password, and otherwise name it.
need() {
  command -v "$1" >/dev/null && return
  if command -v apt-get >/dev/null && [ "$(id -u)" = 0 ]; then
    apt-get update -qq && DEBIAN_FRONTEND=noninteractive apt-get install -y -qq "$2" >/dev/null
  elif command -v brew >/dev/null; then
    brew install "$2"
  else
    echo "error: $1 is missing" >&2
    echo "hint: install the system package $2, for example with: sudo apt-get install $2" >&2
    exit 1
  fi
}

make_venv() {
  for python in python3 python3.14 python3.13 python3.12 python3.11; do
    "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null || continue
    "$python" -m venv --clear .venv >/dev/null && return
    echo "error: $python cannot make a virtual environment" >&2
    echo "hint: install the system package python3-venv" >&2
    exit 1
  done
  echo "error: Python 3.11 or later is missing" >&2
  echo "hint: install the system package python3" >&2
  exit 1
}

# install_ecc [dev]: does nothing while pyproject.toml is unchanged.
install_ecc() {
  [ -x .venv/bin/pip ] || make_venv
  export PATH="$PWD/.venv/bin:$PATH"
  cmp -s pyproject.toml ".venv/installed-${1:-plain}" && return
  echo "Installing ecc into .venv ..." >&2
  pip install --quiet --disable-pip-version-check --editable ".${1:+[$1]}"
  cp pyproject.toml ".venv/installed-${1:-plain}"
}

# The real agent CLIs, ECC and PM2, at the versions in tests/package.json.
install_node_programs() {
  need npm npm
  cmp -s tests/package.json .cache/node/installed && return
  echo "Installing the agent CLIs and peers into .cache/node ..." >&2
  mkdir -p .cache/node
  cp tests/package.json .cache/node/
  npm install --prefix .cache/node --no-audit --no-fund --no-package-lock --loglevel error
  cp tests/package.json .cache/node/installed
}

# from_conda_forge PROGRAM PACKAGE WHAT_NEEDS_IT: into .cache/PROGRAM, or a warning where there is no conda client.
from_conda_forge() {
  [ -x ".cache/$1/bin/$1" ] && return
  for conda in micromamba mamba conda; do
    command -v "$conda" >/dev/null || continue
    echo "Installing $2 into .cache/$1 ..." >&2
    "$conda" create --quiet --yes --prefix "$PWD/.cache/$1" --override-channels --channel conda-forge "$2" >&2
    return
  done
  echo "warning: $2 is missing, so $3 are left out" >&2
  echo "hint: install it, or micromamba" >&2
}

install_temporal() {
  export PATH="$PATH:$PWD/.cache/temporal/bin"
  command -v temporal >/dev/null || from_conda_forge temporal temporalio-cli "workers on other hosts"
}

# Only the tests of reftable repositories use it. The others keep to the system's git.
install_reftable_git() {
  [[ "$(git init -h 2>&1)" = *ref-format* ]] || from_conda_forge git "git>=2.45" "reftable repositories"
}

need git git
need tmux tmux
