"""cond, case and switch_case."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from headrace._framework import context, dtypes, nest, structure
from headrace._framework.convert import convert_to_tensor
from headrace._framework.ops import apply
from headrace._framework.specs import TypeSpec, type_spec_from_value
from headrace._framework.tensor import Tensor
from headrace._framework.tracing import FunctionTrace, name_of
from headrace._ops.control.conversion import call_converted
from headrace._ops.control.values import as_graph_value, as_graph_values, is_graph_value, placeholder

# Stands for the value of a branch after which nothing reads it.
UNREAD: Any = object()


@dataclasses.dataclass(eq=False)
class _Result:
    """One output of the op, and what each branch gives for it."""

    spec: TypeSpec
    values: list[Any]
    index: int = -1


def _all_same(values: Sequence[Any]) -> bool:
    first = values[0]
    plain = type(first) in (bool, int, float, str, bytes)
    return all(value is first or (plain and type(value) is type(first) and value == first) for value in values)


class Branches:
    """Builds an If or a Case: trace each branch, merge what they make, run, then resolve."""

    def __init__(self) -> None:
        self._traces: list[FunctionTrace] = []
        self._results: list[_Result] = []
        self._outputs: list[Any] = []

    def trace(self, function: Callable[[], Any], name: str) -> Any:
        """Only one branch runs, so all count from the same start, and what follows counts on from the furthest."""
        reached = self._traces[0].rewind() if self._traces else {}
        self._traces.append(trace := FunctionTrace(name))
        with trace.recording():
            result = function()
        trace.counts.update({key: max(count, trace.counts.get(key, 0)) for key, count in reached.items()})
        return result

    def merge(self, values: Sequence[Any], keep_python: bool = False) -> Any:
        """Takes a nest from each branch, and returns one for `resolve`. If it raises, nothing has changed.

        With `keep_python`, a leaf that is the same in all branches stays what it is.
        """
        given = [value for value in values if value is not UNREAD]
        try:
            for other in given[1:]:
                nest.general.assert_same_structure(given[0], other, check_types=False)
        except ValueError as error:
            raise TypeError(str(error)) from None
        count = len(nest.general.flatten(given[0]))
        rows = [[UNREAD] * count if value is UNREAD else nest.general.flatten(value) for value in values]
        leaves = [self._merge_leaf(column, keep_python) for column in zip(*rows)]
        for leaf in leaves:
            if isinstance(leaf, _Result):
                leaf.index = len(self._results)
                self._results.append(leaf)
        return nest.general.pack_sequence_as(given[0], leaves)

    def _merge_leaf(self, leaves: Sequence[Any], keep_python: bool) -> Any:
        given = [leaf for leaf in leaves if leaf is not UNREAD]
        # A tensor that only some branches give may have been made in one of them.
        is_common = len(given) == len(leaves) or not is_graph_value(given[0])
        if _all_same(given) and (given[0] is None or (keep_python and is_common)):
            return given[0]
        if any(leaf is None for leaf in given):
            raise ValueError("One branch gives None, and another gives a value")
        hint = next((leaf.dtype for leaf in given if isinstance(leaf, Tensor)), None)
        if hint is None and any(type(leaf) is float for leaf in given):
            hint = dtypes.float32
        values, spec = [], None
        for trace, leaf in zip(self._traces, leaves):
            if leaf is not UNREAD:
                with trace.recording():
                    leaf = as_graph_value(leaf, hint)
                    own = type_spec_from_value(leaf)
                spec = own if spec is None else structure.relax(spec, own)
            values.append(leaf)
        assert spec is not None
        return _Result(spec, values)

    def run_if(self, pred: Tensor) -> None:
        (then, otherwise), captures = self._close()
        self._run("If", pred, captures, then_branch=then, else_branch=otherwise)

    def run_case(self, index: Tensor) -> None:
        functions, captures = self._close()
        self._run("Case", index, captures, branches=functions)

    def resolve(self, merged: Any) -> Any:
        return nest.general.map_structure(
            lambda leaf: self._outputs[leaf.index] if isinstance(leaf, _Result) else leaf, merged
        )

    def _close(self) -> tuple[list[Any], list[Tensor]]:
        encoded = []
        for branch, trace in enumerate(self._traces):
            with trace.recording():
                pairs = [(result.spec, result.values[branch]) for result in self._results]
                encoded.append([spec._encode(placeholder(spec) if v is UNREAD else v) for spec, v in pairs])
        # All branches take the same arguments, so the first pass only gathers them.
        captures: list[Tensor] = []
        for trace, results in zip(self._traces, encoded):
            captures = trace.close(results, captures).captures
        return [trace.close(results, captures).function for trace, results in zip(self._traces, encoded)], captures

    def _run(self, op: str, selector: Tensor, captures: list[Tensor], **functions: Any) -> None:
        types = [result.spec._native().dtype for result in self._results]
        outputs = apply(op, selector, captures, Tout=types, **functions)
        self._outputs = [result.spec._decode(output) for result, output in zip(self._results, outputs)]


def _require_callable(function: Any, name: str) -> None:
    if not callable(function):
        raise TypeError(f"{name} must be callable, not {function!r}")


def _trace_all(functions: Sequence[Callable[[], Any]], op: str) -> tuple[Branches, Any]:
    branches = Branches()
    results = [branches.trace(lambda f=f: call_converted(f), name_of(f)) for f in functions]  # type: ignore[misc]
    try:
        return branches, branches.merge(results)
    except (TypeError, ValueError) as error:
        raise type(error)(f"The branches of {op} must return the same structure and dtypes. {error}") from None


def cond(
    pred: Any, true_fn: Callable[[], Any] | None = None, false_fn: Callable[[], Any] | None = None, name: Any = None
) -> Any:
    """The result of `true_fn()` if `pred` holds, and otherwise of `false_fn()`. Only that one runs."""
    if not callable(true_fn) or not callable(false_fn):
        raise TypeError(f"true_fn and false_fn must be callable, not {true_fn!r} and {false_fn!r}")
    if context.executing_eagerly():
        return true_fn() if pred else false_fn()
    pred = convert_to_tensor(pred)
    if pred.shape.rank != 0:
        pred = apply("Squeeze", pred)
    branches, merged = _trace_all((true_fn, false_fn), "tf.cond")
    branches.run_if(pred)
    return branches.resolve(merged)


def case(
    pred_fn_pairs: Any,
    default: Callable[[], Any] | None = None,
    exclusive: bool = False,
    strict: bool = False,
    name: str = "case",
) -> Any:
    """Calls the function of the first pair whose predicate holds, or else `default`.

    It is an error if none holds and there is no default, or if several do and `exclusive` is set.
    Unless `strict`, a result that is a list or tuple of one value is replaced by that value.
    """
    pairs = list(pred_fn_pairs)
    for pair in pairs:
        if not isinstance(pair, tuple) or len(pair) != 2:
            raise TypeError(f"Each case must be a tuple of a predicate and a function, not {pair!r}")
        _require_callable(pair[1], "The function of a case")
    if not pairs and default is None:
        raise ValueError("tf.case needs a case or a default")
    preds = [convert_to_tensor(pred) for pred, _ in pairs]
    if any(pred.dtype is not dtypes.bool for pred in preds):
        raise TypeError(f"The predicates must be bool, not {[pred.dtype.name for pred in preds]}")
    preds = [apply("Reshape", pred, []) for pred in preds]
    index: Any = len(pairs)
    for position, pred in reversed(list(enumerate(preds))):
        index = apply("SelectV2", pred, position, index)
    if default is None:
        apply("Assert", index < len(pairs), ["No predicate of tf.case holds, and there is no default"])
    if exclusive and len(preds) > 1:
        count = sum(apply("Cast", pred, DstT=dtypes.int32) for pred in preds)
        apply("Assert", count <= 1, ["More than one predicate of an exclusive tf.case holds:", preds])

    def unwrapped(function: Callable[[], Any]) -> Callable[[], Any]:
        def branch() -> Any:
            result = call_converted(function)
            return result[0] if not strict and type(result) in (list, tuple) and len(result) == 1 else result

        return branch

    functions = [function for _, function in pairs] + ([] if default is None else [default])
    return switch_case(index, list(map(unwrapped, functions)))


def switch_case(
    branch_index: Any, branch_fns: Any, default: Callable[[], Any] | None = None, name: str = "switch_case"
) -> Any:
    """Calls function `branch_index`; for an index out of range, `default` or else the last one.

    `branch_fns` is a list of functions, or a dict or a list of pairs whose keys count from 0.
    """
    items = list(branch_fns.items() if isinstance(branch_fns, Mapping) else branch_fns)
    pairs: list[Any] = list(enumerate(items)) if all(map(callable, items)) else items
    if not pairs or sorted(key for key, _ in pairs) != list(range(len(pairs))):
        raise ValueError(f"The branches must have the indices 0, 1, 2, ..., not {[key for key, _ in pairs]}")
    functions = [function for _, function in sorted(pairs, key=lambda pair: pair[0])]
    functions += [] if default is None else [default]
    for function in functions:
        _require_callable(function, "A branch")
    index = convert_to_tensor(branch_index)
    if index.dtype is not dtypes.int32:
        raise TypeError(f"branch_index must be int32, not {index.dtype.name}")
    if context.executing_eagerly():
        return as_graph_values(functions[int(index) if 0 <= int(index) < len(functions) else -1]())
    branches, merged = _trace_all(functions, "tf.switch_case")
    branches.run_case(index)
    return branches.resolve(merged)
