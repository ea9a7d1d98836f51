"""Casts the columns of any shard to one schema, in the plain types that kernels/data/readers/arrow_rows.h reads."""

from __future__ import annotations

import decimal
import enum
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from headrace._sources import arrow_casts, arrow_types
from headrace._sources.arrow_types import is_bytes, is_list, is_struct, is_time, list_of, list_size, pyarrow, stored
from headrace._sources.columns import Choice, Path, dotted, is_for_lists


class Origin(enum.Enum):
    """Where a schema comes from, which decides what may be cast to it."""

    USER = enum.auto()
    FIRST_FILE = enum.auto()
    # Another run may look into another file, so a value must not depend on this one's unit of time.
    ANY_FILE = enum.auto()


class Columns:
    """The chosen columns of a schema. Thread-safe.

    What cannot be cast raises TypeError if its type is to blame, and ValueError if a value is.
    """

    def __init__(
        self,
        schema: Any,
        origin: Origin,
        columns: Sequence[str] | None,
        defaults: Mapping[str, Any] | None,
        ragged: Sequence[str] | None,
    ) -> None:
        self.origin = origin
        self._choice = Choice((path for path, _ in arrow_types.walk(schema)), columns, defaults, ragged)
        wanted = dict(self._wanted_fields(schema, ()))
        self.types = {name: wanted[name] for name in self._choice.top_names}
        self.schema = pyarrow().schema(self.types.items())
        self.spec = self._choice.spec(dict(arrow_types.leaf_specs(stored(pyarrow().struct(self.schema)))))
        self._units: dict[Path, str] = {}  # What was first found in each column that is read without a change of unit.
        self._defaults: dict[Path, Any] = {}  # Arrays of one value.
        for path in sorted(self._choice.defaults, key=len, reverse=True):
            if self._choice.defaults[path] is not None:
                self._defaults[path] = self._make_default(path)
        self._units.clear()
        if origin is not Origin.USER:
            for field in self.schema:
                self.check(field.name, field.type)

    def _wanted_fields(self, fields: Iterable[Any], prefix: Path) -> list[tuple[str, Any]]:
        wanted = [field for field in fields if self._choice.wants((*prefix, field.name))]
        names = [field.name for field in wanted]
        if len(set(names)) < len(names):
            raise ValueError(f"There are several columns named {dotted((*prefix, max(names, key=names.count)))!r}")
        return [(field.name, self._wanted_type(field.type, (*prefix, field.name))) for field in wanted]

    def _wanted_type(self, kind: Any, path: Path) -> Any:
        """The same for all types that make the same tensors of the same values."""
        pa, kind = pyarrow(), arrow_types.unwrapped_type(kind)
        if pa.types.is_null(kind) and self._choice.defaults.get(path) is not None:
            kind = pa.scalar(_without_arrays(self._choice.defaults[path])).type
            if pa.types.is_null(arrow_types.innermost(kind)):
                return kind
        if is_list(kind):
            return list_of(self._wanted_type(kind.value_type, path), list_size(kind))
        if is_struct(kind):
            return pa.struct(self._wanted_fields(kind, path))
        return pa.large_binary() if is_bytes(kind) else arrow_casts.without_zone(kind)

    def _make_default(self, path: Path) -> Any:
        pa, value, kind = pyarrow(), _without_arrays(self._choice.defaults[path]), self.types[path[0]]
        for name in path[1:]:
            kind = arrow_types.innermost(kind).field(name).type
        if not is_for_lists(value):
            kind = arrow_types.innermost(kind)
        try:
            default = pa.array([_as_stored(value, stored(kind))], stored(kind))
            return self._convert(default, kind, path).cast(default.type)
        except (pa.ArrowException, ArithmeticError, TypeError, ValueError):
            raise TypeError(f"The default {value!r} does not fit the column {dotted(path)!r}: {kind}") from None

    def check(self, name: str, found: Any | None) -> None:
        """Raises unless a column of this type can be cast. None is one that a shard lacks."""
        if found is None:
            self._absent((name,), 0)
        else:
            self._convert(pyarrow().nulls(0, found), self.types[name], (name,))

    def rows(self, size: int, arrays: Mapping[str, Any]) -> Any:
        """A StructArray of the columns, of which those not in `arrays` are null. Plain ones are not copied."""
        converted = [
            self._convert(arrays[name] if name in arrays else pyarrow().nulls(size), kind, (name,))
            for name, kind in self.types.items()
        ]
        return pyarrow().StructArray.from_arrays(converted, list(self.types))

    def _absent(self, path: Path, size: int) -> Any:
        if not self._choice.may_be_absent(path):
            raise TypeError(
                f"There is no column {dotted(path)!r}, which the dataset has. Give a value for it in `defaults`, "
                "or leave it out of `columns`"
            )
        return pyarrow().nulls(size)

    def _convert(self, array: Any, kind: Any, path: Path, are_items: bool = False) -> Any:
        """Returns `array` itself if nothing has to change. It looks at no value outside a slice."""
        pa, array = pyarrow(), arrow_types.unwrapped(array)
        # Writers make up a type for a column of nulls.
        if pa.types.is_null(array.type) or 0 < len(array) == array.null_count:
            result = self._nulls(len(array), kind, path)
        elif is_list(kind) and is_list(array.type):
            result = self._lists(array, kind, path)
        elif is_struct(kind) and is_struct(array.type):
            result = self._structs(array, kind, path)
        else:
            result = self._values(array, kind, path)
        default = self._defaults.get(path) if array.null_count else None
        if default is None or is_list(default.type) != is_list(kind) or (is_list(kind) and are_items):
            return result
        choices = pa.concat_arrays([result.cast(default.type), default])
        return choices.take(np.where(_are_null(array), len(array), np.arange(len(array))))

    def _nulls(self, size: int, kind: Any, path: Path) -> Any:
        pa = pyarrow()
        if not is_struct(kind) or not kind.num_fields:
            return pa.nulls(size, stored(kind))
        children = [self._convert(pa.nulls(size), field.type, (*path, field.name)) for field in kind]
        return pa.StructArray.from_arrays(children, [field.name for field in kind])

    def _lists(self, array: Any, kind: Any, path: Path) -> Any:
        pa, size = pyarrow(), list_size(kind)
        if None not in (size, list_size(array.type)) and size != list_size(array.type):
            raise self._mismatch(array.type, kind, path)
        present = array.flatten()  # Without the items of null lists.
        items = self._convert(present, kind.value_type, path, are_items=True)
        is_plain = not isinstance(array, (pa.ListViewArray, pa.LargeListViewArray))
        if items is present and size == list_size(array.type) and is_plain:
            return array
        lengths = pyarrow("pyarrow.compute").list_value_length(array).drop_null().to_numpy()
        if size is None:
            lists = pa.LargeListArray.from_arrays(np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)]), items)
        elif (lengths == size).all():
            lists = pa.Array.from_buffers(list_of(items.type, size), len(lengths), [None], children=[items])
        else:
            raise ValueError(
                f"The column {dotted(path)!r} has a list of {lengths[lengths != size][0]} items, but in the dataset "
                f"its lists have {size}"
            )
        if not array.null_count:
            return lists
        are_null = _are_null(array)
        return lists.take(pa.array(np.cumsum(~are_null) - 1, mask=are_null))

    def _structs(self, array: Any, kind: Any, path: Path) -> Any:
        # flatten() makes the fields of a null struct null.
        found = dict(zip((field.name for field in array.type), array.flatten()))
        names = [field.name for field in kind]
        if self.origin is not Origin.USER and self._choice.wants_all_of(path):
            for name in found.keys() - names:
                raise unexpected_column((*path, name))
        children = []
        for field in kind:
            own = (*path, field.name)
            child = found[field.name] if field.name in found else self._absent(own, len(array))
            children.append(self._convert(child, field.type, own))
        is_same = list(found) == names and all(new is old for new, old in zip(children, found.values()))
        return array if is_same or not names else pyarrow().StructArray.from_arrays(children, names)

    def _values(self, array: Any, kind: Any, path: Path) -> Any:
        pa, found = pyarrow(), array.type
        try:
            is_same = found == kind and not pa.types.is_decimal(kind)
            result = array if is_same else arrow_casts.cast(array, kind, self.origin is Origin.USER)
        except (TypeError, pa.ArrowNotImplementedError):
            raise self._mismatch(found, kind, path) from None
        except ValueError:
            value = "a value" if len(array) > 1 else array[0].value if is_time(found) else array[0].as_py()
            advice = "" if self.origin is Origin.USER else " Give a `schema` with a type that holds all its values."
            raise ValueError(
                f"The column {dotted(path)!r} has {value} ({found}), which would change as {stored(kind)}.{advice}"
            ) from None
        if pa.types.is_integer(kind) or (is_time(kind) and self.origin is Origin.ANY_FILE):
            unit = str(arrow_casts.without_zone(found)) if is_time(found) else "plain numbers"
            if (first := self._units.setdefault(path, unit)) != unit:
                raise TypeError(
                    f"The column {dotted(path)!r} has {unit}, but elsewhere {first}. Give a `schema` that names the "
                    "unit of time in which to count"
                )
        return result

    def _mismatch(self, found: Any, kind: Any, path: Path) -> TypeError:
        wanted = str(kind).replace("large_binary", "string").replace("large_list", "list")
        return TypeError(f"The column {dotted(path)!r} is {found}, which cannot be cast to the dataset's {wanted}")


def unexpected_column(path: Path) -> TypeError:
    return TypeError(
        f"There is a column {dotted(path)!r}, which the first file lacks. To read it, give a value for it in "
        "`defaults`. To leave it out, give `columns`"
    )


def _are_null(array: Any) -> Any:
    return array.is_null().to_numpy(zero_copy_only=False)


def _without_arrays(value: Any) -> Any:
    """pyarrow takes no array of several dimensions."""
    return list(map(_without_arrays, value)) if isinstance(value, np.ndarray) and value.ndim > 1 else value


def _as_stored(value: Any, kind: Any) -> Any:
    """A default in the form that pyarrow takes for `kind`. Left to itself, it would drop a fraction."""
    types = pyarrow().types
    if is_list(kind) and is_for_lists(value):
        return [_as_stored(item, kind.value_type) for item in value]
    if is_struct(kind) and isinstance(value, Mapping):
        return {field.name: _as_stored(value.get(field.name), field.type) for field in kind}
    if isinstance(value, (int, float, decimal.Decimal, np.number)) and not isinstance(value, (bool, np.timedelta64)):
        if types.is_floating(kind):
            return np.float16(float(value)) if types.is_float16(kind) else float(value)
        if int(value) != value:
            raise ValueError
        return int(value)
    return value
