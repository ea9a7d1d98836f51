"""Dataset methods. A case compares specs, cardinality, elements and errors, as text."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from draw import Draw, Trial

_DTYPES = ("int32", "int64", "float32", "uint8", "bool", "string")


def _shown(tf: Any, value: Any) -> Any:
    if isinstance(value, tf.data.Dataset):
        return _results(tf, value)
    if isinstance(value, tf.RaggedTensor):
        return value.to_list(), value.row_splits.dtype.name
    if isinstance(value, tf.SparseTensor):
        return [_shown(tf, part) for part in (value.indices, value.values, value.dense_shape)]
    return value.shape.as_list(), np.asarray(value.numpy()).tolist()


def _results(tf: Any, dataset: Any) -> list[Any]:
    results: list[Any] = []
    iterator = iter(dataset)
    while len(results) < 60:
        try:
            results.append([_shown(tf, leaf) for leaf in tf.nest.flatten(next(iterator))])
        except StopIteration:
            break
        except tf.errors.OpError as error:
            results.append(type(error).__name__)
    return results


def _spec(tf: Any, spec: Any) -> Any:
    if isinstance(spec, tf.data.DatasetSpec):
        return ["dataset", _spec(tf, spec.element_spec)]
    return type(spec).__name__, str(spec.shape), spec.dtype.name, getattr(spec, "ragged_rank", None)


def _trial(tf: Any, make: Callable[[], Any], *arguments: Any) -> Trial:
    """Runs the dataset at once: there is nothing more to learn from doing that in a trace."""
    note = " ".join(repr(arguments).split())[-300:]
    try:
        dataset = make()
        specs = [_spec(tf, spec) for spec in tf.nest.flatten(dataset.element_spec)]
        text = repr([specs, int(dataset.cardinality()), _results(tf, dataset)])
    except (TypeError, ValueError, tf.errors.OpError) as error:
        refusal = type(error).__name__
        return Trial(lambda: refusal, note=note)  # Not a tensor, so that it does not count as values.
    return Trial(lambda: tf.constant(text), note=note)


def _arrays(draw: Draw, min_rank: int = 0) -> list[Any]:
    """Arrays of one rank and dtype, which differ in some of their sizes."""
    shape, dtype = draw.shape(min_rank, 3, 3), draw.choice(_DTYPES)
    varying = [draw.flag() for _ in shape]
    shapes = [[draw.randint(0, 3) if vary else size for size, vary in zip(shape, varying)] for _ in range(7)]
    return [draw.array(each, dtype) for each in shapes[: draw.randint(1, 7)]]


def _listed(tf: Any, arrays: list[Any]) -> Any:
    dataset = tf.data.Dataset.from_tensors(arrays[0])
    for array in arrays[1:]:
        dataset = dataset.concatenate(tf.data.Dataset.from_tensors(array))
    return dataset


def _numbers(tf: Any, count: int, failing: int) -> Any:
    """0 to count - 1, with an error in place of `failing`."""
    # The prefetch keeps TensorFlow from fusing the map with a batch, which moves boundaries after an error.
    return tf.data.Dataset.range(count).map(lambda x: x + 0 // (x - failing)).prefetch(1)


def padded_batch(tf: Any, draw: Draw) -> Trial:
    arrays, size, drop = _arrays(draw), draw.randint(1, 4), draw.flag()
    shape = draw.choice([None, [draw.choice([None, None, 3, 4]) for _ in arrays[0].shape]])
    value = draw.choice([None, draw.array([], "string" if arrays[0].dtype == object else arrays[0].dtype.name)])
    return _trial(tf, lambda: _listed(tf, arrays).padded_batch(size, shape, value, drop), arrays, size, shape, drop)


def ragged_batch(tf: Any, draw: Draw) -> Trial:
    arrays, size, drop = _arrays(draw), draw.randint(1, 4), draw.flag()
    # TensorFlow fails with int32 splits if any dimension but the first is ragged.
    splits = draw.choice(["int32", "int64"]) if arrays[0].ndim <= 1 else "int64"
    again = draw.choice([lambda ds: ds, lambda ds: ds.unbatch(), lambda ds: ds.batch(2)])
    return _trial(tf, lambda: again(_listed(tf, arrays).ragged_batch(size, drop, splits)), arrays, size, drop)


def sparse_batch(tf: Any, draw: Draw) -> Trial:
    arrays, size = _arrays(draw, 1), draw.randint(1, 4)
    shape = [draw.choice([3, 5]) for _ in arrays[0].shape]
    return _trial(tf, lambda: _listed(tf, arrays).sparse_batch(size, shape), arrays, size, shape)


def unbatch(tf: Any, draw: Draw) -> Trial:
    arrays = _arrays(draw)
    return _trial(tf, lambda: _listed(tf, arrays).unbatch(), arrays)


def rebatch(tf: Any, draw: Draw) -> Trial:
    count, first, drops = draw.randint(0, 20), draw.randint(1, 6), (draw.flag(), draw.flag())
    sizes = draw.choice([draw.randint(1, 7), [draw.randint(1, 3) for _ in range(draw.randint(1, 3))]])
    numbers = tf.data.Dataset.range(count)
    return _trial(tf, lambda: numbers.batch(first, drops[0]).rebatch(sizes, drops[1]), count, first, sizes, drops)


def window(tf: Any, draw: Draw) -> Trial:
    source = draw.randint(0, 12), draw.randint(0, 20)
    form = draw.randint(1, 4), draw.choice([None, 1, 2, 5]), draw.randint(1, 3), draw.flag()
    return _trial(tf, lambda: _numbers(tf, *source).enumerate().window(*form), source, form)


def group_by_window(tf: Any, draw: Draw) -> Trial:
    source, keys, size = (draw.randint(0, 15), draw.randint(0, 30)), draw.randint(1, 4), draw.randint(1, 4)

    def make() -> Any:
        return _numbers(tf, *source).group_by_window(lambda x: -x % keys - 1, lambda k, w: w.batch(3), size)

    return _trial(tf, make, source, keys, size)


def bucket_by_sequence_length(tf: Any, draw: Draw) -> Trial:
    arrays = [draw.array([draw.randint(0, 6)], "int32") for _ in range(draw.randint(2, 9))]
    boundaries = sorted(draw.sample(range(1, 7), draw.randint(0, 2))) + [7]
    sizes = [draw.randint(1, 3) for _ in range(len(boundaries) + 1)]
    options = {"pad_to_bucket_boundary": draw.flag(), "drop_remainder": draw.flag()}

    def make() -> Any:
        return _listed(tf, arrays).bucket_by_sequence_length(lambda v: tf.size(v), boundaries, sizes, **options)

    return _trial(tf, make, arrays, boundaries, sizes, options)


def choose_from_datasets(tf: Any, draw: Draw) -> Trial:
    sizes, stop = [draw.randint(0, 4) for _ in range(draw.randint(2, 3))], draw.flag()
    choices = np.array([draw.randint(0, len(sizes)) for _ in range(draw.randint(0, 12))], np.int64)

    def make() -> Any:
        parts = [tf.data.Dataset.range(10 * i, 10 * i + size) for i, size in enumerate(sizes)]
        return tf.data.Dataset.choose_from_datasets(parts, tf.data.Dataset.from_tensor_slices(choices), stop)

    return _trial(tf, make, sizes, choices, stop)


def chain(tf: Any, draw: Draw) -> Trial:
    """Several methods in a row, over an input that may fail."""
    steps = {
        "take": lambda ds, n: ds.take(n + 3),
        "skip": lambda ds, n: ds.skip(n),
        "repeat": lambda ds, n: ds.repeat(n),
        "filter": lambda ds, n: ds.filter(lambda x: x % (n + 1) != 0),
        "unique": lambda ds, n: ds.unique(),
        "ignore_errors": lambda ds, n: ds.ignore_errors(),
        "take_while": lambda ds, n: ds.take_while(lambda x: x < 4 * n),
        "scan": lambda ds, n: ds.scan(np.int64(n), lambda s, x: (s + x, s)),
        "concatenate": lambda ds, n: ds.concatenate(tf.data.Dataset.range(n)),
        "enumerate": lambda ds, n: ds.enumerate(-n).map(lambda i, x: i * x),
        "unbatch": lambda ds, n: ds.batch(n, n % 2 == 0).unbatch(),
        "padded_batch": lambda ds, n: ds.padded_batch(n).map(lambda x: tf.reduce_sum(x)),
        "window": lambda ds, n: ds.window(n, 2).flat_map(lambda w: w),
        "prefetch": lambda ds, n: ds.prefetch(n),
    }
    source = draw.randint(0, 12), draw.randint(0, 20)
    chosen = [(draw.choice(sorted(steps)), draw.randint(1, 3)) for _ in range(draw.randint(1, 4))]

    def make() -> Any:
        dataset = _numbers(tf, *source)
        for name, number in chosen:
            dataset = steps[name](dataset, number)
        return dataset

    return _trial(tf, make, source, chosen)
