"""Ops on whole files."""

from __future__ import annotations

from typing import Any

from headrace._framework.ops import apply
from headrace._framework.tensor import Tensor


def read_file(filename: Any, name: str | None = None) -> Tensor:
    """The contents of a file, as a scalar string."""
    return apply("ReadFile", filename)


def write_file(filename: Any, contents: Any, name: str | None = None) -> None:
    """Creates or replaces a file, and the local directories that lead to it."""
    apply("WriteFile", filename, contents)


def matching_files(pattern: Any, name: str | None = None) -> Tensor:
    """The sorted paths that match a glob, or any of a vector of globs."""
    return apply("MatchingFiles", pattern)
