"""Reordering, repeating and padding."""

from __future__ import annotations

from typing import Any

from headrace._framework import dtypes
from headrace._framework.composite import dispatchable
from headrace._framework.convert import convert_to_tensor
from headrace._framework.ops import apply
from headrace._framework.tensor import Tensor
from headrace._ops.array.gathering import gather
from headrace._ops.array.shapes import rank, reshape, shape
from headrace._ops.math.casts import cast


def transpose(a: Any, perm: Any = None, conjugate: bool = False, name: str | None = "transpose") -> Tensor:
    """Dimension i of the result is dimension perm[i] of `a`. By default their order is reversed."""
    a = convert_to_tensor(a)
    if conjugate and a.dtype.is_complex:
        a = apply("Conj", a)
    if perm is None:
        perm = apply("Range", rank(a) - 1, -1, -1) if a.shape.rank is None else range(a.shape.rank)[::-1]
    return apply("Transpose", a, perm)


@dispatchable
def reverse(tensor: Any, axis: Any, name: str | None = None) -> Tensor:
    """Reverses the order along each dimension in the vector `axis`."""
    return apply("ReverseV2", tensor, axis)


def reverse_sequence(
    input: Any, seq_lengths: Any, seq_axis: int | None = None, batch_axis: int | None = None, name: str | None = None
) -> Tensor:
    """In slice i of `batch_axis`, reverses the first seq_lengths[i] entries along `seq_axis`."""
    return apply("ReverseSequence", input, seq_lengths, seq_dim=seq_axis, batch_dim=batch_axis)


def roll(input: Any, shift: Any, axis: Any, name: str | None = None) -> Tensor:
    """Moves the elements forward by `shift` along `axis`, wrapping around. Both may be vectors."""
    return apply("Roll", input, shift, axis)


@dispatchable
def tile(input: Any, multiples: Any, name: str | None = None) -> Tensor:
    """Repeats the whole of dimension i multiples[i] times."""
    return apply("Tile", input, multiples)


def broadcast_to(input: Any, shape: Any, name: str | None = None) -> Tensor:
    """Repeats `input` to fill `shape`, by NumPy's rules."""
    return apply("BroadcastTo", input, shape)


def repeat(input: Any, repeats: Any, axis: int | None = None, name: str | None = None) -> Tensor:
    """Repeats each slice along `axis`, or each element of the flattened input, `repeats` times."""
    input, repeats = convert_to_tensor(input), convert_to_tensor(repeats, dtype_hint=dtypes.int32)
    if axis is None or input.shape.rank == 0:
        input, axis = reshape(input, [-1]), axis or 0
    if not isinstance(axis, int):
        raise TypeError(f"axis must be an int, not {axis!r}")
    if not repeats.dtype.is_integer:
        raise TypeError(f"repeats must be integers, not {repeats.dtype.name}")
    repeats.shape.with_rank_at_most(1)
    if input.shape.rank is not None and not -input.shape.rank <= axis < input.shape.rank:
        raise ValueError(f"axis={axis} is out of range for shape {input.shape}")
    counts = broadcast_to(cast(repeats, dtypes.int64), [shape(input)[axis]])
    sources = apply("_RaggedSplitsToRowIds", apply("_RaggedLengthsToSplits", counts))
    return gather(input, sources, axis=axis)


def pad(
    tensor: Any, paddings: Any, mode: str = "CONSTANT", constant_values: Any = 0, name: str | None = None
) -> Tensor:
    """Adds paddings[i] = [before, after] entries to dimension i.

    The mode "CONSTANT" adds `constant_values`. "REFLECT" and "SYMMETRIC" mirror the tensor; only the
    second repeats the edge.
    """
    mode = mode.upper()
    if mode in ("REFLECT", "SYMMETRIC"):
        return apply("MirrorPad", tensor, paddings, mode=mode)
    if mode != "CONSTANT":
        raise ValueError(f"mode must be 'CONSTANT', 'REFLECT' or 'SYMMETRIC', not {mode!r}")
    if constant_values is None or (isinstance(constant_values, (int, float)) and constant_values == 0):
        return apply("Pad", tensor, paddings)
    return apply("PadV2", tensor, paddings, constant_values)
