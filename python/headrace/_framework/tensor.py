"""The tensor, which either has a value or stands for one in a function being traced."""

from __future__ import annotations

import operator
import types
from collections.abc import Iterator
from typing import Any

import numpy as np

from headrace import _core
from headrace._framework import dtypes, reads, rounds, unsupported
from headrace._framework.context import Trace, current_trace
from headrace._framework.hooks import Hook
from headrace._framework.operators import Operators
from headrace._framework.tensor_shape import TensorShape

DLPACK_CPU = 1, 0  # A device's type and number.
_WRITABLE_BUFFER = 1  # PyBUF_WRITABLE
_NO_READS: reads.Reads = types.MappingProxyType({})
index_tensor = Hook()  # `tensor[key]`, from the two.


class OperatorNotAllowedInGraphError(TypeError):
    """Python asked for the value of a tensor that has none yet."""


class Tensor(Operators, _core.Buffer):
    """An immutable array. Make one with `constant` or any other op."""

    __slots__ = ("__dict__", "__weakref__", "_anchors", "_handle", "_reads", "_trace")

    eval = unsupported.Attribute("tf.Tensor")
    graph = unsupported.Attribute("tf.Tensor")
    op = unsupported.Attribute("tf.Tensor")
    ref = unsupported.Attribute("tf.Tensor")
    device = backing_device = "/job:localhost/replica:0/task:0/device:CPU:0"
    _step: rounds.Step | None = None  # What makes the dataset that it holds, if the handle's draws are provisional.

    def __init__(self, handle: _core.Value | _core.Output, trace: Trace | None = None) -> None:
        self._handle = handle
        self._trace = trace  # The one that made it, if it cannot be used outside that.
        self._reads = _NO_READS  # Those of the dataset that it holds.

    def _with_reads(self, noted: reads.Reads) -> Tensor:
        self._reads = noted
        return self

    def _anchored(self) -> Tensor:
        """Itself, holding the anchors of its callbacks. Call it on each new tensor that may hold a dataset."""
        if isinstance(self._handle, _core.Value) and not hasattr(self, "_anchors"):
            self._anchors = _core.anchors(self._handle)
        return self

    @property
    def dtype(self) -> dtypes.DType:
        return dtypes.BY_NUMBER[self._handle.dtype]

    @property
    def shape(self) -> TensorShape:
        return TensorShape(self._handle.shape)

    @property
    def ndim(self) -> int | None:
        return self.shape.rank

    @property
    def name(self) -> str:
        """For messages: the op that makes this tensor in a trace. It does not identify the tensor."""
        if isinstance(self._handle, _core.Value):
            raise AttributeError("A tensor has a name only while its function is being traced")
        return str(self._handle.op)

    @property
    def _is_eager(self) -> bool:
        return isinstance(self._handle, _core.Value)

    def get_shape(self) -> TensorShape:
        return self.shape

    def set_shape(self, shape: Any) -> None:
        """Adds to what is known of the shape. Later uses of this tensor check it when they run."""
        from headrace._framework.ops import apply

        if (merged := self.shape.merge_with(shape)) != self.shape:
            outside, self._handle = self._handle, apply("EnsureShape", self, shape=merged)._handle
            if (trace := current_trace()) is not None and self._trace not in (None, trace):
                trace.narrowed.append((self, outside, self._handle))

    @property
    def numpy(self) -> Any:
        """`numpy()` gives the value as a new array, a NumPy scalar or bytes."""
        if isinstance(self._handle, _core.Value):
            return self._handle.numpy
        raise AttributeError(
            "A tensor has no value while its function is being traced, so it has no numpy(). "
            "To run Python code on each element, wrap that code in tf.numpy_function or tf.py_function."
        )

    _numpy = numpy  # TensorFlow's, which trainers call to save a copy.

    def _value(self, use: str) -> Any:
        if isinstance(self._handle, _core.Value):
            return self._handle.numpy()
        raise OperatorNotAllowedInGraphError(
            f"A tensor has no value while its function is being traced, so it cannot be {use}. Use tensor ops "
            "such as tf.cond, tf.while_loop or tf.cast, or wrap the Python code in tf.numpy_function."
        )

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray[Any, Any]:
        if not self._is_eager:
            raise NotImplementedError(
                "A tensor has no value while its function is being traced, so NumPy cannot use it. "
                "Use the tensor op of the same name, or wrap the NumPy code in tf.numpy_function."
            )
        return np.asarray(self.numpy(), object if dtype is None and self.dtype is dtypes.string else dtype)

    def __buffer__(self, flags: int) -> memoryview:
        # NumPy asks for this before `__array__`, so it is a copy too, which the caller may write to.
        if not self._is_eager or self.dtype._kind in "SV" or self.dtype is dtypes.bfloat16:
            raise BufferError("A tensor has a buffer only if it has a value, and holds bools or NumPy's numbers")
        if flags & _WRITABLE_BUFFER:
            raise BufferError("A tensor cannot be written to")
        return np.asarray(self.numpy()).data

    def __dlpack__(self, *, copy: bool | None = None, **options: Any) -> Any:
        if not isinstance(self._handle, _core.Value):
            raise BufferError("A tensor has no value while its function is being traced, so it cannot be exported")
        return _core.export_array(self._handle, copy).__dlpack__(**options)

    def __dlpack_device__(self) -> tuple[int, int]:
        return DLPACK_CPU

    def __bool__(self) -> bool:
        if self._is_eager:
            return bool(self.numpy())
        raise OperatorNotAllowedInGraphError(
            "A tensor has no value while its function is being traced, so it cannot be used as a Python bool. "
            "`if`, `while`, `and`, `or` and `not` do work on tensors in the functions that are given to a dataset "
            "and in those that they call. They do not in a function whose source cannot be found (as with exec or "
            "at a prompt), in a generator, a constructor, a property, the filter of a comprehension, or library "
            "code. There, use tf.cond, tf.where or tf.logical_and, or wrap the code in tf.numpy_function."
        )

    def __int__(self) -> int:
        return int(self._value("used as a Python int"))

    def __float__(self) -> float:
        return float(self._value("used as a Python float"))

    def __complex__(self) -> complex:
        return complex(self._value("used as a Python complex"))

    def __index__(self) -> int:
        return operator.index(self._value("used as a Python index"))

    def __len__(self) -> int:
        if self.shape.rank == 0:
            raise TypeError("A scalar tensor has no len()")
        if self.shape[0] is None:
            raise TypeError("The length of this tensor is not known while tracing; use tf.shape(x)[0]")
        return int(self.shape[0])

    def __iter__(self) -> Iterator[Tensor]:
        if self.shape.rank == 0:
            raise TypeError("Cannot iterate over a scalar tensor")
        return (self[index] for index in range(len(self)))

    def __getitem__(self, key: Any) -> Tensor:
        item: Tensor = index_tensor.call(self, key)
        return item

    def __format__(self, format_spec: str) -> str:
        if self._is_eager and self.shape.rank == 0:
            return format(self.numpy(), format_spec)
        return format(str(self), format_spec)

    def _shown(self) -> str:
        if self.dtype in (dtypes.variant, dtypes.resource):
            return f"<{self.dtype.name}>"
        if self.dtype is dtypes.bfloat16:
            from headrace._framework.ops import apply

            return str(apply("Cast", self, DstT=dtypes.float32).numpy())
        return str(self.numpy())

    def __str__(self) -> str:
        if isinstance(self._handle, _core.Output):
            return f'Tensor("{self._handle.op}", shape={self.shape}, dtype={self.dtype.name})'
        return f"tf.Tensor({self._shown()}, shape={self.shape}, dtype={self.dtype.name})"

    def __repr__(self) -> str:
        if isinstance(self._handle, _core.Output):
            return f"<tf.Tensor '{self._handle.op}' shape={self.shape} dtype={self.dtype.name}>"
        return f"<tf.Tensor: shape={self.shape}, dtype={self.dtype.name}, numpy={self._shown()}>"

    def __copy__(self) -> Tensor:
        copy = Tensor(self._handle, self._trace)._anchored()._with_reads(self._reads)
        copy._step = self._step
        return copy

    def __deepcopy__(self, memo: Any) -> Tensor:
        return self.__copy__()

    def __reduce__(self) -> tuple[Any, ...]:
        from headrace._framework.convert import convert_to_tensor

        if isinstance(self._handle, _core.Value) and self.dtype in (dtypes.variant, dtypes.resource):
            from headrace._framework.ops import value_of
            from headrace._framework.pickling import reduce_handle

            return reduce_handle(value_of(self), self._reads)
        return convert_to_tensor, (self._value("pickled"), self.dtype)


def is_tensor(x: Any) -> bool:
    """Whether `x` is a dense, ragged or sparse tensor."""
    return isinstance(x, Operators)


def get_static_value(tensor: Any, partial: bool = False) -> Any:
    """The NumPy value of a tensor if it is known without running anything, and otherwise None.

    With `partial`, an integer vector of which some entries are known gives an object array with
    None for the rest. Anything that is no tensor is returned as it is.
    """
    if not isinstance(tensor, Tensor):
        return None if is_tensor(tensor) else tensor
    handle = tensor._handle
    if isinstance(handle, _core.Value):
        return handle.numpy()
    if handle.constant is not None:
        return handle.constant.numpy()
    if partial and handle.ints is not None and tensor.shape.rank == 1:
        return np.array(handle.ints, object)
    return None
