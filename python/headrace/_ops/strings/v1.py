"""The string functions whose signatures were different in TensorFlow 1."""

from __future__ import annotations

from typing import Any

from headrace._framework import dtypes
from headrace._framework.convert import convert_to_tensor
from headrace._framework.ops import apply
from headrace._framework.tensor import Tensor
from headrace._ops.array.shapes import expand_dims
from headrace._ops.ragged.ragged_tensor import RaggedTensor
from headrace._ops.sparse.sparse_tensor import SparseTensor
from headrace._ops.strings import joining, splitting, text


def either(name: str, value: Any, old_name: str, old_value: Any) -> Any:
    """The value of an argument that has two names."""
    if value is not None and old_value is not None:
        raise ValueError(f"Give either `{name}` or `{old_name}`, not both")
    return old_value if value is None else value


def _wants_sparse(result_type: str) -> bool:
    if result_type not in ("SparseTensor", "RaggedTensor"):
        raise ValueError(f"result_type must be 'SparseTensor' or 'RaggedTensor', got {result_type!r}")
    return result_type == "SparseTensor"


def string_split(
    source: Any,
    sep: Any = None,
    skip_empty: bool = True,
    delimiter: Any = None,
    result_type: str = "SparseTensor",
    name: str | None = None,
) -> Any:
    """Splits a vector of strings at any of the bytes in `sep`, by default a space."""
    sep = either("sep", sep, "delimiter", delimiter)
    strings = convert_to_tensor(source, dtypes.string)
    indices, values, shape = apply("StringSplit", strings, " " if sep is None else sep, skip_empty=skip_empty)
    if _wants_sparse(result_type):
        return SparseTensor(indices, values, shape)
    return RaggedTensor.from_value_rowids(values, indices[:, 0], shape[0], validate=False)


def split(
    input: Any = None,
    sep: Any = None,
    maxsplit: int = -1,
    result_type: str = "SparseTensor",
    source: Any = None,
    name: str | None = None,
) -> Any:
    """Like `tf.strings.split`, but a scalar counts as a vector and the result is sparse by default."""
    strings = splitting.dense_or_ragged(either("input", input, "source", source))
    if strings.shape.rank == 0:
        strings = expand_dims(strings, 0)
    if not _wants_sparse(result_type):
        return splitting.split(strings, sep, maxsplit)
    if isinstance(strings, Tensor) and strings.shape.rank in (1, None):
        return SparseTensor(*apply("StringSplitV2", strings, "" if sep is None else sep, maxsplit=maxsplit))
    return splitting.split(strings, sep, maxsplit).to_sparse()


def length(input: Any, name: str | None = None, unit: str = "BYTE") -> Any:
    """See `tf.strings.length`."""
    return text.length(input, unit)


def substr(input: Any, pos: Any, len: Any, name: str | None = None, unit: str = "BYTE") -> Any:
    """See `tf.strings.substr`."""
    return text.substr(input, pos, len, unit)


def to_number(
    string_tensor: Any = None, out_type: Any = dtypes.float32, name: str | None = None, input: Any = None
) -> Any:
    """See `tf.strings.to_number`."""
    return text.to_number(either("input", input, "string_tensor", string_tensor), out_type)


def to_hash_bucket(
    string_tensor: Any = None, num_buckets: Any = None, name: str | None = None, input: Any = None
) -> Any:
    """See `tf.strings.to_hash_bucket`."""
    return text.to_hash_bucket(either("input", input, "string_tensor", string_tensor), num_buckets)


def reduce_join(
    inputs: Any,
    axis: Any = None,
    keep_dims: bool | None = None,
    separator: str = "",
    name: str | None = None,
    reduction_indices: Any = None,
    keepdims: bool | None = None,
) -> Any:
    """See `tf.strings.reduce_join`."""
    axis = either("axis", axis, "reduction_indices", reduction_indices)
    return joining.reduce_join(inputs, axis, bool(either("keepdims", keepdims, "keep_dims", keep_dims)), separator)
