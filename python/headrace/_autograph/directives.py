"""What a program can say about the conversion of its control flow."""

from __future__ import annotations

import enum
import functools
from collections.abc import Callable, Sequence
from typing import Any

from headrace._autograph.conversion import converted
from headrace._ops.control.conversion import original


class Feature(enum.Enum):
    """TensorFlow's optional conversions. They are accepted, and change nothing here."""

    ALL = "ALL"
    AUTO_CONTROL_DEPS = "AUTO_CONTROL_DEPS"
    ASSERT_STATEMENTS = "ASSERT_STATEMENTS"
    BUILTIN_FUNCTIONS = "BUILTIN_FUNCTIONS"
    EQUALITY_OPERATORS = "EQUALITY_OPERATORS"
    LISTS = "LISTS"
    NAME_SCOPES = "NAME_SCOPES"


def do_not_convert(func: Callable[..., Any] | None = None) -> Any:
    """A decorator that leaves a function's control flow, and that of what it calls, to Python."""
    if func is None:
        return do_not_convert
    plain = original(func)

    # As library code, this wrapper is not converted, and so does not convert what it calls.
    @functools.wraps(func)
    def call(*args: Any, **kwargs: Any) -> Any:
        return plain(*args, **kwargs)

    return call


def set_loop_options(
    parallel_iterations: Any = None,
    swap_memory: Any = None,
    maximum_iterations: Any = None,
    shape_invariants: Sequence[tuple[Any, Any]] = (),
) -> Any:
    """As the first statement of a loop on a tensor, gives it options of `while_loop`.

    `shape_invariants` has pairs of a variable and its shape. The first two have no meaning here.
    """
    from headrace._autograph.staging import LoopOptions

    return LoopOptions(maximum_iterations, shape_invariants)


def to_graph(entity: Any, recursive: bool = True, experimental_optional_features: Any = None) -> Any:
    """The form of a function whose control flow works on tensors. Datasets apply this themselves."""
    if not recursive:
        raise ValueError("recursive=False is not supported; mark the callees with do_not_convert")
    return converted(entity)


def set_verbosity(level: int, alsologtostdout: bool = False) -> None:
    """Does nothing: conversion writes no log."""
