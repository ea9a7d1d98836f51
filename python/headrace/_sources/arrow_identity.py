"""The callbacks through which the engine reaches a source of Arrow data."""

from __future__ import annotations

from typing import Any

from headrace import _core
from headrace._framework.convert import from_value
from headrace._framework.tensor import Tensor
from headrace._ops.control.identity import Identity, format_1


class _SourceIdentity(Identity):
    """Checkpoints of format 1 know a source by fewer arguments than define it."""

    def __init__(self, method: Any, in_format_1: Any) -> None:
        super().__init__(method)
        self._in_format_1 = in_format_1

    def of_format_1(self) -> bytes | None:
        return format_1.identity_of(self._in_format_1)


def callbacks(source: Any, in_format_1: Any) -> list[Tensor]:
    pairs = (source.layout, in_format_1.layout), (source.read, in_format_1.read)
    return [from_value(_core.callback(method, _SourceIdentity(method, earlier), True)) for method, earlier in pairs]
