"""Joining elements into batches, and splitting those. `Dataset` has these functions as methods."""

from __future__ import annotations

import weakref
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from headrace._data import functions
from headrace._data.base import deterministic_attr, make, wrap, zero_of
from headrace._framework import dtypes, nest, structure
from headrace._framework.convert import convert_to_tensor, first_tensor
from headrace._framework.ops import apply
from headrace._framework.specs import TensorSpec, TypeSpec
from headrace._framework.tensor import Tensor, get_static_value
from headrace._framework.tensor_shape import TensorShape
from headrace._ops.ragged.ragged_tensor import RaggedTensor
from headrace._ops.ragged.spec import RaggedTensorSpec
from headrace._ops.sparse.sparse_tensor import SparseTensor

if TYPE_CHECKING:
    from headrace._data.dataset import Dataset

# Kept apart from the datasets, whose attributes are part of the identity of a callback that holds one.
_batch_sizes: weakref.WeakKeyDictionary[Dataset, Any] = weakref.WeakKeyDictionary()


def batch(
    self: Dataset,
    batch_size: Any,
    drop_remainder: Any = False,
    num_parallel_calls: Any = None,
    deterministic: bool | None = None,
    name: str | None = None,
) -> Dataset:
    """Stacks consecutive elements, which must have equal shapes."""
    size = get_static_value(batch_size) if get_static_value(drop_remainder) else None
    rows = int(size) if size is not None and size > 0 else None
    spec = nest.general.map_structure(lambda leaf: leaf._batch(rows), self.element_spec)
    if num_parallel_calls is None:
        batches = make("BatchDatasetV2", spec, self, batch_size, drop_remainder, name=name)
    else:
        arguments, order = (self, batch_size, num_parallel_calls, drop_remainder), deterministic_attr(deterministic)
        batches = make("ParallelBatchDataset", spec, *arguments, deterministic=order, name=name)
    _batch_sizes[batches] = batch_size
    return batches


class GivenBatchSize:
    """An attribute that only the results of `batch` have. By it Keras's split_dataset tells batches from examples."""

    def __get__(self, dataset: Dataset | None, owner: type | None = None) -> Any:
        if dataset is None or dataset not in _batch_sizes:
            raise AttributeError("Only the result of batch() has a _batch_size")
        return _batch_sizes[dataset]


def shape_vector(shape: Any) -> Tensor:
    """A partly known shape as an int64 vector, with -1 for the sizes that are left open."""
    if isinstance(shape, (list, tuple, TensorShape)):
        shape = [-1 if size is None else size for size in shape]
    vector = convert_to_tensor(shape, dtype_hint=dtypes.int64)
    if not vector.dtype.is_integer:
        raise TypeError(f"A shape must have integers, not {vector.dtype.name} values")
    if vector.shape.rank == 0 and first_tensor(shape) is None:
        vector = convert_to_tensor([shape], dtypes.int64)
    if vector.shape.rank != 1:
        raise ValueError(f"A shape must be a vector of sizes, not a tensor of shape {vector.shape}")
    return vector if vector.dtype == dtypes.int64 else apply("Cast", vector, DstT=dtypes.int64)


def static_shape(vector: Tensor) -> TensorShape:
    """What is known of the shape in a `shape_vector`."""
    sizes = get_static_value(vector, partial=True)
    if sizes is None:
        return TensorShape(None).with_rank(vector.shape[0])
    return TensorShape([None if size == -1 else size for size in sizes])


def padded_shape_vectors(element_spec: Any, padded_shapes: Any) -> list[Tensor]:
    """The argument `padded_shapes`, checked and flattened; by default the shapes of the elements."""
    leaves = nest.general.flatten(element_spec)
    for leaf in leaves:
        if not isinstance(leaf, TensorSpec):
            raise TypeError(f"Only dense tensors can be padded, not {leaf}. Use batch for ragged and sparse ones")
        if padded_shapes is None and leaf.shape.rank is None:
            raise ValueError("The rank of a component is unknown. Pass padded_shapes, or use tf.ensure_shape first")
    if padded_shapes is None:
        return [shape_vector(leaf.shape) for leaf in leaves]
    vectors = [shape_vector(shape) for shape in nest.general.flatten_up_to(element_spec, padded_shapes)]
    for leaf, shape in zip(leaves, map(static_shape, vectors)):
        if not shape or not leaf.shape:
            continue
        too_long = (None not in (size, room) and size > room for size, room in zip(leaf.shape, shape))
        if shape.rank != leaf.shape.rank or any(too_long):
            raise ValueError(f"A component of shape {leaf.shape} cannot be padded to shape {shape}")
    return vectors


def _padding_value(value: Any, spec: TensorSpec) -> Tensor:
    if value is None:
        return zero_of(spec.dtype)
    scalar = convert_to_tensor(value, dtype_hint=spec.dtype)
    if scalar.dtype != spec.dtype:
        raise TypeError(f"A component of dtype {spec.dtype.name} cannot be padded with a {scalar.dtype.name} value")
    if not scalar.shape.is_compatible_with([]):
        raise ValueError(f"A padding value must be a scalar, not of shape {scalar.shape}")
    return scalar


def _for_each_leaf(spec: Any, values: Any) -> list[Any]:
    """`values` flattened like `spec`. A single value serves all the leaves below its place."""
    if not nest.general.is_nested(spec) or not nest.general.is_nested(values):
        return [values] * len(nest.general.flatten(spec))
    parts = nest.general.children(spec)
    own = nest.general.flatten_up_to(nest.general.rebuild(spec, [None] * len(parts)), values)
    return [leaf for pair in zip(parts, own) for leaf in _for_each_leaf(*pair)]


def padding_scalars(element_spec: Any, padding_values: Any) -> list[Tensor]:
    """The argument `padding_values`, checked and flattened."""
    return list(map(_padding_value, _for_each_leaf(element_spec, padding_values), nest.general.flatten(element_spec)))


def padded_batch(
    self: Dataset,
    batch_size: Any,
    padded_shapes: Any = None,
    padding_values: Any = None,
    drop_remainder: Any = False,
    name: str | None = None,
) -> Dataset:
    """Stacks consecutive elements, after padding the end of each dimension.

    In `padded_shapes`, None or -1 stands for the largest size in the batch. `padding_values` is a nest
    like the elements, where one value may serve a whole part. None is zero, False or the empty string.
    """
    spec = self.element_spec
    shapes, values = padded_shape_vectors(spec, padded_shapes), padding_scalars(spec, padding_values)
    return make("PaddedBatchDatasetV2", spec, self, batch_size, shapes, values, drop_remainder, name=name)


def _map_encoded(dataset: Dataset, encode: Callable[[Any], list[Tensor]]) -> Dataset:
    """A flat dataset of the tensors that `encode` makes of each element."""
    return dataset.map(lambda *arguments: tuple(encode(functions.element_of(arguments, dataset.element_spec))))


def with_sizes(dataset: Dataset, size_func: Callable[..., Any]) -> Dataset:
    """A flat dataset of each element's tensors, followed by its size as an int64."""
    spec = dataset.element_spec

    def encode(element: Any) -> list[Tensor]:
        # The function may change a dict that it is given.
        size = convert_to_tensor(functions.call(size_func, nest.general.map_structure(lambda leaf: leaf, element)))
        if not (size.dtype.is_integer and size.shape.is_compatible_with([])):
            raise TypeError(f"An element's size must be one integer, not {TensorSpec(size.shape, size.dtype)}")
        return [*structure.encode(spec, element), apply("Cast", size, DstT=dtypes.int64)]

    return _map_encoded(dataset, encode)


def batch_by_size(
    self: Dataset,
    size_func: Callable[..., Any],
    max_size: Any,
    *,
    padded_shapes: Any = None,
    padding_values: Any = None,
    max_wait: Any = 256,
    name: str | None = None,
) -> Dataset:
    """Makes padded batches of elements of like size, such as clips of about one length.

    `size_func` gives an element's size. A batch's rows times its largest size is at most `max_size`, and a larger
    element is an error. A batch that is not full is made anyway once it has waited for `max_wait` others. Padding
    is as for `padded_batch`.

    Example:
        batches = tf.data.Dataset.range(1, 9).map(tf.range).batch_by_size(tf.size, max_size=16)
        assert all(batch.size <= 16 for batch in batches.as_numpy_iterator())
    """
    spec = self.element_spec
    shapes, values = padded_shape_vectors(spec, padded_shapes), padding_scalars(spec, padding_values)
    sized = with_sizes(self, size_func)
    return make("_BatchBySizeDataset", spec, sized, max_size, max_wait, shapes, values, name=name)


def ragged_batch(
    self: Dataset,
    batch_size: Any,
    drop_remainder: Any = False,
    row_splits_dtype: Any = dtypes.int64,
    name: str | None = None,
) -> Dataset:
    """Like `batch`, but a component whose shape is not fully known becomes a ragged tensor."""

    def row_spec(leaf: TypeSpec) -> TypeSpec:
        if not isinstance(leaf, TensorSpec) or not leaf.shape or leaf.shape.is_fully_defined():
            return leaf
        ragged_rank = max(axis for axis, size in enumerate(leaf.shape) if size is None)
        return RaggedTensorSpec(leaf.shape, leaf.dtype, ragged_rank, row_splits_dtype)

    def to_row(leaf: TypeSpec, value: Any) -> Any:
        if isinstance(leaf, RaggedTensorSpec) and leaf.ragged_rank > 0 and isinstance(value, Tensor):
            return RaggedTensor.from_tensor(value, ragged_rank=leaf.ragged_rank, row_splits_dtype=row_splits_dtype)
        return value

    spec = nest.general.map_structure(row_spec, self.element_spec)
    if spec == self.element_spec:
        return self.batch(batch_size, drop_remainder, name=name)
    rows = _map_encoded(self, lambda element: structure.encode(spec, nest.general.map_structure(to_row, spec, element)))
    return wrap(rows._variant_tensor, spec).batch(batch_size, drop_remainder, name=name)


def sparse_batch(self: Dataset, batch_size: Any, row_shape: Any, name: str | None = None) -> Dataset:
    """Stacks dense tensors that fit in `row_shape` into a sparse one. None stands for the largest size."""
    if not isinstance(self.element_spec, TensorSpec):
        raise TypeError(f"sparse_batch needs elements that are single dense tensors, not {self.element_spec}")
    room = shape_vector(row_shape)

    def to_sparse(row: Tensor) -> SparseTensor:
        row.set_shape(TensorShape(None).with_rank(room.shape[0]))
        shape = apply("Shape", row, out_type=dtypes.int64)
        dense_shape = apply("SelectV2", room < 0, shape, room)
        fits = apply("All", shape <= dense_shape, 0)
        apply("Assert", fits, ["An element of shape", shape, "does not fit in row_shape", room])
        return SparseTensor(apply("Where", apply("Fill", shape, True)), apply("Reshape", row, [-1]), dense_shape)

    rows = self.map(to_sparse)
    spec = type(rows.element_spec)(static_shape(room), self.element_spec.dtype)
    return wrap(rows._variant_tensor, spec).batch(batch_size, name=name)


def _with_separate_rows(dataset: Dataset) -> tuple[Dataset, Any]:
    """A dataset in whose tensors each row encodes one row of an element, and the spec of such rows."""
    spec = dataset.element_spec
    row_spec = nest.general.map_structure(lambda leaf: leaf._unbatch(), spec)
    leaves = structure.leaf_specs(spec)
    if not leaves:
        raise ValueError("The elements have no tensors to split")
    if len(counts := {leaf.shape[0] for leaf in leaves if hasattr(leaf, "shape")} - {None}) > 1:
        raise ValueError(f"The components must have equally many rows, not {sorted(counts)}")
    if all(isinstance(leaf, TensorSpec) for leaf in leaves):
        return dataset, row_spec
    return _map_encoded(dataset, lambda element: structure.encode(spec, element, rows=True)), row_spec


def unbatch(self: Dataset, name: str | None = None) -> Dataset:
    """Yields the rows of each element, whose components must have equally many."""
    batches, row_spec = _with_separate_rows(self)
    return make("UnbatchDataset", row_spec, batches, name=name)


def rebatch(self: Dataset, batch_size: Any, drop_remainder: Any = False, name: str | None = None) -> Dataset:
    """Like `unbatch` followed by `batch`, but faster. A list of sizes is used in a cycle."""
    batches, row_spec = _with_separate_rows(self)
    sizes = convert_to_tensor(batch_size, dtypes.int64)
    if sizes.shape.rank not in (0, 1):
        raise ValueError(f"batch_size must be a scalar or a vector, not of shape {sizes.shape}")
    known = get_static_value(sizes) if get_static_value(drop_remainder) else None
    rows = int(np.max(known)) if known is not None and np.unique(known).size == 1 and np.all(known > 0) else None
    spec = nest.general.map_structure(lambda leaf: leaf._batch(rows), row_spec)
    return make("RebatchDatasetV2", spec, batches, sizes, drop_remainder, name=name)
