"""Printing tensors while a pipeline runs."""

from __future__ import annotations

import sys
from collections.abc import Mapping
from typing import Any

from headrace._framework import dtypes, nest
from headrace._framework.composite import CompositeTensor
from headrace._framework.ops import apply
from headrace._framework.tensor import Tensor

# Marks a tensor's place in a template. Text does not have it.
_HOLE = "\0tensor\0"


class _Shown:
    def __init__(self, text: str) -> None:
        self._text = text

    def __repr__(self) -> str:
        return self._text


def _stream_name(stream: Any) -> str:
    if stream is None or stream is sys.stderr or stream is sys.__stderr__:
        return "stderr"
    if stream is sys.stdout or stream is sys.__stdout__:
        return "stdout"
    if isinstance(stream, str) and stream.startswith("file://"):
        return stream
    if getattr(stream, "__name__", None) in ("info", "warn", "warning", "error"):  # Of a logging module.
        return "stderr"
    raise ValueError(f"output_stream must be sys.stdout, sys.stderr, a logging function or 'file://...', not {stream}")


def print_(
    *inputs: Any,
    output_stream: Any = None,
    summarize: int | None = 3,
    sep: str = " ",
    end: str = "\n",
    name: str | None = None,
) -> None:
    """Prints values, which may be or hold tensors, each time the function runs; by default to stderr.

    It shows the first and last `summarize` entries of each dimension, or all for -1.
    """
    tensors: list[Tensor] = []

    def outline(value: Any) -> Any:
        if isinstance(value, Tensor):
            tensors.append(value)
            return _Shown(_HOLE)
        if isinstance(value, CompositeTensor) and (parts := value._expand()):
            return _Shown(f"{type(value).__name__}{outline(tuple(parts))}")
        if isinstance(value, Mapping):
            return {key: outline(value[key]) for key in sorted(value, key=str)}
        if isinstance(value, (list, tuple)):
            return nest.general.rebuild(value, list(map(outline, value)))
        return value

    first = inputs[0] if len(inputs) == 1 else None
    if isinstance(first, Tensor) and first.dtype is dtypes.string and first.shape.rank == 0:
        text = first
    else:
        template = sep.join(value if isinstance(value, str) else repr(outline(value)) for value in inputs)
        text = apply("StringFormat", tensors, template=template, placeholder=_HOLE, summarize=summarize)
    apply("PrintV2", text, output_stream=_stream_name(output_stream), end=end)
