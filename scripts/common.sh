# shellcheck shell=bash
# Shared by the scripts in this folder. Sourcing it changes to the top of the checkout.

cd "$(dirname "${BASH_SOURCE[0]}")/.." || exit

cache=${XDG_CACHE_HOME:-$HOME/.cache}/bulkhead
# Debian keeps mke2fs and runc in sbin, and scripts/setup may put ruff in the cache.
PATH=$PATH:/usr/sbin:/sbin:$cache/ruff/bin

say() {
  echo "==> $*" >&2
}

die() {
  echo "$(basename "$0"): $*" >&2
  exit 1
}

have() {
  command -v "$1" >/dev/null
}

as_root() {
  if ((EUID == 0)); then
    "$@"
  else
    have sudo || die "'$1' needs root, and there is no sudo: run this as root"
    sudo "$@"
  fi
}
