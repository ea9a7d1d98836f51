"""Python's operators, for dense, ragged and sparse tensors alike."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from headrace._framework.hooks import Hook

# Takes an operator's name in the module `operator`, and its operands.
apply_operator = Hook()


def _forward(name: str) -> Callable[[Any, Any], Any]:
    return lambda self, other: apply_operator.call(name, self, other)


def _reflected(name: str) -> Callable[[Any, Any], Any]:
    return lambda self, other: apply_operator.call(name, other, self)


class Operators:
    __slots__ = ()
    # Makes `array + tensor` call the tensor's method rather than NumPy's.
    __array_priority__ = 100
    __hash__ = None  # type: ignore[assignment]

    __add__, __radd__ = _forward("add"), _reflected("add")
    __sub__, __rsub__ = _forward("sub"), _reflected("sub")
    __mul__, __rmul__ = _forward("mul"), _reflected("mul")
    __truediv__, __rtruediv__ = _forward("truediv"), _reflected("truediv")
    __floordiv__, __rfloordiv__ = _forward("floordiv"), _reflected("floordiv")
    __mod__, __rmod__ = _forward("mod"), _reflected("mod")
    __pow__, __rpow__ = _forward("pow"), _reflected("pow")
    __matmul__, __rmatmul__ = _forward("matmul"), _reflected("matmul")
    __and__, __rand__ = _forward("and_"), _reflected("and_")
    __or__, __ror__ = _forward("or_"), _reflected("or_")
    __xor__, __rxor__ = _forward("xor"), _reflected("xor")
    __lt__, __le__, __gt__, __ge__ = _forward("lt"), _forward("le"), _forward("gt"), _forward("ge")

    def __eq__(self, other: object) -> Any:
        return apply_operator.call("eq", self, other)

    def __ne__(self, other: object) -> Any:
        return apply_operator.call("ne", self, other)

    def __neg__(self) -> Any:
        return apply_operator.call("neg", self)

    def __abs__(self) -> Any:
        return apply_operator.call("abs", self)

    def __invert__(self) -> Any:
        return apply_operator.call("invert", self)
