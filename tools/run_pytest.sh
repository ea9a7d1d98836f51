#!/usr/bin/env bash
# The body of an hr_py_test. Arguments: the interpreter, then the test files.
set -euo pipefail
python=$1
shift
export PYTHONPATH=$PWD/python PYTHONDONTWRITEBYTECODE=1
exec "$python" -m pytest -q -p no:cacheprovider --import-mode=importlib --rootdir=python \
  --basetemp="$TEST_TMPDIR/pytest" --junitxml="$XML_OUTPUT_FILE" \
  ${TESTBRIDGE_TEST_ONLY:+-k "$TESTBRIDGE_TEST_ONLY"} "$@"
