#!/usr/bin/env bash
# Runs a test with the suppressions that the uninstrumented libraries need.
set -euo pipefail
export TSAN_OPTIONS="halt_on_error=1 allocator_may_return_null=1 suppressions=$PWD/tools/tsan_suppressions.txt"
exec "$@"
