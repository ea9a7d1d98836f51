"""Decoding CSV text, raw bytes, base64, compressed strings and serialized tensors."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from headrace._framework.convert import convert_to_tensor
from headrace._framework.dtypes import DType
from headrace._framework.ops import apply
from headrace._framework.tensor import Tensor


def csv_defaults(record_defaults: Iterable[Any]) -> list[Tensor]:
    """A tensor for each column. A dtype stands for an empty one, which makes the column required."""
    return [
        convert_to_tensor([], default) if isinstance(default, (DType, type)) else convert_to_tensor(default)
        for default in record_defaults
    ]


def decode_csv(
    records: Any,
    record_defaults: Iterable[Any],
    field_delim: str = ",",
    use_quote_delim: bool = True,
    na_value: str = "",
    select_cols: Sequence[int] | None = None,
    name: str | None = None,
) -> list[Tensor]:
    """Splits lines of CSV into a tensor for each column.

    `record_defaults` gives each column's dtype and the value for an empty field. A column whose
    default is an empty tensor is required.
    """
    defaults = csv_defaults(record_defaults)
    if select_cols is not None:
        select_cols = [int(column) for column in select_cols]
        if len(select_cols) != len(defaults):
            raise ValueError(f"There are {len(defaults)} record_defaults, but {len(select_cols)} select_cols")
        if select_cols != sorted(set(select_cols)) or min(select_cols, default=0) < 0:
            raise ValueError(f"select_cols must rise and not be negative, but is {select_cols}")
    return apply(
        "DecodeCSV",
        records,
        defaults,
        field_delim=field_delim,
        use_quote_delim=use_quote_delim,
        na_value=na_value,
        select_cols=select_cols,
    )


def decode_raw(
    input_bytes: Any, out_type: Any, little_endian: bool = True, fixed_length: Any = None, name: str | None = None
) -> Tensor:
    """Reads each string as a vector of numbers. With `fixed_length`, it is cut or padded to so many bytes."""
    if fixed_length is None:
        return apply("DecodeRaw", input_bytes, out_type=out_type, little_endian=little_endian)
    return apply("DecodePaddedRaw", input_bytes, fixed_length, out_type=out_type, little_endian=little_endian)


def encode_base64(input: Any, pad: bool = False, name: str | None = None) -> Any:
    """Writes each string in web-safe base64."""
    return apply("EncodeBase64", input, pad=pad)


def decode_base64(input: Any, name: str | None = None) -> Any:
    """Reads web-safe base64, with or without padding."""
    return apply("DecodeBase64", input)


def decode_compressed(bytes: Any, compression_type: str = "", name: str | None = None) -> Any:
    """Decompresses each string. `compression_type` is "", "ZLIB", "GZIP", "XZ", "BZIP2" or "ZSTD"."""
    return apply("DecodeCompressed", bytes, compression_type=compression_type)


def serialize_tensor(tensor: Any, name: str | None = None) -> Tensor:
    """The tensor as a serialized TensorProto."""
    return apply("SerializeTensor", tensor)


def parse_tensor(serialized: Any, out_type: Any, name: str | None = None) -> Tensor:
    """The tensor in a serialized TensorProto, whose dtype must be `out_type`."""
    return apply("ParseTensor", serialized, out_type=out_type)
