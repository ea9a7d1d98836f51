"""Values that are made of several tensors, and how ops extend to them."""

from __future__ import annotations

import abc
import functools
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any, TypeVar, cast

if TYPE_CHECKING:
    from headrace._framework.specs import TypeSpec

_Function = TypeVar("_Function", bound=Callable[..., Any])


class CompositeTensor(abc.ABC):
    """A ragged or sparse tensor, a dataset or a TensorArray. Its spec packs it into one tensor."""

    @property
    @abc.abstractmethod
    def _type_spec(self) -> TypeSpec: ...

    def _map_elementwise(self, function: Callable[..., Any], arguments: Sequence[Any]) -> Any:
        """Applies an elementwise `function` to `arguments`, of which this is one.

        The others are tensors, values that convert to tensors, or composites.
        """
        raise TypeError(f"This op does not take a {type(self).__name__}")

    def _expand(self) -> list[Any] | None:
        """The tensors that `tf.nest` sees with expand_composites=True, or None to be a leaf."""
        return None

    def _with_expanded(self, tensors: Sequence[Any]) -> Any:
        """The inverse of `_expand`."""
        raise NotImplementedError

    def _stack(self, values: Sequence[Any]) -> Any:
        """What a list of such values, this one first, becomes within a dataset's element."""
        raise TypeError(f"Cannot convert a list of {type(self).__name__} to a tensor; use a tuple")

    def _to_numpy(self) -> Any:
        """What `as_numpy_iterator` yields for this value."""
        return self


def find(values: Iterable[Any]) -> CompositeTensor | None:
    """The first composite among `values` or directly inside a list or tuple among them."""
    for value in values:
        for item in value if isinstance(value, (list, tuple)) else (value,):
            if not isinstance(item, (int, float, str, bytes)) and isinstance(item, CompositeTensor):
                return item
    return None


_overrides: dict[tuple[str, type], Callable[..., Any]] = {}


def dispatchable(function: _Function) -> _Function:
    """Lets `override` supply the form of an op for a kind of composite argument."""

    @functools.wraps(function)
    def dispatch(*args: Any, **kwargs: Any) -> Any:
        found = find((*args, *kwargs.values()))
        return _overrides.get((function.__name__, type(found)), function)(*args, **kwargs)

    return cast(_Function, dispatch)


def override(name: str, kind: type) -> Callable[[_Function], _Function]:
    """Registers the form of the dispatchable function called `name` for arguments of type `kind`."""

    def register(function: _Function) -> _Function:
        _overrides[name, kind] = function
        return function

    return register


def elementwise(operands: int) -> Callable[[_Function], _Function]:
    """Extends a function that is elementwise in its first `operands` parameters to composites.

    One that is a single op with the elementwise trait needs no such help.
    """

    def decorate(function: _Function) -> _Function:
        names = function.__code__.co_varnames[:operands]

        @functools.wraps(function)
        def dispatch(*args: Any, **kwargs: Any) -> Any:
            args += tuple(kwargs.pop(name) for name in names[len(args) :] if name in kwargs)
            found = next((a for a in args[:operands] if isinstance(a, CompositeTensor)), None)
            if found is None:
                return function(*args, **kwargs)
            return found._map_elementwise(lambda *flat: function(*flat, *args[operands:], **kwargs), args[:operands])

        return cast(_Function, dispatch)

    return decorate
