"""The ops that TensorFlow 1 alone had, or in which it behaved differently."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

from headrace._compat.spelling import respelled
from headrace._framework import convert, dtypes
from headrace._framework.convert import convert_to_tensor, convert_together
from headrace._framework.ops import apply
from headrace._framework.tensor import Tensor
from headrace._framework.tensor_shape import TensorShape
from headrace._ops.array import gathering
from headrace._ops.array.joining import concat
from headrace._ops.array.shapes import size
from headrace._ops.control import branches as control_branches, function as control_function, loops
from headrace._ops.control.checks import Assert
from headrace._ops.math import activations, casts
from headrace._ops.math.reductions import reduce_all
from headrace._ops.sparse.sparse_tensor import SparseTensor


def convert_to_tensor_or_sparse_tensor(value: Any, dtype: Any = None, name: str | None = None) -> Any:
    """A sparse tensor as it is, and anything else as a dense one."""
    if not isinstance(value, SparseTensor):
        return convert_to_tensor(value, dtype)
    if dtype is not None and value.dtype != dtypes.as_dtype(dtype):
        raise RuntimeError(f"The sparse tensor has dtype {value.dtype.name}, not {dtypes.as_dtype(dtype).name}")
    return value


def cast_to(dtype: dtypes.DType) -> Callable[..., Any]:
    def cast(x: Any, name: str | None = None) -> Any:
        return casts.cast(x, dtype)

    cast.__doc__ = f"Casts to {dtype.name}."
    return cast


def reduction(function: Callable[..., Any]) -> Callable[..., Any]:
    parameters = "input_tensor axis keepdims name reduction_indices keep_dims"
    return respelled(function, parameters, reduction_indices="axis", keep_dims="keepdims")


def constant(
    value: Any, dtype: Any = None, shape: Any = None, name: str = "Const", verify_shape: bool = False
) -> Tensor:
    """`tf.constant`. With `verify_shape`, the value must already have the shape."""
    if verify_shape and shape is not None and (found := convert_to_tensor(value, dtype).shape) != shape:
        raise TypeError(f"Expected a value of shape {shape}, got one of shape {found}")
    return convert.constant(value, dtype, shape)


def div(x: Any, y: Any, name: str | None = None) -> Any:
    """Python 2's `/`: it rounds integers down."""
    x, y = convert_together([x, y])
    return x // y if x.dtype.is_integer else x / y


def where(condition: Any, x: Any = None, y: Any = None, name: str | None = None) -> Any:
    """Unlike `tf.where` it does not broadcast, and a vector `condition` chooses whole rows."""
    if (x is None) != (y is None):
        raise ValueError("Give both x and y, or neither")
    return gathering.where(condition) if x is None else apply("Select", condition, x, y)


def batch_gather(params: Any, indices: Any, name: str | None = None) -> Any:
    """`gather` with all but the last axis of `indices` as batch axes."""
    indices = convert_to_tensor(indices)
    return gathering.gather(params, indices, batch_dims=len(indices.shape) - 1)


def dropout(
    x: Any,
    keep_prob: Any = None,
    noise_shape: Any = None,
    seed: int | None = None,
    name: str | None = None,
    rate: Any = None,
) -> Any:
    """`tf.nn.dropout`, whose second argument was the share to keep."""
    if (keep_prob is None) == (rate is None):
        raise ValueError("Give either `keep_prob` or `rate`")
    return activations.dropout(x, 1 - keep_prob if rate is None else rate, noise_shape, seed)


def setdiff1d(x: Any, y: Any, index_dtype: Any = dtypes.int32, name: str | None = None) -> tuple[Tensor, Tensor]:
    """The values of `x` that are not in `y`, and their positions."""
    x, y = convert_together([x, y])
    # Values are numbered as they first occur, so those of `y` come first.
    numbers = gathering.unique(concat([y, x], 0))[1]
    positions = gathering.where(numbers[size(y) :] >= size(gathering.unique(y)[0]))[:, 0]
    return gathering.gather(x, positions), casts.cast(positions, index_dtype)


def sparse_to_dense(
    sparse_indices: Any,
    output_shape: Any,
    sparse_values: Any,
    default_value: Any = 0,
    validate_indices: bool = True,
    name: str | None = None,
) -> Tensor:
    """A tensor of `default_value` with `sparse_values` at the indices."""
    inputs = sparse_indices, output_shape, sparse_values, default_value
    return apply("SparseToDense", *inputs, validate_indices=validate_indices)


def placeholder_with_default(input: Any, shape: Any, name: str | None = None) -> Tensor:
    """`input`, since nothing can be fed in its place."""
    return apply("PlaceholderWithDefault", input, shape=TensorShape(shape))


def _unwrapped(results: Any) -> Any:
    """TensorFlow 1 gave the item of a list or tuple of one."""
    return results[0] if type(results) in (list, tuple) and len(results) == 1 else results


def cond(
    pred: Any,
    true_fn: Any = None,
    false_fn: Any = None,
    strict: bool = False,
    name: str | None = None,
    fn1: Any = None,
    fn2: Any = None,
) -> Any:
    """`tf.cond`. Unless `strict`, a result that is a sequence of one item is unpacked."""
    branches = true_fn or fn1, false_fn or fn2
    if strict:
        return control_branches.cond(pred, *branches)
    return control_branches.cond(pred, lambda: _unwrapped(branches[0]()), lambda: _unwrapped(branches[1]()))


def while_loop(
    cond: Any,
    body: Any,
    loop_vars: Any,
    shape_invariants: Any = None,
    parallel_iterations: int = 10,
    back_prop: bool = True,
    swap_memory: bool = False,
    name: str | None = None,
    maximum_iterations: Any = None,
    return_same_structure: bool = False,
) -> Any:
    """`tf.while_loop`. A single loop variable is unpacked, unless `return_same_structure`."""
    results = loops.while_loop(
        cond, body, loop_vars, shape_invariants, parallel_iterations, back_prop, swap_memory, maximum_iterations
    )
    return results if return_same_structure else _unwrapped(results)


@contextlib.contextmanager
def name_scope(name: Any, default_name: str | None = None, values: Any = None) -> Iterator[Any]:
    """`tf.name_scope` for `name`, or else `default_name`. `values` has no meaning here."""
    with control_function.name_scope(name or default_name or "") as scope:
        yield scope


def variable_scope(name_or_scope: Any, default_name: str | None = None, values: Any = None, reuse: Any = None) -> Any:
    """A name scope. There are no variables, so `reuse` has no meaning here."""
    return name_scope(name_or_scope, default_name, values)


def print_and_return(
    input_: Any,
    data: Any,
    message: str | None = None,
    first_n: int | None = None,
    summarize: int | None = None,
    name: str | None = None,
) -> Tensor:
    """Prints `data` to stderr, and gives `input_`."""
    return apply("Print", input_, data, message=message, first_n=first_n, summarize=summarize)


def assertion(present: Callable[..., Any], holds: Callable[..., Any], operands: str = "x y") -> Callable[..., Any]:
    """An assertion that takes `data` to show in place of its own message. `holds` is its condition."""
    names = operands.split()

    def check(data: Any = None, message: Any = None, summarize: Any = None, name: Any = None, **values: Any) -> Any:
        if data is None:
            return present(**values, message=message, **({} if summarize is None else {"summarize": summarize}))
        condition = holds(*convert_together([values[key] for key in names]))
        return Assert(reduce_all(condition), [*([message] if message else []), *data], summarize)

    check.__name__ = present.__name__
    return respelled(check, f"{operands} data summarize message name")


def rank_assertion(present: Callable[..., Any], rank: str = "rank") -> Callable[..., Any]:
    """Its message always shows the whole shape, so `data` and `summarize` have no meaning here."""
    return respelled(present, f"x {rank} data summarize message name", data=None, summarize=None)


def tables_initializer(name: str = "init_all_tables") -> None:
    """Does nothing: a table is filled when it is made."""
