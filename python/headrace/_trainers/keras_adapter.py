"""A dataset as input to Keras 3.

Its public PyDataset is asked for batches by index, in shuffled order, and a generator can be read only once. An
adapter is what Keras makes of each kind of input, and it takes a ready one as it is.
"""

from __future__ import annotations

from typing import Any

from keras.src.trainers.data_adapters import data_adapter, data_adapter_utils

from headrace._data.dataset import Dataset
from headrace._framework import nest
from headrace._trainers.devices import require_dense


class KerasAdapter(data_adapter.DataAdapter):
    """See Dataset.as_keras_dataset."""

    batch_size = has_partial_batch = partial_batch_size = None

    def __init__(self, dataset: Dataset) -> None:
        require_dense(dataset.element_spec)
        self._dataset = dataset

    @property
    def num_batches(self) -> int | None:
        size = int(self._dataset.cardinality())
        return size if size >= 0 else None

    def __iter__(self) -> Any:
        # Keras asks for iterators that it never reads, and making one would count as an epoch.
        yield from self._dataset.as_numpy_iterator()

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

        signature = nest.general.map_structure(convert, self._dataset.element_spec)
        return tensorflow.data.Dataset.from_generator(self.__iter__, output_signature=signature)
