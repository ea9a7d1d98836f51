"""Products of matrices and of tensors."""

from __future__ import annotations

import collections
import math
import re
from typing import Any

from headrace._framework import dtypes
from headrace._framework.composite import dispatchable
from headrace._framework.convert import convert_to_tensor, convert_together
from headrace._framework.ops import apply
from headrace._framework.tensor import Tensor, get_static_value
from headrace._ops.array.shapes import ensure_shape, expand_dims, reshape, squeeze
from headrace._ops.math.axes import canonical_axis, known_rank, permuted, size_of, sizes_of
from headrace._ops.math.casts import cast
from headrace._ops.math.matrices import diag_part
from headrace._ops.math.pointwise import conj
from headrace._ops.math.reductions import reduce_sum

# Labels for the axes that "..." stands for, which no equation can contain.
_BROADCAST_LABELS = "".join(map(chr, range(0x100, 0x120)))


@dispatchable
def matmul(
    a: Any,
    b: Any,
    transpose_a: bool = False,
    transpose_b: bool = False,
    adjoint_a: bool = False,
    adjoint_b: bool = False,
    a_is_sparse: bool = False,
    b_is_sparse: bool = False,
    output_type: Any = None,
    grad_a: bool = False,
    grad_b: bool = False,
    name: str | None = None,
) -> Any:
    """Multiplies the matrices in the last two axes, and broadcasts the others.

    The `_is_sparse` and `grad_` arguments are hints that have no meaning here.
    """
    if (transpose_a and adjoint_a) or (transpose_b and adjoint_b):
        raise ValueError("An operand can be transposed or adjoint, but not both")
    a, b = convert_together([a, b])
    if output_type is not None:
        a, b = cast(a, output_type), cast(b, output_type)
    a, b = conj(a) if transpose_a else a, conj(b) if transpose_b else b
    return apply("BatchMatMulV2", a, b, adj_x=transpose_a or adjoint_a, adj_y=transpose_b or adjoint_b)


def matvec(
    a: Any,
    b: Any,
    transpose_a: bool = False,
    adjoint_a: bool = False,
    a_is_sparse: bool = False,
    b_is_sparse: bool = False,
    name: str | None = None,
) -> Any:
    """Multiplies matrices by vectors. The `_is_sparse` hints have no meaning here."""
    a, b = convert_together([a, b])
    return squeeze(matmul(a, expand_dims(b, -1), transpose_a=transpose_a, adjoint_a=adjoint_a), -1)


def _as_matrices(x: Tensor, batch: list[int], rows: list[int], columns: list[int]) -> Any:
    """Joins the axes of `rows` into one, and those of `columns`."""
    sizes = sizes_of(x)
    shape = [sizes[axis] for axis in batch] + [math.prod(sizes[axis] for axis in axes) for axes in (rows, columns)]
    return reshape(permuted(x, batch + rows + columns), shape)


def _contract(a: Tensor, b: Tensor, batch: tuple[list[int], list[int]], summed: tuple[list[int], list[int]]) -> Any:
    """The result has the batch axes, then the free ones of `a`, then those of `b`."""
    for i, j in zip(*summed):
        if None not in (a.shape[i], b.shape[j]) and a.shape[i] != b.shape[j]:
            raise ValueError(f"Cannot sum over axis {i} of shape {a.shape} and axis {j} of shape {b.shape}")
    free_a = [axis for axis in range(known_rank(a)) if axis not in batch[0] + summed[0]]
    free_b = [axis for axis in range(known_rank(b)) if axis not in batch[1] + summed[1]]
    product = matmul(_as_matrices(a, batch[0], free_a, summed[0]), _as_matrices(b, batch[1], summed[1], free_b))
    sizes = sizes_of(product)[:-2] + [size_of(a, axis) for axis in free_a] + [size_of(b, axis) for axis in free_b]
    return reshape(product, convert_to_tensor(sizes, dtypes.int32))


def tensordot(a: Any, b: Any, axes: Any, name: str | None = None) -> Any:
    """Sums products over pairs of axes: a's last `axes` and b's first, or those in the two lists given."""
    a, b = convert_together([a, b])
    ranks = known_rank(a), known_rank(b)
    if (axes := get_static_value(convert_to_tensor(axes, dtype_hint=dtypes.int32))) is None:
        raise ValueError("The axes of tensordot must be constants")
    if axes.ndim == 0:
        if not 0 <= axes <= min(ranks):
            raise ValueError(f"Cannot sum over {axes} axes of shapes {a.shape} and {b.shape}")
        axes = [range(-axes, 0), range(axes)]
    elif len(axes) == 2:
        axes = axes.reshape(2, -1).tolist()
    else:
        raise ValueError(f"axes must be a count or a pair, not {axes}")
    left, right = ([canonical_axis(axis, rank) for axis in own] for own, rank in zip(axes, ranks))
    return _contract(a, b, ([], []), (left, right))


def _parse_equation(equation: str, operands: list[Tensor]) -> tuple[list[str], str]:
    """A label for each axis of each operand and of the result."""
    import string

    term = r"[a-zA-Z]*(?:\.\.\.)?[a-zA-Z]*"
    match = re.fullmatch(rf"({term}(?:,{term})*)(?:->({term}))?", equation.replace(" ", ""))
    if match is None or match[1].count(",") + 1 != len(operands):
        raise ValueError(f"{equation!r} is not an equation for {len(operands)} operands")
    inputs, broadcast = [], ""
    for labels, x in zip(match[1].split(","), operands):
        extra = known_rank(x) - len(labels.replace("...", ""))
        if extra < 0 or (extra > 0 and "..." not in labels):
            raise ValueError(f"{labels!r} does not label the axes of shape {x.shape}")
        own = _BROADCAST_LABELS[len(_BROADCAST_LABELS) - extra :]
        inputs.append(labels.replace("...", own))
        broadcast = max(broadcast, own, key=len)
    counts = collections.Counter("".join(inputs))
    if match[2] is None:
        return inputs, broadcast + "".join(label for label in sorted(string.ascii_letters) if counts[label] == 1)
    output = match[2].replace("...", broadcast)
    if len(set(output)) != len(output) or not set(broadcast) <= set(output) <= set(counts):
        raise ValueError(f"The result of {equation!r} must keep any '...', and name only its operands' axes, once each")
    return inputs, output


def _simplify(x: Any, labels: str, needed: str) -> tuple[Any, str]:
    """Takes the diagonal where a label repeats, and sums over the labels that are not needed."""
    for label in sorted(set(labels)):
        while (first := labels.index(label)) != (last := labels.rindex(label)):
            others = [axis for axis in range(len(labels)) if axis not in (first, last)]
            square = x.shape[first : first + 1].merge_with(x.shape[last : last + 1]).as_list() * 2
            x = ensure_shape(permuted(x, [*others, first, last]), [None] * len(others) + square)
            x = diag_part(x)
            labels = "".join(labels[axis] for axis in others) + label
    unneeded = [axis for axis, label in enumerate(labels) if label not in needed]
    return reduce_sum(x, unneeded) if unneeded else x, "".join(label for label in labels if label in needed)


def einsum(equation: str, *inputs: Any, optimize: Any = "greedy", name: str | None = None) -> Any:
    """Sums products in Einstein's notation. It goes from left to right, so `optimize` has no meaning."""
    operands = convert_together(inputs)
    terms, output = _parse_equation(equation, operands)
    result, labels = _simplify(operands[0], terms[0], "".join(terms[1:]) + output)
    for index in range(1, len(operands)):
        needed = "".join(terms[index + 1 :]) + output
        operand, own = _simplify(operands[index], terms[index], labels + needed)
        batch = [label for label in labels if label in own and label in needed]
        summed = [label for label in labels if label in own and label not in needed]
        places = [([*map(labels.index, group)], [*map(own.index, group)]) for group in (batch, summed)]
        result = _contract(result, operand, *places)
        labels = "".join(batch + [label for label in labels + own if label not in batch + summed])
    return permuted(result, [labels.index(label) for label in output])
