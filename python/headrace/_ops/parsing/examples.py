"""Parsing serialized Example and SequenceExample messages."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from headrace._framework import dtypes
from headrace._framework.convert import convert_to_tensor
from headrace._framework.ops import apply
from headrace._framework.tensor import Tensor
from headrace._framework.tensor_shape import TensorShape
from headrace._ops.parsing import assembly
from headrace._ops.parsing.features import (
    FixedLenFeature,
    FixedLenSequenceFeature,
    RaggedFeature,
    SparseFeature,
    VarLenFeature,
)
from headrace._ops.ragged.ragged_tensor import RaggedTensor
from headrace._ops.sparse.sparse_tensor import SparseTensor

Features = Mapping[str, Any]


class _Request:
    """The lists that an op must read for a dict of features, by the form of output."""

    def __init__(self, features: Features | None, allowed: tuple[type, ...]) -> None:
        self.features = dict(sorted((features or {}).items()))
        self.dense: dict[str, Any] = {}
        self.sparse: dict[str, dtypes.DType] = {}
        # Each list's key, dtype and dtype of row splits.
        self.ragged: list[tuple[str, dtypes.DType, dtypes.DType]] = []
        for name, feature in self.features.items():
            if not isinstance(feature, allowed):
                kinds = ", ".join(kind.__name__ for kind in allowed)
                raise ValueError(f"Feature {name!r} must be one of {kinds}, but is {feature!r}")
            self._add(name, feature)

    def _add(self, name: str, feature: Any) -> None:
        if feature.dtype is None:
            raise ValueError(f"Feature {name!r} has no dtype")
        if isinstance(feature, VarLenFeature):
            self._add_sparse(name, feature.dtype)
        elif isinstance(feature, SparseFeature):
            self._add_sparse(feature.value_key, feature.dtype)
            for key in assembly.index_keys(feature):
                self._add_sparse(key, dtypes.int64)
        elif isinstance(feature, RaggedFeature):
            self.ragged += [item for item in _ragged_lists(name, feature) if item not in self.ragged]
        elif not TensorShape(feature.shape).is_fully_defined():
            raise ValueError(
                f"The shape of feature {name!r} must be fully known, but is {feature.shape}. "
                "A FixedLenSequenceFeature has any number of rows of a known shape."
            )
        else:
            self.dense[name] = feature

    def _add_sparse(self, key: str, dtype: Any) -> None:
        if (known := self.sparse.setdefault(key, dtypes.as_dtype(dtype))) != dtype:
            raise ValueError(f"Feature {key!r} is wanted both as {known.name} and as {dtypes.as_dtype(dtype).name}")

    def keys(self) -> list[Tensor]:
        return [_strings(keys) for keys in (self.sparse, self.dense, [key for key, _, _ in self.ragged])]

    def attrs(self, prefix: str = "") -> dict[str, Any]:
        return {
            f"{prefix}sparse_types": list(self.sparse.values()),
            f"{prefix}ragged_value_types": [dtype for _, dtype, _ in self.ragged],
            f"{prefix}ragged_split_types": [dtype for _, _, dtype in self.ragged],
        }

    def results(
        self, sparse: Sequence[Sequence[Tensor]], dense: Sequence[Tensor], ragged: Sequence[Sequence[Tensor]]
    ) -> dict[str, Any]:
        """`sparse` has the indices, values and shapes; `ragged` the values, then row splits from the inside out."""
        sparse_lists = {key: SparseTensor(*parts) for key, *parts in zip(self.sparse, *sparse)}
        ragged_lists = {}
        for item, values, *nested_splits in zip(self.ragged, *ragged):
            for splits in nested_splits:
                values = RaggedTensor.from_row_splits(values, splits, validate=False)
            ragged_lists[item] = values

        results: dict[str, Any] = dict(zip(self.dense, dense))
        for name, feature in self.features.items():
            if isinstance(feature, VarLenFeature):
                results[name] = sparse_lists[name]
            elif isinstance(feature, SparseFeature):
                results[name] = assembly.sparse_feature(feature, sparse_lists)
            elif isinstance(feature, RaggedFeature):
                parts = {item[0]: ragged_lists[item] for item in _ragged_lists(name, feature)}
                results[name] = assembly.ragged_feature(name, feature, parts)
        return results


def _ragged_lists(name: str, feature: RaggedFeature) -> list[tuple[str, dtypes.DType, dtypes.DType]]:
    keys = {p.key: dtypes.int64 for p in feature.partitions if not isinstance(p, RaggedFeature.UniformRowLength)}
    keys[feature.value_key or name] = feature.dtype
    return [(key, dtype, feature.row_splits_dtype) for key, dtype in keys.items()]


def _strings(values: Iterable[str]) -> Tensor:
    return convert_to_tensor(list(values), dtypes.string)


def _dense_shape(name: str, feature: Any) -> TensorShape:
    if isinstance(feature, FixedLenFeature):
        return TensorShape(feature.shape)
    if not feature.allow_missing:
        raise ValueError(f"Feature {name!r} is a FixedLenSequenceFeature in an Example, so it needs allow_missing=True")
    return TensorShape([None]) + TensorShape(feature.shape)


def _dense_default(feature: Any) -> Tensor:
    """No elements stand for no default. That of a sequence is its padding."""
    is_sequence = isinstance(feature, FixedLenSequenceFeature)
    if feature.default_value is None:
        padding = "" if feature.dtype == dtypes.string else 0
        return convert_to_tensor(padding if is_sequence else [], feature.dtype)
    default = convert_to_tensor(feature.default_value, feature.dtype)
    shape = TensorShape([] if is_sequence else feature.shape)
    return default if default.shape == shape else apply("Reshape", default, shape)


def _scalar_record(serialized: Any) -> Tensor:
    record = convert_to_tensor(serialized, dtype_hint=dtypes.string)
    if record.shape.rank not in (0, None):
        raise ValueError(
            f"`serialized` must be a scalar, but has shape {record.shape}. "
            "Parse a batch with parse_example or parse_sequence_example."
        )
    return record if record.shape.rank == 0 else apply("EnsureShape", record, shape=[])


def _is_batch(records: Tensor, request: _Request) -> bool:
    if records.shape.rank is None and request.ragged:
        raise ValueError("The rank of `serialized` must be known to parse a RaggedFeature; use tf.ensure_shape")
    return records.shape.rank != 0


def parse_example(
    serialized: Any, features: Features, example_names: Any = None, name: str | None = None
) -> dict[str, Any]:
    """Parses a vector of serialized Examples, or one, into a tensor for each of `features`."""
    if not features:
        raise ValueError("`features` must name at least one feature")
    records = convert_to_tensor(serialized, dtype_hint=dtypes.string)
    request = _Request(
        features, (FixedLenFeature, FixedLenSequenceFeature, VarLenFeature, SparseFeature, RaggedFeature)
    )
    *sparse, dense, values, splits = apply(
        "ParseExampleV2",
        records,
        [] if example_names is None else example_names,
        *request.keys(),
        [_dense_default(feature) for feature in request.dense.values()],
        num_sparse=len(request.sparse),
        dense_shapes=[_dense_shape(*item) for item in request.dense.items()],
        **request.attrs(),
    )
    return request.results(sparse, dense, [values, splits] if _is_batch(records, request) else [values])


def parse_single_example(
    serialized: Any, features: Features, example_names: Any = None, name: str | None = None
) -> dict[str, Any]:
    """Parses one serialized Example into a tensor for each of `features`."""
    return parse_example(_scalar_record(serialized), features, example_names)


def parse_sequence_example(
    serialized: Any,
    context_features: Features | None = None,
    sequence_features: Features | None = None,
    example_names: Any = None,
    name: str | None = None,
) -> tuple[dict[str, Any], dict[str, Any], dict[str, Tensor]]:
    """Parses a vector of SequenceExamples into their context, their feature lists and the dense lists' lengths."""
    if not context_features and not sequence_features:
        raise ValueError("`context_features` and `sequence_features` must name at least one feature between them")
    records = convert_to_tensor(serialized, dtype_hint=dtypes.string)
    context = _Request(context_features, (FixedLenFeature, VarLenFeature, RaggedFeature))
    lists = _Request(sequence_features, (FixedLenSequenceFeature, VarLenFeature, RaggedFeature))
    for key, feature in lists.dense.items():
        if feature.default_value is not None:
            raise ValueError(f"Feature list {key!r} is padded with zeros or empty strings, and takes no default_value")
    outputs = apply(
        "ParseSequenceExampleV2",
        records,
        [] if example_names is None else example_names,
        *context.keys(),
        *lists.keys(),
        [bool(feature.allow_missing) for feature in lists.dense.values()],
        [_dense_default(feature) for feature in context.dense.values()],
        Ncontext_sparse=len(context.sparse),
        context_dense_shapes=[feature.shape for feature in context.dense.values()],
        Nfeature_list_sparse=len(lists.sparse),
        Nfeature_list_dense=len(lists.dense),
        feature_list_dense_types=[feature.dtype for feature in lists.dense.values()],
        feature_list_dense_shapes=[feature.shape for feature in lists.dense.values()],
        **context.attrs("context_"),
        **lists.attrs("feature_list_"),
    )
    *context_sparse, context_dense, context_values, context_splits = outputs[:6]
    *sparse, dense, lengths, values, outer_splits, inner_splits = outputs[6:]
    context_ragged = [context_values, context_splits] if _is_batch(records, context) else [context_values]
    ragged = [values, inner_splits, outer_splits] if _is_batch(records, lists) else [values, inner_splits]
    return (
        context.results(context_sparse, context_dense, context_ragged),
        lists.results(sparse, dense, ragged),
        dict(zip(lists.dense, lengths)),
    )


def parse_single_sequence_example(
    serialized: Any,
    context_features: Features | None = None,
    sequence_features: Features | None = None,
    example_name: Any = None,
    name: str | None = None,
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Parses one SequenceExample into its context and its feature lists."""
    return parse_sequence_example(_scalar_record(serialized), context_features, sequence_features, example_name)[:2]
