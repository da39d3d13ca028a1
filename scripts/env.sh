# Sourced by the scripts: where the test tools live.
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
export RANGEMARK_TEST_CACHE=${RANGEMARK_TEST_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/rangemark-tests}
# Optional helpers that are not part of this repository: perfetto-query and torch-cpu-stubs.
export RANGEMARK_TEST_HELPERS=${RANGEMARK_TEST_HELPERS:-$root/../shared/tools}
export PATH=$RANGEMARK_TEST_CACHE/venv/bin:$PATH
