"""Arrow's many types, reduced to the few that make tensors: values, lists and structs."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Iterator
from typing import Any

from headrace._framework import dtypes, extras
from headrace._framework.specs import TensorSpec
from headrace._sources.columns import Path, dotted


@functools.cache
def pyarrow(module: str = "pyarrow") -> Any:
    return extras.require(module, "arrow", "Reading Parquet and Arrow")


def is_list(kind: Any) -> bool:
    pa = pyarrow()
    return isinstance(
        kind, (pa.ListType, pa.LargeListType, pa.FixedSizeListType, pa.ListViewType, pa.LargeListViewType)
    )


def is_struct(kind: Any) -> bool:
    return isinstance(kind, pyarrow().StructType)


def is_view(kind: Any) -> bool:
    types = pyarrow().types
    return bool(types.is_string_view(kind) or types.is_binary_view(kind))


def is_bytes(kind: Any) -> bool:
    types = pyarrow().types
    tests = types.is_string, types.is_binary, types.is_large_string, types.is_large_binary, types.is_fixed_size_binary
    return any(test(kind) for test in tests) or is_view(kind)


def is_time(kind: Any) -> bool:
    """Whether it is a count of some unit of time."""
    types = pyarrow().types
    return bool(types.is_temporal(kind) and not types.is_interval(kind))


def list_size(kind: Any) -> int | None:
    return getattr(kind, "list_size", None)


def list_of(item: Any, size: int | None) -> Any:
    return pyarrow().large_list(item) if size is None else pyarrow().list_(item, size)


def unwrapped_type(kind: Any) -> Any:
    """The value, list or struct that `kind` is a way to store. What lies within that is left as it is."""
    pa = pyarrow()
    if isinstance(kind, pa.FixedShapeTensorType):
        return functools.reduce(pa.list_, reversed(kind.shape), kind.value_type)
    if isinstance(kind, pa.BaseExtensionType):
        return unwrapped_type(kind.storage_type)
    if isinstance(kind, (pa.DictionaryType, pa.RunEndEncodedType)):
        return unwrapped_type(kind.value_type)
    if isinstance(kind, pa.MapType):
        return pa.list_(pa.struct([kind.key_field, kind.item_field]))
    return kind


def unwrapped(array: Any) -> Any:
    """As `unwrapped_type`, for an array. It has no views of strings, for which pyarrow has few functions."""
    pa, kind = pyarrow(), array.type
    if isinstance(kind, pa.FixedShapeTensorType):
        return _unfolded(array)
    if isinstance(kind, pa.BaseExtensionType):
        return unwrapped(array.storage)
    if isinstance(kind, pa.DictionaryType):
        values = unwrapped(array.dictionary)
        # Once decoded, they may be more than 32-bit offsets can count.
        return (values.cast(pa.large_binary()) if is_bytes(values.type) else values).take(array.indices)
    if isinstance(kind, pa.RunEndEncodedType):
        return unwrapped(pyarrow("pyarrow.compute").run_end_decode(array))
    if isinstance(kind, pa.MapType):
        return array.cast(unwrapped_type(kind))
    return array.cast(pa.large_binary()) if is_view(kind) else array


def _unfolded(tensors: Any) -> Any:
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


def innermost(kind: Any) -> Any:
    """The value or struct within any lists."""
    while is_list(kind := unwrapped_type(kind)):
        kind = kind.value_type
    return kind


def walk(fields: Iterable[Any], prefix: Path = ()) -> Iterator[tuple[Path, Any]]:
    """Each field and those within it, with its innermost type."""
    for field in fields:
        yield (path := (*prefix, field.name)), (kind := innermost(field.type))
        if is_struct(kind):
            yield from walk(kind, path)


def stored(kind: Any) -> Any:
    """The type in which tensors get what is wanted as `kind`. They have no decimals."""
    pa = pyarrow()
    if is_list(kind):
        return list_of(stored(kind.value_type), list_size(kind))
    if is_struct(kind):
        return pa.struct([(field.name, stored(field.type)) for field in kind])
    if pa.types.is_decimal(kind):
        return pa.float64() if kind.scale > 0 else pa.int64()
    return kind


def leaf_specs(kind: Any, path: Path = (), shape: tuple[int | None, ...] = ()) -> Iterator[tuple[Path, TensorSpec]]:
    """The tensors that a `stored` type makes."""
    types = pyarrow().types
    if is_struct(kind):
        for field in kind:
            yield from leaf_specs(field.type, (*path, field.name), shape)
    elif is_list(kind):
        yield from leaf_specs(kind.value_type, path, (*shape, list_size(kind)))
    elif is_bytes(kind):
        yield path, TensorSpec(shape, dtypes.string)
    elif is_time(kind):
        yield path, TensorSpec(shape, f"int{kind.bit_width}")
    elif types.is_integer(kind) or types.is_boolean(kind):
        yield path, TensorSpec(shape, str(kind))
    elif types.is_floating(kind):
        yield path, TensorSpec(shape, f"float{kind.bit_width}")
    elif types.is_null(kind):
        raise TypeError(
            f"The column {dotted(path)!r} has only nulls, and so no type. Give it one with `defaults` or `schema`, "
            "or leave it out of `columns`"
        )
    else:
        raise TypeError(
            f"The column {dotted(path)!r} has the type {kind}, which has no tensor form. Leave it out of `columns`"
        )
