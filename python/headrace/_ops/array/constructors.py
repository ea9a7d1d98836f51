"""Tensors that follow from a few numbers."""

from __future__ import annotations

import builtins
from typing import Any

from headrace._framework import dtypes
from headrace._framework.composite import CompositeTensor, dispatchable
from headrace._framework.convert import convert_to_tensor
from headrace._framework.dtypes import DType
from headrace._framework.ops import apply
from headrace._framework.tensor import Tensor
from headrace._ops.array.joining import concat
from headrace._ops.array.shapes import broadcast_dynamic_shape, expand_dims, reshape, shape, size
from headrace._ops.math.casts import cast
from headrace._ops.math.pointwise import equal, maximum

# Of the arguments of `range`, the one that comes last here gives the dtype.
_RANGE_DTYPES = ("int32", "int64", "float16", "bfloat16", "float32", "float64")


def zero_of(dtype: DType) -> Tensor:
    return convert_to_tensor("" if dtype is dtypes.string else False, dtype)


def _refuse_layout(layout: Any) -> None:
    if layout is not None:
        raise ValueError("Tensors are never distributed here, so `layout` must be None")


def fill(dims: Any, value: Any, name: str | None = None, layout: Any = None) -> Tensor:
    """A tensor of shape `dims` whose elements are all the scalar `value`."""
    _refuse_layout(layout)
    return apply("Fill", dims, value)


def zeros(shape: Any, dtype: Any = dtypes.float32, name: str | None = None, layout: Any = None) -> Tensor:
    """A tensor of zeros, of False or of empty strings."""
    return fill(_as_sizes(shape), zero_of(dtypes.as_dtype(dtype)), layout=layout)


def ones(shape: Any, dtype: Any = dtypes.float32, name: str | None = None, layout: Any = None) -> Tensor:
    """A tensor of ones, or of True."""
    return fill(_as_sizes(shape), convert_to_tensor(True, dtype), layout=layout)


def _as_sizes(shape: Any) -> Any:
    """Lets a list of sizes mix int32 and int64 tensors."""
    if isinstance(shape, (list, tuple)) and len({size.dtype for size in shape if isinstance(size, Tensor)}) > 1:
        return [cast(size, dtypes.int64) for size in shape]
    return shape


def _like(op: str, make: Any, input: Any, dtype: Any) -> Any:
    if isinstance(input, CompositeTensor):
        return input._map_elementwise(lambda flat: _like(op, make, flat, dtype), [input])
    input = convert_to_tensor(input)
    dtype = input.dtype if dtype is None else dtypes.as_dtype(dtype)
    if dtype == input.dtype and not input.shape.is_fully_defined():
        return apply(op, input)
    return make(shape(input, dtypes.int64), dtype)


def zeros_like(input: Any, dtype: Any = None, name: str | None = None, layout: Any = None) -> Any:
    """Zeros in the shape of `input`, and by default of its dtype."""
    _refuse_layout(layout)
    return _like("ZerosLike", zeros, input, dtype)


def ones_like(input: Any, dtype: Any = None, name: str | None = None, layout: Any = None) -> Any:
    """Ones in the shape of `input`, and by default of its dtype."""
    _refuse_layout(layout)
    return _like("OnesLike", ones, input, dtype)


def range(start: Any, limit: Any = None, delta: Any = 1, dtype: Any = None, name: str | None = "range") -> Tensor:
    """Counts from `start` up to, but without, `limit`; given only one number, from 0 up to that."""
    if limit is None:
        start, limit = 0, start
    bounds = [v if isinstance(v, Tensor) else convert_to_tensor(v, dtype) for v in (start, limit, delta)]
    if dtype is None:
        names = [bound.dtype.name for bound in bounds]
        if not set(names) <= set(_RANGE_DTYPES):
            raise TypeError(f"range counts in one of {_RANGE_DTYPES}, not in {names}")
        dtype = max(names, key=_RANGE_DTYPES.index)
    dtype = dtypes.as_dtype(dtype)
    return apply("Range", *(bound if bound.dtype == dtype else apply("Cast", bound, DstT=dtype) for bound in bounds))


def linspace(start: Any, stop: Any, num: Any, name: str | None = None, axis: Any = 0) -> Tensor:
    """`num` evenly spaced values from `start` to `stop`, both included, along a new `axis`."""
    start = convert_to_tensor(start)
    stop = convert_to_tensor(stop, start.dtype)
    num = convert_to_tensor(num)
    common = broadcast_dynamic_shape(shape(start), shape(stop))
    if start.shape.rank != 0 or stop.shape.rank != 0:
        start, stop = start + zeros_like(stop), stop + zeros_like(start)
    start, stop = expand_dims(start, axis), expand_dims(stop, axis)
    step = (stop - start) / cast(maximum(num - 1, 1), start.dtype)
    start, stop = cast(start, step.dtype), cast(stop, step.dtype)
    axes = range(size(common) + 1)
    counts = reshape(range(num), apply("SelectV2", equal(axes, axis % size(axes)), -1, 1))
    # The ends are exact, whatever the rounding of the steps.
    inner = apply("SelectV2", equal(counts, num - 1), stop, start + step * cast(counts, step.dtype))
    return apply("SelectV2", equal(counts, 0), start, inner)


def eye(
    num_rows: Any,
    num_columns: Any = None,
    batch_shape: Any = None,
    dtype: Any = dtypes.float32,
    name: str | None = None,
) -> Tensor:
    """An identity matrix, or a batch of them."""
    columns = num_rows if num_columns is None else num_columns
    if not all(convert_to_tensor(count).dtype.is_integer for count in (num_rows, columns)):
        raise TypeError(f"num_rows and num_columns must be integers, not {num_rows!r} and {columns!r}")
    matrix = one_hot(range(num_rows), cast(columns, dtypes.int32), dtype=dtype)
    if batch_shape is None:
        return matrix
    return apply("BroadcastTo", matrix, concat([convert_to_tensor(batch_shape, dtypes.int32), shape(matrix)], 0))


@dispatchable
def one_hot(
    indices: Any,
    depth: Any,
    on_value: Any = None,
    off_value: Any = None,
    axis: int | None = None,
    dtype: Any = None,
    name: str | None = None,
) -> Tensor:
    """Adds an axis of size `depth` that has `on_value` at each index, and `off_value` elsewhere."""
    given = [v if v is None or isinstance(v, Tensor) else convert_to_tensor(v, dtype) for v in (on_value, off_value)]
    found = [value.dtype for value in given if value is not None]
    dtype = dtypes.as_dtype(dtype) if dtype is not None else found[0] if found else dtypes.float32
    if any(other != dtype for other in found):
        raise TypeError(f"on_value and off_value must have dtype {dtype.name}, not {[other.name for other in found]}")
    on = convert_to_tensor(True, dtype) if given[0] is None else given[0]
    off = convert_to_tensor(False, dtype) if given[1] is None else given[1]
    return apply("OneHot", indices, depth, on, off, axis=axis)


def sequence_mask(lengths: Any, maxlen: Any = None, dtype: Any = dtypes.bool, name: str | None = None) -> Tensor:
    """Adds an axis of size `maxlen` along which the first `lengths` entries are true."""
    from headrace._ops.math.reductions import reduce_max  # The reductions are built on this module.

    lengths = convert_to_tensor(lengths)
    if maxlen is None:
        maxlen = maximum(reduce_max(lengths), 0)
    maxlen = convert_to_tensor(maxlen)
    maxlen.shape.assert_has_rank(0)
    mask = range(maxlen, dtype=maxlen.dtype) < cast(expand_dims(lengths, -1), maxlen.dtype)
    return mask if dtype is None else cast(mask, dtype)


def meshgrid(*args: Any, indexing: str = "xy", name: str | None = "meshgrid") -> list[Tensor]:
    """Each vector, repeated over the grid that they span. With "xy" the first two axes change places."""
    if indexing not in ("xy", "ij"):
        raise ValueError(f"indexing must be 'xy' or 'ij', not {indexing!r}")
    vectors = [convert_to_tensor(arg) for arg in args]
    axes = list(builtins.range(len(vectors)))
    if indexing == "xy":
        axes[:2] = reversed(axes[:2])
    grid = [size(vectors[axis]) for axis in axes]
    return [
        apply("BroadcastTo", reshape(vector, [-1 if axis == place else 1 for axis in axes]), grid)
        for place, vector in enumerate(vectors)
    ]
