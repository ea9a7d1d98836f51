"""Datasets and tensors as input to `fit`, `evaluate`, `predict` and `split_dataset`, and what cannot work."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import keras
from keras.src.trainers import data_adapters
from keras.src.trainers.data_adapters import data_adapter_utils
from keras.src.utils import dataset_utils

from headrace._compat.for_keras import backends
from headrace._compat.for_keras.patching import around
from headrace._data.dataset import Dataset
from headrace._framework import nest
from headrace._framework.operators import Operators
from headrace._framework.specs import TensorSpec
from headrace._framework.tensor import Tensor
from headrace._ops.ragged.ragged_tensor import RaggedTensor
from headrace._ops.sparse.sparse_tensor import SparseTensor
from headrace._trainers import keras_adapter
from headrace._trainers.latest_pass import LatestPass


def _recognize(module: Any, name: str, kind: type) -> None:
    """Keras tells TensorFlow's objects by the names of their classes and modules."""
    around(module, name)(lambda original, value: isinstance(value, kind) or original(value))


_recognize(data_adapters, "is_tf_dataset", Dataset)
_recognize(dataset_utils, "is_tf_dataset", Dataset)
_recognize(data_adapter_utils, "is_tensorflow_tensor", Operators)
_recognize(data_adapter_utils, "is_tensorflow_ragged", RaggedTensor)
_recognize(data_adapter_utils, "is_tensorflow_sparse", SparseTensor)


@around(data_adapters, "get_data_adapter")
def _get_data_adapter(original: Callable[..., Any], x: Any, *args: Any, **kwargs: Any) -> Any:
    """Keras weighs the classes and divides the batches. Our adapter reads the result, and checks 64-bit values."""
    adapter = original(x, *args, **kwargs)
    if isinstance(x, Dataset) and all(isinstance(spec, TensorSpec) for spec in nest.general.flatten(x.element_spec)):
        return keras_adapter.Adapter(adapter.get_tf_dataset(), None, LatestPass())
    return adapter


def _with_arrays(original: Callable[..., Any], self: Any, /, *args: Any, **kwargs: Any) -> Any:
    args, kwargs = keras.tree.map_structure(lambda x: x.numpy() if isinstance(x, Tensor) else x, (args, kwargs))
    return original(self, *args, **kwargs)


def _refuse_training(original: Callable[..., Any], /, *args: Any, **kwargs: Any) -> None:
    raise NotImplementedError(
        f"{original.__name__}() needs TensorFlow's runtime, and headrace stands in only for its input pipelines. "
        "Install JAX or PyTorch, and set KERAS_BACKEND to jax or torch."
    )


if backends.OWN == "tensorflow":
    for _name in "fit", "evaluate", "predict", "train_on_batch", "test_on_batch", "predict_on_batch":
        around(keras.Model, _name)(_refuse_training)
else:
    for _name in "train_on_batch", "test_on_batch", "predict_on_batch":
        around(keras.Model, _name)(_with_arrays)


@around(keras.export.ExportArchive, "__new__")
def _new_archive(original: Callable[..., Any], cls: type, format: str = "saved_model", **kwargs: Any) -> Any:
    if format == "saved_model":
        raise NotImplementedError(
            "A SavedModel needs TensorFlow's runtime, and headrace stands in only for its input pipelines. "
            'Use model.save("model.keras"), and export that where TensorFlow is installed.'
        )
    return original(cls, format, **kwargs)
