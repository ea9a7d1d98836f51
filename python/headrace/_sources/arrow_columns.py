"""Brings chosen columns of Arrow data into the plain types that kernels/data/sources/arrow_rows.h reads."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from headrace._framework import dtypes, extras, nest
from headrace._framework.specs import TensorSpec

_Path = tuple[str, ...]


def pyarrow(module: str = "pyarrow") -> Any:
    return extras.require(module, "arrow", "Reading Parquet and Arrow")


def _is_list(kind: Any) -> bool:
    types = pyarrow().types
    return bool(types.is_list(kind) or types.is_large_list(kind) or types.is_fixed_size_list(kind))


def _with_items(lists: Any, items: Any) -> Any:
    """The same lists, over other items."""
    pa, kind = pyarrow(), lists.type
    size = getattr(kind, "list_size", -1)
    new = pa.large_list(items.type) if pa.types.is_large_list(kind) else pa.list_(items.type, size)
    buffers = lists.buffers()[: kind.num_buffers]
    return pa.Array.from_buffers(new, len(lists), buffers, offset=lists.offset, children=[items])


def _paths(fields: Any, prefix: _Path = ()) -> Iterator[_Path]:
    for field in fields:
        yield (path := (*prefix, field.name))
        kind = field.type
        while _is_list(kind):
            kind = kind.value_type
        if pyarrow().types.is_struct(kind):
            yield from _paths(kind, path)


def _plain(kind: Any, large: bool) -> Any:
    """A type that `kind` casts to. With `large`, its offsets can count beyond 2 GiB."""
    pa = pyarrow()
    types = pa.types
    if isinstance(kind, pa.BaseExtensionType):
        return _plain(kind.storage_type, large)
    if types.is_dictionary(kind):
        return _plain(kind.value_type, True)
    if types.is_string_view(kind) or (large and types.is_string(kind)):
        return pa.large_string()
    if types.is_binary_view(kind) or (large and types.is_binary(kind)):
        return pa.large_binary()
    if types.is_struct(kind):
        return pa.struct([field.with_type(_plain(field.type, large)) for field in kind])
    if types.is_map(kind):
        return pa.list_(_plain(pa.struct([kind.key_field, kind.item_field]), large))
    if types.is_fixed_size_list(kind):
        return pa.list_(_plain(kind.value_type, large), kind.list_size)
    if types.is_list(kind) or types.is_large_list(kind):
        return (pa.large_list if large or types.is_large_list(kind) else pa.list_)(_plain(kind.value_type, large))
    return kind


def _spec(kind: Any, name: str, shape: tuple[int | None, ...] = ()) -> Any:
    types = pyarrow().types
    if types.is_struct(kind):
        if len({field.name for field in kind}) < kind.num_fields:
            raise ValueError(f"Some of these columns have the same name: {[field.name for field in kind]}")
        return {field.name: _spec(field.type, f"{name}.{field.name}".lstrip("."), shape) for field in kind}
    if _is_list(kind):
        return _spec(kind.value_type, name, (*shape, getattr(kind, "list_size", None)))
    if str(kind).partition("[")[0].endswith(("string", "binary")) and not kind.num_fields:
        return TensorSpec(shape, dtypes.string)
    if types.is_temporal(kind) and not types.is_interval(kind):
        return TensorSpec(shape, f"int{kind.bit_width}")
    if types.is_integer(kind) or types.is_boolean(kind):
        return TensorSpec(shape, str(kind))
    if types.is_floating(kind):
        return TensorSpec(shape, f"float{kind.bit_width}")
    raise TypeError(f"The column {name!r} has the type {kind}, which has no tensor form. Leave it out of `columns`")


def _unfold(tensors: Any) -> Any:
    """A FixedShapeTensorArray, which stores each row flat, as lists within lists."""
    pa, kind, flat = pyarrow(), tensors.type, tensors.storage
    if kind.permutation and list(kind.permutation) != sorted(kind.permutation):
        raise TypeError(f"{kind} has its axes permuted, which is not supported")
    values = flat.values.slice(flat.offset * flat.type.list_size, len(flat) * flat.type.list_size)
    for size in reversed(kind.shape[1:]):
        values = pa.FixedSizeListArray.from_arrays(values, size)
    if not kind.shape:
        return values
    return pa.FixedSizeListArray.from_arrays(values, kind.shape[0], mask=flat.is_null() if flat.null_count else None)


class Columns:
    """A choice of columns from a schema. "a.b" is the field b of the struct a."""

    def __init__(self, schema: Any, columns: Sequence[str] | None, defaults: Mapping[str, Any] | None) -> None:
        if isinstance(columns, str):
            raise TypeError(f"columns must be a list of names, not {columns!r}")
        known = {".".join(path): path for path in sorted(_paths(schema), key=len, reverse=True)}
        for name in (*(columns or ()), *(defaults or ())):
            if name not in known:
                raise ValueError(f"There is no column {name!r}. The columns are {sorted(known)}")
        self._chosen = [known[name] for name in (schema.names if columns is None else columns)]
        self._defaults = {known[name]: value for name, value in (defaults or {}).items()}
        if unused := [".".join(path) for path in self._defaults if not self._is_wanted(path)]:
            raise ValueError(f"There are defaults for {unused}, which are not among the columns")
        self.top_names = list(dict.fromkeys(path[0] for path in self._chosen))
        if repeated := [name for name in self.top_names if schema.names.count(name) > 1]:
            raise ValueError(f"There are several columns named {repeated[0]!r}")
        nulls = [pyarrow().nulls(1, schema.field(name).type) for name in self.top_names]
        self.spec = _spec(self.rows(dict(zip(self.top_names, nulls))).type, "")
        if not nest.general.flatten(self.spec):
            raise ValueError("There must be at least one column")

    def _is_wanted(self, path: _Path) -> bool:
        return any(path[: len(chosen)] == chosen[: len(path)] for chosen in self._chosen)

    def rows(self, table: Any) -> Any:
        """A StructArray of these columns of a table or a record batch. Plain ones are not copied."""
        arrays = [self._convert(table[name], (name,)) for name in self.top_names]
        return pyarrow().StructArray.from_arrays(arrays, self.top_names)

    def _convert(self, array: Any, path: _Path, are_items: bool = False) -> Any:
        pa = pyarrow()
        if isinstance(array, pa.ChunkedArray):
            parts = [self._convert(part, path) for part in array.chunks]
            if len(parts) == 1:
                return parts[0]
            return pa.concat_arrays([part.cast(_plain(part.type, True)) for part in parts])
        if isinstance(array.type, pa.FixedShapeTensorType):
            array = _unfold(array)
        is_nested = pa.types.is_struct(array.type) or _is_list(array.type)
        if not is_nested and (plain := _plain(array.type, False)) != array.type:
            array = array.cast(plain)
        if path in self._defaults and (array.null_count or pa.types.is_null(array.type)):
            # A list stands for a whole null list, and any other value for a null item.
            is_whole = isinstance(self._defaults[path], (list, tuple, np.ndarray))
            if (is_whole and not are_items) or (not is_whole and not _is_list(array.type)):
                array = self._fill(array, path)
        if _is_list(array.type):
            return _with_items(array, self._convert(array.values, path, are_items=True))
        if not pa.types.is_struct(array.type):
            return array
        # flatten() makes the fields of a null struct null.
        pairs = [(field.name, child) for field, child in zip(array.type, array.flatten())]
        pairs = [(name, self._convert(child, (*path, name))) for name, child in pairs if self._is_wanted((*path, name))]
        return (
            pa.StructArray.from_arrays([child for _, child in pairs], [name for name, _ in pairs]) if pairs else array
        )

    def _fill(self, array: Any, path: _Path) -> Any:
        pa, value = pyarrow(), self._defaults[path]
        try:
            # A column that has only ever been null has no type of its own.
            default = pa.scalar(value, None if pa.types.is_null(array.type) else _plain(array.type, False))
            if pa.types.is_integer(default.type) and value is not None and default.as_py() != value:
                raise TypeError  # pyarrow drops a fraction.
        except (pa.ArrowException, OverflowError, TypeError):
            raise TypeError(f"The default {value!r} does not fit the column {'.'.join(path)!r}: {array.type}") from None
        return array.cast(default.type).fill_null(default)
