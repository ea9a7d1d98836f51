"""Pipelines as graphs: storing, rewriting, explaining and fingerprinting them."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from headrace import _core
from headrace._data.base import DatasetSpec, require_dataset, rewritten, wrap
from headrace._data.options import AutoShardPolicy
from headrace._framework import dtypes, ops, structure
from headrace._framework.convert import constant
from headrace._framework.specs import TensorSpec
from headrace._framework.tensor import Tensor

if TYPE_CHECKING:
    from headrace._data.dataset import Dataset


def _value(dataset: Dataset) -> _core.Value:
    return ops.value_of(require_dataset(dataset, "The dataset")._variant_tensor)


def _bytes(graph_def: Any) -> bytes:
    if isinstance(graph_def, (bytes, bytearray, memoryview)):
        return bytes(graph_def)
    raise TypeError(f"Expected the bytes of a GraphDef, not a {type(graph_def).__name__}")


def _strings(values: Iterable[str] | None, name: str) -> list[str]:
    listed = [] if values is None else list(values)
    if isinstance(values, str) or not all(isinstance(value, str) for value in listed):
        raise TypeError(f"{name} must be a list of strings, not {values!r}")
    return listed


def flat_spec(components: list[_core.Spec]) -> Any:
    specs = tuple(
        TensorSpec(each.shape, each.dtype) if each.element is None else DatasetSpec(flat_spec(each.element), each.shape)
        for each in components
    )
    return specs[0] if len(specs) == 1 else specs


def from_graph_def(graph_def: bytes, element_spec: Any = None) -> Dataset:
    """Loads a pipeline that `to_graph_def` or TensorFlow serialized.

    A graph does not record how its elements nest, so they are single tensors or flat tuples, with
    a dict's values in the order of its keys. `element_spec` gives them their structure back.

    Example:
        graph = tf.data.experimental.to_graph_def(tf.data.Dataset.range(4))
        assert len(tf.data.experimental.from_graph_def(graph)) == 4
    """
    variant = _core.load_graph(_bytes(graph_def))
    components = variant.spec.element or []
    if element_spec is None:
        return wrap(Tensor(variant), flat_spec(components))
    found = [TensorSpec(each.shape, each.dtype) for each in components]
    wanted = [TensorSpec(each.shape, each.dtype) for each in structure.native_specs(element_spec)]
    if len(found) != len(wanted) or not all(a.is_compatible_with(b) for a, b in zip(found, wanted)):
        raise ValueError(f"The graph yields {flat_spec(components)}, which does not fit {element_spec}")
    return wrap(Tensor(variant), element_spec)


def to_graph_def(dataset: Dataset) -> bytes:
    """Serializes a pipeline, with its tensors and lookup tables. It may not call Python."""
    return _core.store_graph(_value(dataset))


def optimize_graph_def(
    graph_def: bytes, optimizers: Iterable[str] | None = None, configs: Iterable[str] | None = None
) -> bytes:
    """Runs just the named passes on a serialized pipeline. `configs` are "pass:key:value".

    Example:
        graph = tf.data.experimental.to_graph_def(tf.data.Dataset.range(4).skip(0))
        assert len(tf.data.experimental.optimize_graph_def(graph, ["noop_elimination"])) < len(graph)
    """
    return _core.optimize_graph(_bytes(graph_def), _strings(optimizers, "optimizers"), _strings(configs, "configs"))


def auto_shard(dataset: Dataset, num_workers: int, index: int, num_replicas: int = 0) -> Dataset:
    """The share of worker `index`, by the dataset's `experimental_distribute.auto_shard_policy`.

    Example:
        share = tf.data.experimental.auto_shard(tf.data.Dataset.range(4), num_workers=2, index=1)
        assert list(share.as_numpy_iterator()) == [1, 3]
    """
    return dataset if is_divided(dataset, num_workers, index) else by_policy(dataset, num_workers, index, num_replicas)


def is_divided(dataset: Dataset, count: int, index: int) -> bool:
    """Whether the dataset is that share already, and its policy would divide it once more."""
    policy = dataset.options().experimental_distribute.auto_shard_policy
    return policy not in (AutoShardPolicy.OFF, AutoShardPolicy.HINT) and _core.is_divided(_value(dataset), index, count)


def by_policy(dataset: Dataset, num_workers: int, index: int, num_replicas: int = 0) -> Dataset:
    settings = {"num_workers": num_workers, "index": index, "num_replicas": num_replicas}
    configs = [f"auto_shard:{key}:{value}" for key, value in settings.items()]
    return rewritten(dataset, _core.rewrite(_value(dataset), ["auto_shard"], configs))


def fingerprint(self: Dataset) -> Tensor:
    """A uint64 that depends on the pipeline's structure and data, and is the same in every process and release."""
    return constant(_core.fingerprint(_value(self)), dtypes.uint64)


def explain(self: Dataset, format: str = "text") -> str:
    """The pipeline as written and as it will run, with what each pass did. "dot" gives it for Graphviz.

    Example:
        print(tf.data.Dataset.range(9).map(lambda x: x + 1).batch(3).explain())
    """
    if format not in ("text", "dot"):
        raise ValueError(f"format must be 'text' or 'dot', not {format!r}")
    return _core.explain(_value(self), format == "dot")
