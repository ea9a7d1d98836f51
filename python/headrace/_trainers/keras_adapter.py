"""A dataset as input to Keras 3.

Keras makes an adapter of each input, in `get_data_adapter`, and has no way to register a new kind. Its public
PyDataset is asked for batches by index, a generator can be read only once, and a ready adapter is never shown the
other arguments of `fit`. So importing this module wraps that function. Every other input passes through unchanged.
"""

from __future__ import annotations

import functools
import inspect
import operator
import warnings
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import keras
import numpy as np
from keras.src.trainers import data_adapters
from keras.src.trainers.data_adapters import data_adapter, data_adapter_utils

from headrace._data.dataset import Dataset
from headrace._data.report import Report
from headrace._framework import nest
from headrace._framework.specs import TensorSpec
from headrace._trainers.devices import require_dense
from headrace._trainers.latest_pass import LatestPass
from headrace._trainers.narrowing import NarrowingCheck

_INPUT = "headrace dataset"
_UNEQUAL_BATCHES = (
    "This batch has another size than the first. If the processes' batches differ in size, the step hangs. "
    "Batch with drop_remainder=True"
)


class KerasDataset:
    """See Dataset.as_keras_dataset. It is no adapter, so a Keras that bypassed the wrapper would refuse it."""

    def __init__(self, dataset: Dataset, seed: int | None) -> None:
        require_dense(dataset.element_spec)
        self._dataset, self._seed = dataset, None if seed is None else operator.index(seed)
        # By the process's place. A share counts its epochs, also from one call of fit to the next.
        self._shares: dict[tuple[int, int], Dataset] = {}
        self._latest = LatestPass()

    def report(self) -> Report:
        """Where the time of the latest epoch went. See NumpyIterator.report."""
        return self._latest.report()

    def _share(self) -> Dataset:
        place = _place(keras.distribution.distribution())
        if place[1] == 1 and self._seed is None:
            return self._dataset
        if place not in self._shares:
            self._shares[place] = self._dataset.for_rank(*place, seed=self._seed or 0)
        return self._shares[place]

    def _adapter(self, arguments: Mapping[str, Any]) -> Adapter:
        """The adapter for one call of fit, evaluate or predict, from the arguments of `get_data_adapter`."""
        if arguments.get("y") is not None:
            data_adapters.raise_unsupported_arg("y", "the targets", _INPUT)
        if arguments.get("sample_weight") is not None:
            data_adapters.raise_unsupported_arg("sample_weight", "the sample weights", _INPUT)
        # Neither can be an error: fit shuffles by default, and passes the size of its arrays' batches to validation.
        if arguments.get("shuffle"):
            _warn_unused("shuffle=True", "Shuffle it with shuffle(), and pass shuffle=False")
        if arguments.get("batch_size") is not None:
            _warn_unused(f"batch_size={arguments['batch_size']}", "Its elements are the batches")
        return Adapter(self._share(), arguments.get("class_weight"), self._latest)


def _place(distribution: Any) -> tuple[int, int]:
    """This process's rank and their number. Processes that hold parts of one replica have the same."""
    if distribution is None or not distribution.auto_shard_dataset:
        return 0, 1
    return distribution.data_shard_id, distribution.num_data_shards


def _warn_unused(argument: str, remedy: str) -> None:
    warnings.warn(f"`{argument}` has no effect on a {_INPUT}. {remedy}", stacklevel=2)


class _ClassWeights:
    """Makes (x, y, sample_weight) of (x, y), by the rules of Keras's `make_class_weight_map_fn`."""

    def __init__(self, class_weight: Mapping[Any, Any], element_spec: Any) -> None:
        x, y, sample_weight = data_adapter_utils.unpack_x_y_sample_weight(element_spec)
        if isinstance(sample_weight, TensorSpec) or nest.general.is_nested(sample_weight):
            raise ValueError("`class_weight` cannot be used with batches that have a `sample_weight` already")
        if nest.general.is_nested(y):
            raise ValueError("`class_weight` is only supported for Models with a single output")
        if not isinstance(y, TensorSpec):
            raise ValueError(f"`class_weight` needs batches of (x, y), not of {element_spec}")
        weights = {int(label): float(weight) for label, weight in class_weight.items()}
        # The last entry is for every class that is not listed.
        self._table = np.array([weights.get(c, 1.0) for c in range(max(weights) + 1)] + [1.0], keras.config.floatx())
        shape = y.shape[:-1] if (y.shape.rank or 0) >= 2 else y.shape
        self.element_spec = x, y, TensorSpec(shape, keras.config.floatx())

    def __call__(self, batch: Any) -> Any:
        x, y = batch[:2]
        if y.ndim >= 2 and y.shape[-1] > 1:
            classes = y.argmax(-1)
        else:
            classes = np.rint(y[..., 0] if y.ndim >= 2 else y).astype(np.int64)
        return x, y, self._table[np.clip(classes, -1, len(self._table) - 1)]


def _range_check(element_spec: Any) -> Callable[[list[Any]], None] | None:
    """What refuses the 64-bit values that Keras would change on its backend."""
    mode = keras.config.x64_mode() if hasattr(keras.config, "x64_mode") else None
    if mode == "off":
        return NarrowingCheck(element_spec, "Keras", 'keras.config.set_x64_mode("explicit_x64")')
    if mode is None and keras.backend.backend() == "jax":
        from headrace._trainers.jax_transfer import range_check

        return range_check(element_spec)
    return None


class Adapter(data_adapter.DataAdapter):
    batch_size = has_partial_batch = partial_batch_size = None

    def __init__(self, dataset: Dataset, class_weight: Mapping[Any, Any] | None, latest: LatestPass) -> None:
        self._dataset, self._latest = dataset, latest
        self._weights = _ClassWeights(class_weight, dataset.element_spec) if class_weight else None
        self._is_shared = _place(keras.distribution.distribution())[1] > 1
        self._check = _range_check(dataset.element_spec)

    @property
    def num_batches(self) -> int | None:
        size = int(self._dataset.cardinality())
        return size if size >= 0 else None

    def __iter__(self) -> Iterator[Any]:
        # A generator, since Keras asks for iterators that it never reads, and making one would count as an epoch.
        sizes: set[int] = set()
        for batch in self._latest.follow(self._dataset.as_numpy_iterator()):
            if self._is_shared and len(sizes) < 2:
                sizes.add(len(nest.general.flatten(batch)[0]))
                if len(sizes) == 2:
                    warnings.warn(_UNEQUAL_BATCHES, stacklevel=2)
            if self._check:
                self._check(nest.general.flatten(batch))
            yield self._weights(batch) if self._weights else batch

    def get_numpy_iterator(self) -> Any:
        return iter(self)

    def get_jax_iterator(self, super_batch: int | None = None) -> Any:
        if not super_batch:
            return iter(self)
        import jax.numpy

        return data_adapter_utils.super_batch_iterator(iter(self), super_batch, stack_fn=jax.numpy.stack)

    def get_torch_dataloader(self) -> Any:
        return data_adapter_utils.get_torch_dataloader(self)

    def get_tf_dataset(self) -> Any:
        import tensorflow

        def convert(spec: Any) -> Any:
            return tensorflow.TensorSpec(spec.shape._sizes, spec.dtype.name)

        signature = nest.general.map_structure(convert, (self._weights or self._dataset).element_spec)
        return tensorflow.data.Dataset.from_generator(self.__iter__, output_signature=signature)


def _accepting_datasets(get_data_adapter: Callable[..., Any]) -> Callable[..., Any]:
    signature = inspect.signature(get_data_adapter)

    @functools.wraps(get_data_adapter)
    def wrapper(x: Any, *args: Any, **kwargs: Any) -> Any:
        if isinstance(x, KerasDataset):
            return x._adapter(signature.bind(x, *args, **kwargs).arguments)
        return get_data_adapter(x, *args, **kwargs)

    return wrapper


data_adapters.get_data_adapter = _accepting_datasets(data_adapters.get_data_adapter)
