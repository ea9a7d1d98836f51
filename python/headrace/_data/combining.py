"""Datasets that are made from several others. `Dataset` has these functions as methods."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from headrace._data import batching, functions, sources
from headrace._data.base import DatasetBase, make, require_dataset, zero_of
from headrace._framework import dtypes, nest, random_seed, structure
from headrace._framework.convert import convert_to_tensor
from headrace._framework.ops import apply
from headrace._framework.specs import TensorSpec
from headrace._framework.tensor import Tensor, get_static_value

if TYPE_CHECKING:
    from headrace._data.dataset import Dataset

# How many elements of each class rejection_resample assumes to have seen before the first.
_PRIOR_COUNT = 10.0
# Keeps its draws independent of those of a shuffle or a mixture with the same seed.
_RESAMPLING = int.from_bytes(b"resample")


def zip_(*args: Any, datasets: Any = None, name: str | None = None) -> Dataset:
    """Joins a nest of datasets, or several arguments, into one dataset of such nests."""
    if bool(args) == (datasets is not None):
        raise TypeError("Pass the datasets to zip either by position or as `datasets`")
    if args:
        datasets = args[0] if len(args) == 1 else args
    if isinstance(datasets, list):
        raise TypeError("Pass the datasets to zip in a tuple, not a list")
    inputs = [require_dataset(each, "Each thing to zip") for each in nest.data.flatten(datasets)]
    spec = nest.data.pack_sequence_as(datasets, [each.element_spec for each in inputs])
    return make("ZipDataset", spec, inputs, name=name)


def enumerate_(self: Dataset, start: Any = 0, name: str | None = None) -> Dataset:
    """Pairs each element with its int64 index, counted from `start`."""
    return zip_(sources.counter(start), self, name=name)


def _common_spec(datasets: Sequence[Any]) -> Any:
    specs = [require_dataset(each, "Each thing to combine").element_spec for each in datasets]
    if not specs:
        raise ValueError("There are no datasets to combine")
    try:
        return functools.reduce(structure.relax, specs)
    except TypeError as error:
        raise TypeError(f"The elements of these datasets differ in more than shapes: {error}") from None


def concatenate(self: Dataset, dataset: Dataset, name: str | None = None) -> Dataset:
    """These elements, and then those of `dataset`, which may differ in nothing but shapes."""
    return make("ConcatenateDataset", _common_spec([self, dataset]), self, dataset, name=name)


def choose_from_datasets(
    datasets: Sequence[Dataset], choice_dataset: Dataset, stop_on_empty_dataset: bool = True
) -> Dataset:
    """Takes each element from the dataset whose index comes next in `choice_dataset`.

    Choosing one that has ended ends the result, or with `stop_on_empty_dataset=False` yields nothing.
    """
    spec = _common_spec(datasets)
    choice_spec = require_dataset(choice_dataset, "choice_dataset").element_spec
    if not functions.is_scalar(choice_spec, dtypes.int64):
        raise TypeError(f"The elements of choice_dataset must be int64 scalars, not {choice_spec}")
    stop = bool(stop_on_empty_dataset)
    return make("DirectedInterleaveDataset", spec, choice_dataset, list(datasets), stop_on_empty_dataset=stop)


def _to_float64(values: Any) -> Tensor:
    return apply("Cast", convert_to_tensor(values, dtype_hint=dtypes.float64), DstT=dtypes.float64)


def _precision(weights: Any) -> dtypes.DType:
    """The dtype in which TensorFlow takes the weights' logarithms. Its rounding decides a rare choice."""
    if isinstance(weights, DatasetBase):
        weights = weights.element_spec
    elif isinstance(weights, (list, tuple)) and weights:
        weights = weights[0]
    is_double = getattr(weights, "dtype", None) in (dtypes.float64, np.float64)
    return dtypes.float64 if is_double else dtypes.float32


def sample_from_datasets(
    datasets: Sequence[Dataset],
    weights: Any = None,
    seed: Any = None,
    stop_on_empty_dataset: bool = False,
    rerandomize_each_iteration: bool | None = None,
) -> Dataset:
    """Takes each element from one of `datasets`, chosen at random in proportion to `weights`.

    `weights` may be a dataset with a vector for each choice. Datasets that have ended are passed
    over, unless `stop_on_empty_dataset` is set.
    """
    datasets = list(datasets)
    _common_spec(datasets)
    precision = _precision(weights)

    def mixed(parts: list[Dataset], inputs: list[Any], fixed_weights: Any) -> Dataset:
        inputs = [sources.random(seed, rerandomize_each_iteration), *inputs]
        choices = make("_CategoricalDataset", TensorSpec([]), inputs, fixed_weights, precision=precision)
        return choose_from_datasets(parts, choices, stop_on_empty_dataset)

    if isinstance(weights, DatasetBase):
        if not isinstance(spec := weights.element_spec, TensorSpec):
            raise TypeError(f"The elements of a dataset of weights must be vectors, not {spec}")
        if spec.dtype not in (dtypes.float32, dtypes.float64):
            weights = require_dataset(weights, "weights").map(_to_float64)
        return mixed(datasets, [weights], np.zeros(0))

    weights = _to_float64([1.0] * len(datasets) if weights is None else weights)
    if not weights.shape.is_compatible_with([len(datasets)]):
        raise ValueError(f"There are {len(datasets)} datasets, but the weights have shape {weights.shape}")
    if (known := get_static_value(weights)) is not None:
        if not (np.isfinite(known).all() and known.min() >= 0 and known.max() > 0):
            raise ValueError(f"The weights must be finite, not negative and not all zero: {known}")
        # The result would wait for ever for the end of a dataset that is never chosen.
        datasets, weights = [each for each, weight in zip(datasets, known) if weight > 0], known[known > 0]
    if len(datasets) == 1:
        random_seed.skip_key(seed)
        return datasets[0]
    return mixed(datasets, [], weights)


def mix(
    datasets: Mapping[str, Dataset],
    weights: Mapping[str, float],
    size: Callable[..., Any] | None = None,
    *,
    when_ended: str = "continue",
    name: str | None = None,
) -> Dataset:
    """Takes each element from the source that is furthest behind its share. Nothing in that is random.

    Args:
        datasets: The sources, by name. A checkpoint knows them by these.
        weights: The shares, in any unit. A source that is left out is not read, and keeps its place.
        size: Gives an element's size, such as its number of tokens. By default the shares are of elements.
        when_ended: What happens when a source ends. With "continue" the others go on, with "stop" the mixture
            ends, and with "repeat" the source begins again.

    Example:
        sources = {"zeros": tf.data.Dataset.range(1), "ones": tf.data.Dataset.range(1, 2)}
        mixture = tf.data.Dataset.mix(sources, {"zeros": 3, "ones": 1}, when_ended="repeat")
        assert sum(mixture.take(8).as_numpy_iterator()) == 2
    """
    for each in datasets, weights:
        if not (isinstance(each, Mapping) and all(isinstance(key, str) for key in each)):
            raise TypeError(f"The datasets and the weights must be dicts by name, not {each!r}")
    if unknown := set(weights) - set(datasets):
        raise ValueError(f"There are weights for {sorted(unknown)}, but the datasets are {sorted(datasets)}")
    if when_ended not in ("continue", "stop", "repeat"):
        raise ValueError(f'when_ended must be "continue", "stop" or "repeat", not {when_ended!r}')
    names = sorted(datasets)
    parts = [datasets[key] for key in names]
    spec = _common_spec(parts)
    if when_ended == "repeat":
        parts = [part.repeat() for part in parts]
    if size is not None:
        parts = [batching.with_sizes(part, size) for part in parts]
    shares = apply("Pack", [_to_float64(weights.get(key, 0.0)) for key in names])
    attrs = {"names": names, "sized": size is not None, "stop_on_empty_dataset": when_ended == "stop"}
    return make("_MixDataset", spec, parts, shares, name=name, **attrs)


def rejection_resample(
    self: Dataset,
    class_func: Callable[..., Any],
    target_dist: Any,
    initial_dist: Any = None,
    seed: Any = None,
    name: str | None = None,
) -> Dataset:
    """Drops elements at random so that their classes follow `target_dist`. Yields (class, element).

    `class_func` gives an element's class, counted from 0. Without `initial_dist`, the input's
    distribution is estimated from the elements so far.
    """
    target = _to_float64(target_dist)
    if target.shape.rank != 1:
        raise ValueError(f"target_dist must be a vector, not of shape {target.shape}")

    def chance(frequencies: Tensor, label: Tensor) -> Tensor:
        ratios = apply("DivNoNan", target, frequencies)
        return apply("GatherV2", ratios, label, 0) / apply("Max", ratios, 0)

    def estimate(counts: Tensor, pair: tuple[Tensor, Any]) -> tuple[Tensor, Any]:
        counts += apply("OneHot", pair[0], apply("Size", counts), np.float64(1), np.float64(0))
        return counts, (chance(counts, pair[0]), pair)

    def classify(*arguments: Any) -> tuple[Any, Any]:
        element = functions.element_of(arguments, self.element_spec)
        # The function may change a dict that it is given.
        return functions.call(class_func, nest.general.map_structure(lambda leaf: leaf, element)), element

    pairs = self.map(classify)
    if initial_dist is None:
        rated = pairs.scan(target * 0 + _PRIOR_COUNT, estimate)
    else:
        initial = _to_float64(initial_dist)
        initial.shape.assert_is_compatible_with(target.shape)
        rated = pairs.map(lambda label, element: (chance(initial, label), (label, element)))
    drawn = zip_(sources.draws(seed, rerandomize=True, _kind=_RESAMPLING), rated)
    kept = drawn.filter(lambda draw, each: _to_float64(draw) < each[0] * sources.RANDOM_LIMIT, name=name)
    return kept.map(lambda draw, each: each[1])


def pad_to_cardinality(self: Dataset, cardinality: Any, mask_key: str = "valid") -> Dataset:
    """Appends dicts of zeros up to `cardinality` elements. Entry `mask_key` is False in those alone."""
    if not isinstance(self.element_spec, dict):
        raise ValueError(f"Only a dataset of dicts can be padded, not one of {self.element_spec}")

    def zeros(spec: Any) -> Tensor:
        if not (isinstance(spec, TensorSpec) and spec.shape.is_fully_defined()):
            raise ValueError(f"Only dense tensors of known shapes can be padded, not {spec}")
        return apply("Fill", spec.shape, zero_of(spec.dtype))

    size = self.cardinality()
    missing = convert_to_tensor(cardinality, dtypes.int64) - size
    if (known := get_static_value(size)) is None:
        apply("Assert", (size >= 0) & (missing >= 0), ["The cardinality must be known and at most", cardinality])
    elif known < 0:
        raise ValueError("Only a dataset of known and finite cardinality can be padded")
    elif (count := get_static_value(missing)) is not None and count < 0:
        raise ValueError(f"Cannot pad a dataset of {known} elements to {cardinality}")
    filler = sources.from_tensors({**nest.general.map_structure(zeros, self.element_spec), mask_key: False})
    return self.map(lambda element: {**element, mask_key: True}).concatenate(filler.repeat(missing))
