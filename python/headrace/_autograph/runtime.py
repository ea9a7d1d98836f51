"""What converted code calls. Each function does as Python does, unless it meets a tensor while tracing."""

from __future__ import annotations

import builtins
import dataclasses
import functools
import sys
from collections.abc import Callable
from typing import Any

from headrace._autograph import builtin_forms, plain_keras, python_draws, staging
from headrace._autograph.conversion import converted
from headrace._autograph.datasets import DatasetLike
from headrace._autograph.state import State, Uses
from headrace._framework import context, dtypes
from headrace._framework.convert import convert_to_tensor, convert_together
from headrace._framework.ops import apply
from headrace._framework.tensor import Tensor, is_tensor
from headrace._ops.array.constructors import range as tensor_range
from headrace._ops.control.branches import cond
from headrace._ops.control.loops import Loop
from headrace._ops.control.values import row_count

__all__ = ["Uses", "converted"]

_Thunk = Callable[[], Any]

# A Python loop that a tensor may end is unrolled to its end, which it may not have.
_MAX_GUARDED_TURNS = 1000


def _is_staged(value: Any) -> bool:
    return isinstance(value, Tensor) and not context.executing_eagerly()


def _condition(value: Any, statement: str) -> Tensor:
    tensor = value if isinstance(value, Tensor) else convert_to_tensor(bool(value))
    if tensor.dtype is not dtypes.bool or tensor.shape.rank not in (0, None):
        raise ValueError(
            f"The condition of {statement} must be a scalar bool, not {tensor.dtype.name} of shape {tensor.shape}. "
            "Compare it with something, reduce it with tf.reduce_all or tf.reduce_any, or choose element by element "
            "with tf.where. To test for None, write `is not None`."
        )
    return tensor if tensor.shape.rank == 0 else apply("Reshape", tensor, [])


def callee(function: Any) -> Any:
    if context.executing_eagerly():
        return function
    plain_keras.refuse_if_draw(function)
    python_draws.warn_if_draw(function)
    return builtin_forms.find(function) or converted(function)


def not_(value: Any) -> Any:
    return apply("LogicalNot", value) if _is_staged(value) else not value


def and_(value: Any, *rest: _Thunk) -> Any:
    if not rest:
        return value
    if _is_staged(value):
        return cond(value, lambda: and_(rest[0](), *rest[1:]), lambda: value)
    return value and and_(rest[0](), *rest[1:])


def or_(value: Any, *rest: _Thunk) -> Any:
    if not rest:
        return value
    if _is_staged(value):
        return cond(value, lambda: value, lambda: or_(rest[0](), *rest[1:]))
    return value or or_(rest[0](), *rest[1:])


def compare(left: Any, *links: tuple[Callable[[Any, Any], Any], _Thunk]) -> Any:
    """A chain such as `a < b <= c`."""
    (relation, evaluate), *rest = links
    right = evaluate()
    return and_(relation(left, right), lambda: compare(right, *rest)) if rest else relation(left, right)


def choose(test: Any, then: _Thunk, otherwise: _Thunk) -> Any:
    if _is_staged(test):
        return cond(_condition(test, "a conditional expression"), then, otherwise)
    return then() if test else otherwise()


def assert_(test: Any, message: _Thunk | None) -> Any:
    if not _is_staged(test):
        return test
    shown = "assert" if message is None else message()
    apply("Assert", _condition(test, "`assert`"), [shown if isinstance(shown, Tensor) else str(shown)])
    return True


def handling() -> None:
    """Starts each `except` clause."""
    if staging.has_left_trace(sys.exception()):
        raise


def if_(test: Any, then: _Thunk, otherwise: _Thunk, uses: Uses) -> None:
    if _is_staged(test):
        staging.stage_if(_condition(test, "`if`"), then, otherwise, State((then, otherwise), uses), uses)
    elif test:
        then()
    else:
        otherwise()


def _staged_loop(functions: tuple[Any, ...], options: _Thunk | None, uses: Uses) -> staging.StagedLoop:
    return staging.StagedLoop(State(functions, uses), uses, options() if options else staging.LoopOptions())


def while_(test: _Thunk, body: _Thunk, stop: _Thunk | None, options: _Thunk | None, uses: Uses) -> None:
    def more() -> Any:
        return test() if stop is None else and_(not_(stop()), test)

    # A loop may start on Python's values and go on with tensors.
    while not _is_staged(first := more()):
        if not first:
            return
        body()

    def turn(loop: Loop, number: Tensor) -> Tensor:
        body()
        return _condition(more(), "`while`")

    _staged_loop((test, body), options, uses).run(_condition(first, "`while`"), turn, staging.execute_while)


@dataclasses.dataclass
class _Counting:
    """A range that is only looped over, and so need not be stored."""

    start: Tensor
    limit: Tensor


def _counted(function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    if not kwargs and 1 <= len(args) <= 2 and (function is tensor_range or any(map(_is_staged, args))):
        bounds = [arg for arg in args if isinstance(arg, Tensor)]
        if all(bound.dtype is dtypes.int32 and bound.shape.rank == 0 for bound in bounds) and all(
            type(arg) is int and abs(arg) < 2**30 for arg in args if not isinstance(arg, Tensor)
        ):
            return _Counting(*convert_together([0, *args][-2:]))
    return callee(function)(*args, **kwargs)


def iterated_callee(function: Any) -> Any:
    """Like `callee`, for a call whose result a `for` loops over."""
    if (function is builtins.range or function is tensor_range) and not context.executing_eagerly():
        return functools.partial(_counted, function)
    return callee(function)


def for_(items: Any, body: Callable[[Any], None], stop: _Thunk | None, options: _Thunk | None, uses: Uses) -> None:
    if context.executing_eagerly() or not (is_tensor(items) or isinstance(items, (_Counting, DatasetLike))):
        _unroll(items, body, stop, uses)
        return

    def unless_stopped(more: Any) -> Any:
        return more if stop is None else apply("LogicalAnd", more, not_(stop()))

    staged = _staged_loop((body,), options, uses)
    if isinstance(items, DatasetLike):

        def take_element(loop: Loop, number: Tensor) -> Any:
            body(loop.add_parameters(items.element_spec))
            return unless_stopped(True)

        staged.run(True, take_element, functools.partial(staging.execute_over_dataset, items))
        return

    start, limit = (items.start, items.limit) if isinstance(items, _Counting) else (None, row_count(items))

    def take_row(loop: Loop, number: Tensor) -> Any:
        index = number if start is None else start + number
        body(items[index] if start is None else index)
        return unless_stopped(index + 1 < limit)

    staged.run(limit > (0 if start is None else start), take_row, staging.execute_while)


def _unroll(items: Any, body: Callable[[Any], None], stop: _Thunk | None, uses: Uses) -> None:
    guarded = 0
    for item in items:
        if stop is None:
            body(item)
            continue
        if not _is_staged(stop()):
            body(item)
        elif (guarded := guarded + 1) <= _MAX_GUARDED_TURNS:
            turn = functools.partial(body, item)
            staging.stage_if(stop(), lambda: True, turn, State((body,), uses), uses)
        else:
            raise ValueError(
                f"A tensor decides when this loop ends, but it is over more than {_MAX_GUARDED_TURNS} Python values, "
                "each of which adds to the graph. Loop over tf.range or a tensor instead."
            )
        if not _is_staged(stop()) and stop():
            return
