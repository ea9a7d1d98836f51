"""Conversions between encoded text and code points."""

from __future__ import annotations

from typing import Any

from headrace._framework import dtypes
from headrace._framework.ops import apply
from headrace._framework.tensor import Tensor
from headrace._ops.array import constructors, shapes
from headrace._ops.math.reductions import reduce_prod
from headrace._ops.strings.splitting import as_rows, dense_or_ragged, strings_of


def _decode(op: str, input: Any, encoding: str, errors: str, replacement: int, replace_controls: bool) -> list[Any]:
    strings = dense_or_ragged(input)
    splits, *outputs = apply(
        op,
        strings_of(strings),
        input_encoding=encoding,
        errors=errors,
        replacement_char=replacement,
        replace_control_characters=replace_controls,
    )
    return [as_rows(strings, values, lambda: splits) for values in outputs]


def unicode_decode(
    input: Any,
    input_encoding: str,
    errors: str = "replace",
    replacement_char: int = 0xFFFD,
    replace_control_characters: bool = False,
    name: str | None = None,
) -> Any:
    """The code points of each string. `errors` is "strict", "replace" or "ignore"."""
    return _decode("UnicodeDecode", input, input_encoding, errors, replacement_char, replace_control_characters)[0]


def unicode_decode_with_offsets(
    input: Any,
    input_encoding: str,
    errors: str = "replace",
    replacement_char: int = 0xFFFD,
    replace_control_characters: bool = False,
    name: str | None = None,
) -> tuple[Any, Any]:
    """The code points of each string, and the byte at which each starts."""
    characters, offsets = _decode(
        "UnicodeDecodeWithOffsets", input, input_encoding, errors, replacement_char, replace_control_characters
    )
    return characters, offsets


def unicode_encode(
    input: Any, output_encoding: str, errors: str = "replace", replacement_char: int = 0xFFFD, name: str | None = None
) -> Any:
    """Makes a string of the code points along the last dimension."""
    characters = dense_or_ragged(input, dtypes.int32)
    options: dict[str, Any] = {
        "output_encoding": output_encoding,
        "errors": errors,
        "replacement_char": replacement_char,
    }
    if not characters.shape.rank:
        raise ValueError(f"The code points must have a known rank of at least 1, but have shape {characters.shape}")
    if isinstance(characters, Tensor):
        shape = shapes.shape(characters)
        splits = constructors.range(reduce_prod(shape[:-1]) + 1) * shape[-1]
        return shapes.reshape(apply("UnicodeEncode", shapes.reshape(characters, [-1]), splits, **options), shape[:-1])
    if characters.shape.rank == 2:
        return apply("UnicodeEncode", characters.values, characters.row_splits, **options)
    return characters.with_values(unicode_encode(characters.values, **options))


def _encode_each(characters: Any, encoding: str) -> Any:
    flat = strings_of(characters)
    encoded = apply("UnicodeEncode", flat, constructors.range(shapes.size(flat) + 1), output_encoding=encoding)
    return encoded if characters is flat else characters.with_flat_values(encoded)


def unicode_split(
    input: Any, input_encoding: str, errors: str = "replace", replacement_char: int = 0xFFFD, name: str | None = None
) -> Any:
    """Splits each string into a string for each character."""
    return _encode_each(unicode_decode(input, input_encoding, errors, replacement_char), input_encoding)


def unicode_split_with_offsets(
    input: Any, input_encoding: str, errors: str = "replace", replacement_char: int = 0xFFFD, name: str | None = None
) -> tuple[Any, Any]:
    """Splits each string into characters, and gives the byte at which each starts."""
    characters, offsets = unicode_decode_with_offsets(input, input_encoding, errors, replacement_char)
    return _encode_each(characters, input_encoding), offsets


def unicode_transcode(
    input: Any,
    input_encoding: str,
    output_encoding: str,
    errors: str = "replace",
    replacement_char: int = 0xFFFD,
    replace_control_characters: bool = False,
    name: str | None = None,
) -> Any:
    """Converts each string to "UTF-8", "UTF-16-BE" or "UTF-32-BE"."""
    return apply(
        "UnicodeTranscode",
        input,
        input_encoding=input_encoding,
        output_encoding=output_encoding,
        errors=errors,
        replacement_char=replacement_char,
        replace_control_characters=replace_control_characters,
    )
