"""Ops that treat each string alone."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from headrace._framework import composite, dtypes
from headrace._framework.ops import apply
from headrace._framework.tensor import Tensor, get_static_value


def length(input: Any, unit: str = "BYTE", name: str | None = None) -> Any:
    """The length of each string, in units of "BYTE" or "UTF8_CHAR"."""
    return apply("StringLength", input, unit=unit)


def lower(input: Any, encoding: str = "", name: str | None = None) -> Any:
    """Lowers the case of ASCII letters, or with `encoding="utf-8"` of all."""
    return apply("StringLower", input, encoding=encoding)


def upper(input: Any, encoding: str = "", name: str | None = None) -> Any:
    """Raises the case of ASCII letters, or with `encoding="utf-8"` of all."""
    return apply("StringUpper", input, encoding=encoding)


def strip(input: Any, name: str | None = None) -> Any:
    """Removes ASCII white space from both ends of each string."""
    return apply("StringStrip", input)


def substr(input: Any, pos: Any, len: Any, unit: str = "BYTE", name: str | None = None) -> Any:
    """Up to `len` units from `pos`. A negative `pos` counts from the end, and a negative `len` takes all bytes."""
    return apply("Substr", input, pos, len, unit=unit)


def _known_text(value: Any) -> str | bytes | None:
    known = get_static_value(value)
    return known if isinstance(known, (str, bytes)) else None


@composite.elementwise(1)
def regex_replace(input: Any, pattern: Any, rewrite: Any, replace_global: bool = True, name: str | None = None) -> Any:
    r"""Replaces the matches of an RE2 pattern, or only the first. `\1` in `rewrite` stands for a group."""
    known = {"pattern": _known_text(pattern), "rewrite": _known_text(rewrite)}
    if None in known.values():
        return apply("RegexReplace", input, pattern, rewrite, replace_global=replace_global)
    return apply("StaticRegexReplace", input, replace_global=replace_global, **known)


@composite.elementwise(1)
def regex_full_match(input: Any, pattern: Any, name: str | None = None) -> Any:
    """Whether each string as a whole matches an RE2 pattern."""
    if (known := _known_text(pattern)) is None:
        return apply("RegexFullMatch", input, pattern)
    return apply("StaticRegexFullMatch", input, pattern=known)


def to_number(input: Any, out_type: Any = dtypes.float32, name: str | None = None) -> Any:
    """Reads each string as a number."""
    return apply("StringToNumber", input, out_type=out_type)


def as_string(
    input: Any,
    precision: int = -1,
    scientific: bool = False,
    shortest: bool = False,
    width: int = -1,
    fill: str = "",
    name: str | None = None,
) -> Any:
    """Writes each element as printf would, with `fill` as the flag."""
    return apply(
        "AsString", input, precision=precision, scientific=scientific, shortest=shortest, width=width, fill=fill
    )


def to_hash_bucket(input: Any, num_buckets: int, name: str | None = None) -> Any:
    """The MurmurHash of each string, modulo `num_buckets`."""
    return apply("StringToHashBucket", input, num_buckets=num_buckets)


def to_hash_bucket_fast(input: Any, num_buckets: int, name: str | None = None) -> Any:
    """The FarmHash fingerprint of each string, modulo `num_buckets`."""
    return apply("StringToHashBucketFast", input, num_buckets=num_buckets)


def to_hash_bucket_strong(input: Any, num_buckets: int, key: Sequence[int], name: str | None = None) -> Any:
    """The SipHash of each string under a key of two integers, modulo `num_buckets`."""
    return apply("StringToHashBucketStrong", input, num_buckets=num_buckets, key=key)


def fingerprint(data: Any, method: Any = "farmhash64", name: str | None = None) -> Tensor:
    """Eight bytes of FarmHash fingerprint for each row of `data`."""
    return apply("Fingerprint", data, method)
