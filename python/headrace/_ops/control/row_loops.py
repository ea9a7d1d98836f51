"""Loops over the rows of tensors: map_fn, vectorized_map, scan and the folds."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from headrace._framework import dtypes, nest
from headrace._framework.convert import convert_to_tensor
from headrace._framework.ops import apply
from headrace._framework.specs import TensorSpec, TypeSpec, type_spec_from_value
from headrace._framework.tensor import Tensor, get_static_value
from headrace._framework.tracing import name_of
from headrace._ops.control.conversion import call_converted
from headrace._ops.control.loops import Loop, while_loop
from headrace._ops.control.tensor_array import TensorArray, TensorArraySpec
from headrace._ops.control.values import as_graph_value, as_graph_values, row_count, with_shape

_flatten = nest.general.flatten
_pack = nest.general.pack_sequence_as


class _Rows:
    """The rows of a nest of tensors. With `broadcast`, a tensor with one row repeats it."""

    def __init__(self, elems: Any, broadcast: bool = False) -> None:
        self.elems = as_graph_values(elems)
        leaves = _flatten(self.elems)
        if not leaves:
            raise ValueError("elems must have at least one tensor")
        counts = list(map(row_count, leaves))
        known = {leaf.shape[0] for leaf in leaves} - {None, 1 if broadcast else None}
        if len(known) > 1:
            raise ValueError(f"The tensors of elems must have equally many rows, not {sorted(known)}")
        self.count: Tensor = convert_to_tensor(min(known), dtypes.int32) if known else counts[0]
        if broadcast and not known:
            for count in counts[1:]:
                self.count = apply("Maximum", self.count, count)
        self._repeats = [
            count == 1 if broadcast and leaf.shape[0] in (1, None) else None for leaf, count in zip(leaves, counts)
        ]
        specs = list(map(type_spec_from_value, leaves))
        self.specs = [spec._unbatch() for spec in specs]
        self._encoded = [spec._encode_rows(leaf) for spec, leaf in zip(specs, leaves)]

    def __getitem__(self, index: Any) -> Any:
        rows = [
            spec._decode(encoded[index if repeats is None else apply("SelectV2", repeats, 0, index)])
            for spec, encoded, repeats in zip(self.specs, self._encoded, self._repeats)
        ]
        return _pack(self.elems, rows)


class _Column:
    """Collects one leaf of each turn's result. A composite is collected in its packed form."""

    def __init__(self, spec: TypeSpec, infer_shape: bool = True) -> None:
        self._spec = spec
        self._infer_shape = infer_shape

    def new_array(self, count: Tensor) -> TensorArray:
        if isinstance(self._spec, TensorSpec):
            return TensorArray(self._spec.dtype, count, infer_shape=self._infer_shape, element_shape=self._spec.shape)
        return TensorArray(dtypes.variant, count, element_shape=[])

    def write(self, array: TensorArray, index: Any, value: Any) -> TensorArray:
        if not isinstance(self._spec, TensorSpec):
            return array.write(index, self._spec._encode(value))
        value = as_graph_value(value, self._spec.dtype)
        if not isinstance(value, Tensor) or value.dtype != self._spec.dtype:
            raise ValueError(
                f"The function returned {type_spec_from_value(value)} where a dense {self._spec.dtype.name} tensor "
                "is expected. If its results differ in type from its arguments, give fn_output_signature."
            )
        return array.write(index, value)

    def finish(self, array: TensorArray, count: Tensor) -> Any:
        known = get_static_value(count)
        return self._spec._batch(None if known is None else int(known))._decode(array.stack())


def _results_like(like: Any, result: Any) -> list[Any]:
    try:
        nest.general.assert_same_structure(like, result, check_types=False)
    except (TypeError, ValueError) as error:
        raise ValueError(f"The function returned another structure than expected. {error}") from None
    return _flatten(result)


def map_fn(
    fn: Callable[[Any], Any],
    elems: Any,
    dtype: Any = None,
    parallel_iterations: int | None = None,
    back_prop: bool = True,
    swap_memory: bool = False,
    infer_shape: bool = True,
    name: str | None = None,
    fn_output_signature: Any = None,
) -> Any:
    """Stacks `fn` of each row of `elems`, which may be a nest and may be ragged or sparse.

    Results that are not typed like the rows need `fn_output_signature`, a nest of dtypes or specs.
    `parallel_iterations`, `back_prop` and `swap_memory` have no meaning here.
    """
    rows = _Rows(elems)
    signature = dtype if fn_output_signature is None else fn_output_signature
    if signature is None:
        signature = _pack(rows.elems, [_of_any_size(spec) for spec in rows.specs])
    specs = [leaf if isinstance(leaf, TypeSpec) else TensorSpec(None, leaf) for leaf in _flatten(signature)]
    columns = [_Column(spec, infer_shape) for spec in specs]

    def turn(index: Tensor, arrays: list[TensorArray]) -> Any:
        results = _results_like(signature, call_converted(fn, rows[index]))
        return index + 1, [column.write(array, index, value) for column, array, value in zip(columns, arrays, results)]

    empty = [column.new_array(rows.count) for column in columns]
    _, arrays = while_loop(lambda index, _: index < rows.count, turn, (0, empty))
    return _pack(signature, [column.finish(array, rows.count) for column, array in zip(columns, arrays)])


def _of_any_size(spec: Any) -> TypeSpec:
    rank = None if isinstance(spec, TensorSpec) else spec.shape.rank
    return with_shape(spec, None if rank is None else [None] * rank)


def vectorized_map(fn: Callable[[Any], Any], elems: Any, fallback_to_while_loop: bool = True, warn: bool = True) -> Any:
    """Like `map_fn`, but needs no signature, and repeats a tensor of `elems` that has one row.

    It always runs as a loop, so `fallback_to_while_loop` and `warn` have no meaning here.
    """
    rows = _Rows(elems, broadcast=True)
    loop = Loop(name_of(fn))
    (index,) = loop.add_variables([TensorSpec([], dtypes.int32)])
    with loop.recording():
        result = as_graph_values(call_converted(fn, rows[index]))
    values = _flatten(result)
    columns = [_Column(type_spec_from_value(value)) for value in values]
    empty = [column.new_array(rows.count) for column in columns]
    arrays = loop.add_variables(list(map(TensorArraySpec.from_value, empty)))
    with loop.recording():
        results = [index + 1, *(column.write(array, index, v) for column, array, v in zip(columns, arrays, values))]
    _, *arrays = loop.run([0, *empty], lambda now: now[0] < rows.count, results)
    return _pack(result, [column.finish(array, rows.count) for column, array in zip(columns, arrays)])


def _accumulate(
    fn: Callable[[Any, Any], Any], elems: Any, initializer: Any, reverse: bool, keep: bool, infer_shape: bool = True
) -> Any:
    """The last value of the accumulator, or with `keep` all of its values."""
    rows = _Rows(elems)

    def position(turn: Any) -> Any:
        return rows.count - 1 - turn if reverse else turn

    first = rows[position(0)] if initializer is None else as_graph_values(initializer)
    columns = [_Column(type_spec_from_value(leaf), infer_shape) for leaf in _flatten(first)] if keep else []

    def record(arrays: list[TensorArray], turn: Any, value: Any) -> list[TensorArray]:
        return [column.write(array, position(turn), v) for column, array, v in zip(columns, arrays, _flatten(value))]

    def step(turn: Tensor, value: Any, arrays: list[TensorArray]) -> Any:
        value = _pack(first, _results_like(first, call_converted(fn, value, rows[position(turn)])))
        return turn + 1, value, record(arrays, turn, value)

    arrays = [column.new_array(rows.count) for column in columns]
    start = (1, first, record(arrays, 0, first)) if initializer is None else (0, first, arrays)
    _, last, arrays = while_loop(lambda turn, *_: turn < rows.count, step, start)
    return _pack(first, [column.finish(array, rows.count) for column, array in zip(columns, arrays)]) if keep else last


def scan(
    fn: Callable[[Any, Any], Any],
    elems: Any,
    initializer: Any = None,
    parallel_iterations: int = 10,
    back_prop: bool = True,
    swap_memory: bool = False,
    infer_shape: bool = True,
    reverse: bool = False,
    name: str | None = None,
) -> Any:
    """Stacks the values that `foldl`, or with `reverse` `foldr`, has after each row."""
    return _accumulate(fn, elems, initializer, reverse, keep=True, infer_shape=infer_shape)


def foldl(
    fn: Callable[[Any, Any], Any],
    elems: Any,
    initializer: Any = None,
    parallel_iterations: int = 10,
    back_prop: bool = True,
    swap_memory: bool = False,
    name: str | None = None,
) -> Any:
    """Applies `value = fn(value, row)` for each row, starting from `initializer` or else the first row.

    `parallel_iterations`, `back_prop` and `swap_memory` have no meaning here.
    """
    return _accumulate(fn, elems, initializer, reverse=False, keep=False)


def foldr(
    fn: Callable[[Any, Any], Any],
    elems: Any,
    initializer: Any = None,
    parallel_iterations: int = 10,
    back_prop: bool = True,
    swap_memory: bool = False,
    name: str | None = None,
) -> Any:
    """Like `foldl`, from the last row to the first."""
    return _accumulate(fn, elems, initializer, reverse=True, keep=False)
