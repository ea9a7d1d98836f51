"""The body of an hr_py_test. Its arguments are the test files."""

import os
import sys

import pytest

if __name__ == "__main__":
    # Bazel sets it, and the programs that tests start would not find the modules beside them.
    os.environ.pop("PYTHONSAFEPATH", None)
    arguments = ["-q", "-p", "no:cacheprovider", "--import-mode=importlib", "--rootdir=python"]
    arguments += [f"--basetemp={os.environ['TEST_TMPDIR']}/pytest", f"--junitxml={os.environ['XML_OUTPUT_FILE']}"]
    arguments += ["-k", os.environ.get("TESTBRIDGE_TEST_ONLY", "")]
    sys.exit(pytest.main(arguments + sys.argv[1:]))
