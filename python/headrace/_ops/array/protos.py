"""Tensors as TensorProto messages."""

from __future__ import annotations

from typing import Any

import numpy as np

from headrace._framework import context
from headrace._framework.convert import constant
from headrace._framework.ops import apply
from headrace._framework.tensor import Tensor
from headrace._io.tensor_proto import TensorProto

# For each dtype, the list that holds a single value, and the NumPy dtype of that list's items. Others use int_val.
_LISTS = {
    "float16": ("half_val", np.uint16),
    "bfloat16": ("half_val", np.uint16),
    "float32": ("float_val", np.float32),
    "float64": ("double_val", np.float64),
    "complex64": ("scomplex_val", np.float32),
    "complex128": ("dcomplex_val", np.float64),
    "int64": ("int64_val", np.int64),
    "uint32": ("uint32_val", np.uint32),
    "uint64": ("uint64_val", np.uint64),
    "bool": ("bool_val", np.bool_),
}


def _message_of(tensor: Tensor) -> TensorProto:
    message = TensorProto.FromString(apply("SerializeTensor", tensor).numpy())
    if tensor.shape.num_elements() == 1 and message.tensor_content:
        field, items = _LISTS.get(tensor.dtype.name) or ("int_val", tensor.dtype.as_numpy_dtype)
        getattr(message, field).extend(np.frombuffer(message.tensor_content, items))
        message.ClearField("tensor_content")
    return message


def make_tensor_proto(
    values: Any, dtype: Any = None, shape: Any = None, verify_shape: bool = False, allow_broadcast: bool = False
) -> TensorProto:
    """The message for `tf.constant(values, dtype, shape)`. With `verify_shape`, the values must have that shape."""
    if verify_shape and allow_broadcast:
        raise ValueError("Give verify_shape or allow_broadcast, not both")
    if isinstance(values, TensorProto):
        return values
    with context.recording(None):
        if verify_shape and shape is not None and (own := constant(values, dtype).shape) != shape:
            raise TypeError(f"Expected values of shape {shape}, got {own}")
        return _message_of(constant(values, dtype, shape))


def make_ndarray(tensor: Any) -> np.ndarray[Any, Any]:
    """The values in a TensorProto, which may also come from the protobuf package."""
    with context.recording(None):
        return np.asarray(apply("ParseTensor", tensor.SerializeToString(), out_type=tensor.dtype))
