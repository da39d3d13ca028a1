# shellcheck shell=bash
# Sourced by the scripts: where the test tools live.
# shellcheck disable=SC2034  # for the scripts
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
export RANGEMARK_TEST_CACHE=${RANGEMARK_TEST_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/rangemark-tests}
export NODE_PATH=$RANGEMARK_TEST_CACHE/npm/node_modules
export PATH=$RANGEMARK_TEST_CACHE/venv/bin:$NODE_PATH/.bin:$PATH
