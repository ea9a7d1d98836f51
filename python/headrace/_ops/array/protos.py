"""Tensors as TensorProto messages."""

from __future__ import annotations

from typing import Any

import numpy as np

from headrace._framework import context
from headrace._framework.convert import constant
from headrace._framework.ops import apply
from headrace._framework.tensor import Tensor


class TensorProto:
    """A tensor that is ready to be serialized. It has few of the message's fields, and cannot be changed."""

    def __init__(self, tensor: Tensor) -> None:
        self._tensor = tensor

    @property
    def dtype(self) -> int:
        return self._tensor.dtype.as_datatype_enum

    def SerializeToString(self) -> bytes:
        """What `tf.io.parse_tensor` reads."""
        with context.recording(None):
            return apply("SerializeTensor", self._tensor).numpy()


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
        return TensorProto(constant(values, dtype, shape))


def make_ndarray(tensor: TensorProto) -> np.ndarray[Any, Any]:
    """The values in what `make_tensor_proto` made."""
    return np.asarray(tensor._tensor)
