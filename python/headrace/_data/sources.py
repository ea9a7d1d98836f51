"""Datasets that are made from values. `Dataset` has these functions as static methods."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from headrace._data.base import DatasetSpec, make
from headrace._framework import dtypes, errors, memory_maps, nest, random_seed, structure
from headrace._framework.convert import convert_to_tensor
from headrace._framework.ops import apply
from headrace._framework.specs import TensorSpec
from headrace._framework.tensor import get_static_value
from headrace._io import paths
from headrace._ops.control.values import placeholder

if TYPE_CHECKING:
    from headrace._data.dataset import Dataset

# The numbers of `random` are below this.
RANDOM_LIMIT = 2**32


def from_tensors(tensors: Any, name: str | None = None) -> Dataset:
    """A dataset of one element."""
    element = structure.normalize(tensors)
    spec = structure.spec_of(element)
    return make("TensorDataset", spec, structure.encode(spec, element), name=name)


def from_tensor_slices(tensors: Any, name: str | None = None) -> Dataset:
    """The rows of `tensors`, whose leaves must have equally many. Arrays are copied, but for read-only memory maps."""
    element = structure.normalize(nest.data.map_structure(memory_maps.borrowed, tensors))
    spec = structure.spec_of(element)
    row_spec = nest.general.map_structure(lambda leaf: leaf._unbatch(), spec)
    components = structure.encode(spec, element, rows=True)
    if not components:
        raise ValueError("There are no tensors to slice")
    if len(counts := {component.shape[0] for component in components} - {None}) > 1:
        raise ValueError(f"The tensors must have equally many rows, not {sorted(counts)}")
    return make("TensorSliceDataset", row_spec, components, name=name)


def from_list(elements: list[Any], name: str | None = None) -> Dataset:
    """A dataset of the items of a list. They have one structure, but may differ in shape."""
    if not isinstance(elements, list) or not elements:
        raise ValueError(f"elements must be a list that is not empty, not {type(elements).__name__} {elements!r:.80}")
    elements = [structure.normalize(element, where=f"elements[{i}]") for i, element in enumerate(elements)]
    spec = structure.spec_of(elements[0])
    for element in elements:
        spec = structure.relax(spec, structure.spec_of(element))
    tensors = [tensor for element in elements for tensor in structure.encode(spec, element)]
    types = [tensor.dtype for tensor in tensors[: len(tensors) // len(elements)]]
    return make("ListDataset", spec, tensors, output_types=types, name=name)


def range_(*args: Any, output_type: Any = dtypes.int64, name: str | None = None) -> Dataset:
    """Numbers, as from Python's range(stop) or range(start, stop[, step])."""
    if not 1 <= len(args) <= 3:
        raise ValueError(f"range takes 1 to 3 arguments, not {len(args)}")
    start, stop, step = (0, *args, 1) if len(args) == 1 else (*args, 1)[:3]
    return make("RangeDataset", TensorSpec([]), start, stop, step, output_types=[output_type], name=name)


def counter(start: Any = 0, step: Any = 1, dtype: Any = dtypes.int64, name: str | None = None) -> Dataset:
    """The endless sequence start, start + step, and so on."""
    start, step = (convert_to_tensor(value, dtype_hint=dtypes.int64) for value in (start, step))
    start, step = (apply("Cast", x, DstT=dtypes.int64) if x.dtype != dtypes.int64 else x for x in (start, step))
    lowest, highest = np.int64(-(2**63)), np.int64(2**63 - 1)
    if (known := get_static_value(step)) is None:
        stop = apply("SelectV2", step < 0, lowest, highest)
    else:
        stop = lowest if known < 0 else highest
    return range_(start, stop, step, output_type=dtype, name=name)


def random(seed: Any = None, rerandomize_each_iteration: bool | None = None, name: str | None = None) -> Dataset:
    """Endless random int64 numbers in [0, 2**32). By default they are the same in every iteration."""
    return draws(seed, bool(rerandomize_each_iteration), name=name)


def draws(seed: Any, rerandomize: bool, **attrs: Any) -> Dataset:
    """The same, with attributes for the op."""
    seeds, own = random_seed.order_seeds(seed, is_fixed=not rerandomize)
    arguments = *seeds, apply("DummySeedGenerator")
    return make("RandomDatasetV2", TensorSpec([]), *arguments, rerandomize_each_iteration=rerandomize, **own, **attrs)


def list_files(
    file_pattern: Any,
    shuffle: bool | None = None,
    seed: Any = None,
    name: str | None = None,
    *,
    expand_folders: bool = False,
) -> Dataset:
    """The paths that match one or more glob patterns: shuffled, unless `shuffle` is False.

    A folder that matches is listed itself. With `expand_folders`, its data files are, at any depth.
    """
    patterns = convert_to_tensor(file_pattern, dtypes.string)
    if not expand_folders:
        files = apply("MatchingFiles", patterns)
    elif (known := get_static_value(patterns)) is None:
        raise ValueError('expand_folders needs patterns that are known already. Within a function, append "/**"')
    else:
        files = convert_to_tensor(sorted(paths.data_files(np.array(known, object).flat)), dtypes.string)
    if files.shape[0] == 0:
        shown = apply("Reshape", patterns, [-1]).numpy()
        message = f"No files match {', '.join(pattern.decode(errors='backslashreplace') for pattern in shown)}"
        raise errors.InvalidArgumentError(None, None, message)
    count = apply("Size", files, out_type=dtypes.int64)
    if files.shape[0] is None:
        apply("Assert", count > 0, ["No files match", patterns])
    dataset = make("TensorSliceDataset", TensorSpec([]), [files], is_files=True, name=name)
    return dataset if shuffle is not None and not shuffle else dataset.shuffle(count, seed, name=name)


@placeholder.register(DatasetSpec)
def _placeholder(spec: DatasetSpec) -> Any:
    return from_tensors(nest.general.map_structure(placeholder, spec.element_spec))
