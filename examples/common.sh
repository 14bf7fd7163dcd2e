# shellcheck shell=bash
# Shared by the examples' `run` scripts.

# Prints the CLI to use: $BULKHEAD, else this checkout's build, else the one on PATH.
find_bulkhead() {
  local built
  built=$(dirname "${BASH_SOURCE[0]}")/../build/release/bin/bulkhead
  if [[ -n ${BULKHEAD:-} ]]; then
    echo "$BULKHEAD"
  elif [[ -x $built ]]; then
    echo "$built"
  elif ! command -v bulkhead; then
    echo "bulkhead is not built: run scripts/demo, or set BULKHEAD to the program" >&2
    return 1
  fi
}

# read_arguments NAME [ARG...]
# Sets `output` to the folder given with --output, else out/NAME, and `options` to the rest.
# shellcheck disable=SC2034  # The caller reads both.
read_arguments() {
  output=out/$1
  options=()
  shift
  while (($#)); do
    case $1 in
      --output) output=${2:?--output needs a folder} && shift ;;
      --output=*) output=${1#*=} ;;
      *) options+=("$1") ;;
    esac
    shift
  done
}
