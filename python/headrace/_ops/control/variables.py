"""Variables, and the class of the objects that own them. They hold values; nothing trains or saves them."""

from __future__ import annotations

import enum
import re
import threading
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from headrace import _core
from headrace._framework import context, dtypes, nest, ops, reads
from headrace._framework.convert import convert_to_tensor
from headrace._framework.tensor import Tensor
from headrace._framework.tensor_shape import TensorShape
from headrace._ops.control.function import name_scope

# Python callbacks may update a variable from several threads.
_updating = threading.RLock()


class VariableAggregation(enum.Enum):
    """How replicas would combine their updates. There is one replica."""

    NONE = 0
    SUM = 1
    MEAN = 2
    ONLY_FIRST_REPLICA = 3


class VariableSynchronization(enum.Enum):
    """When replicas would exchange their values. There is one replica."""

    AUTO = 0
    NONE = 1
    ON_WRITE = 2
    ON_READ = 3


def refuse_change_in_trace(what: str) -> None:
    if not context.executing_eagerly():
        raise RuntimeError(
            f"{what} cannot be changed by a dataset's function, since the output would depend on the timing of "
            "threads. Count with dataset.enumerate, carry state with dataset.scan, or change it within "
            "tf.numpy_function."
        )


def are_equal(a: Any, b: Any) -> bool:
    """Whether two arrays have one shape and the same values, NaN included."""
    a, b = np.asarray(a), np.asarray(b)
    return a.shape == b.shape and bool(np.all((a == b) | ((a != a) & (b != b))))


class Variable(Tensor):
    """A tensor that can be assigned to.

    A dataset's function reads it once, when it is traced. If it has another value later, that dataset refuses to run.
    There are no gradients, devices or replicas, so the arguments that concern those are only kept.
    """

    def __init__(
        self,
        initial_value: Any = None,
        trainable: bool | None = None,
        validate_shape: bool = True,
        caching_device: Any = None,
        name: str | None = None,
        dtype: Any = None,
        constraint: Any = None,
        synchronization: Any = VariableSynchronization.AUTO,
        aggregation: Any = VariableAggregation.NONE,
        shape: Any = None,
    ) -> None:
        if initial_value is None:
            raise ValueError("A variable needs an initial_value")
        with context.recording(None):
            value = convert_to_tensor(initial_value() if callable(initial_value) else initial_value, dtype)
        if isinstance(value._handle, _core.Output) and value._handle.constant is None:
            raise ValueError("A variable cannot start from a tensor that a dataset's function computes. Use the tensor")
        self._shape = TensorShape(shape if shape is not None or not validate_shape else value.shape)
        self._shape.assert_is_compatible_with(value.shape)
        self._name = name or "Variable"
        self.trainable = trainable is None or trainable
        self.constraint, self.synchronization, self.aggregation = constraint, synchronization, aggregation
        super().__init__(ops.value_of(value))

    @property
    def _handle(self) -> _core.Value:
        held = self._held
        if not context.executing_eagerly():
            reads.note(id(self), f"The variable {self._name!r}", self._comparison(held))
        return held

    @_handle.setter
    def _handle(self, value: _core.Value) -> None:
        self._held = value

    def _comparison(self, read: _core.Value) -> Callable[[bool], bool]:
        latest = read

        def is_current(_thorough: bool) -> bool:
            nonlocal latest
            if (held := self._held) is not latest and are_equal(held.numpy(), read.numpy()):
                latest = held
            return held is latest

        return is_current

    @property
    def dtype(self) -> dtypes.DType:
        return dtypes.BY_NUMBER[self._held.dtype]

    @property
    def shape(self) -> TensorShape:
        return self._shape

    @property
    def name(self) -> str:
        return f"{self._name}:0"

    def set_shape(self, shape: Any) -> None:
        TensorShape(self._held.shape).assert_is_compatible_with(shape)
        self._shape = self._shape.merge_with(shape)

    def value(self) -> Tensor:
        """The present value."""
        return Tensor(self._handle)

    read_value = value

    def assign(self, value: Any, use_locking: bool = False, name: str | None = None, read_value: bool = True) -> Any:
        """Replaces the value by one of the same dtype and shape."""
        refuse_change_in_trace(f"The variable {self._name!r}")
        tensor = convert_to_tensor(value, self.dtype)
        if not self._shape.is_compatible_with(tensor.shape):
            raise ValueError(f"The variable {self._name!r} has shape {self._shape}, but the value has {tensor.shape}")
        with _updating:
            self._held = ops.value_of(tensor)
        return self if read_value else None

    def assign_add(
        self, delta: Any, use_locking: bool = False, name: str | None = None, read_value: bool = True
    ) -> Any:
        with _updating:
            return self.assign(self + delta, read_value=read_value)

    def assign_sub(
        self, delta: Any, use_locking: bool = False, name: str | None = None, read_value: bool = True
    ) -> Any:
        with _updating:
            return self.assign(self - delta, read_value=read_value)

    def __repr__(self) -> str:
        return f"<tf.Variable '{self.name}' shape={self.shape} dtype={self.dtype.name}, numpy={self._held.numpy()}>"

    __str__ = __repr__

    def __copy__(self) -> Variable:
        kind, arguments = self.__reduce__()
        copy: Variable = kind(*arguments)
        return copy

    def __reduce__(self) -> tuple[Any, ...]:
        kept = self.constraint, self.synchronization, self.aggregation, self._shape
        return Variable, (self.value(), self.trainable, True, None, self._name, None, *kept)


class Module:
    """A named object that finds the variables and modules among its attributes."""

    def __init__(self, name: str | None = None) -> None:
        if name is not None and not name.isidentifier():
            raise ValueError(f"The name of a module must be a Python identifier, not {name!r}")
        self._name = name or re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<!^)(?=[A-Z][a-z])", "_", type(self).__name__).lower()

    @property
    def name(self) -> str:
        return self._name

    @property
    def name_scope(self) -> name_scope:
        return name_scope(self._name)

    @classmethod
    def with_name_scope(cls, method: Callable[..., Any]) -> Callable[..., Any]:
        """A decorator with no effect, since ops have no names here."""
        return method

    def _members(self, seen: set[int]) -> Iterator[Any]:
        """Its own variables and modules by their attributes' names, and then those of the modules."""
        own = []
        for _, value in sorted(vars(self).items()):
            for leaf in nest.general.flatten(value):
                if isinstance(leaf, (Variable, Module)) and id(leaf) not in seen:
                    seen.add(id(leaf))
                    own.append(leaf)
        yield from own
        for each in own:
            if isinstance(each, Module):
                yield from each._members(seen)

    def _of_kind(self, kind: type) -> tuple[Any, ...]:
        return tuple(each for each in self._members({id(self)}) if isinstance(each, kind))

    @property
    def submodules(self) -> tuple[Module, ...]:
        return self._of_kind(Module)

    @property
    def variables(self) -> tuple[Variable, ...]:
        return self._of_kind(Variable)

    @property
    def trainable_variables(self) -> tuple[Variable, ...]:
        return tuple(each for each in self.variables if each.trainable)

    @property
    def non_trainable_variables(self) -> tuple[Variable, ...]:
        return tuple(each for each in self.variables if not each.trainable)
