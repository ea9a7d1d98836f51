"""Python's collector frees what a pipeline's callbacks tie into a cycle, and nothing that is still in use."""

import copy
import gc
import time
import weakref

import numpy as np
import pytest

import headrace as tf

D = tf.data.Dataset
INT = tf.TensorSpec([], tf.int64)


class Loader:
    """Holds what `make` gives for it, which calls its methods."""

    def __init__(self, make):
        self.offset = 10
        self.held = make(self)

    def get(self, index):
        return np.int64(index) + self.offset

    def count(self):
        yield from map(self.get, range(10**9))

    def call(self, index):
        return tf.ensure_shape(tf.numpy_function(self.get, [index], tf.int64), [])

    def __len__(self):
        return 1000

    __getitem__ = get


PIPELINES = {
    "map": lambda self: D.range(1000).map(self.call),
    "parallel": lambda self: D.range(1000).map(self.call, 2).batch(1).unbatch().cache().prefetch(2),
    "py_function": lambda self: D.range(1000).map(lambda i: tf.py_function(self.get, [i], tf.int64)),
    "generator": lambda self: D.from_generator(self.count, output_signature=INT).prefetch(1),
    "indexable": D.from_indexable,
    "within a function": lambda self: D.range(9).flat_map(lambda _: D.range(1000).map(self.call)),
    "in a branch": lambda self: D.range(1000).map(lambda i: tf.cond(i >= 0, lambda: self.call(i), lambda: i)),
    "as an element": lambda self: D.from_tensors(D.range(1000).map(self.call)).flat_map(lambda inner: inner),
}


def started(dataset):
    iterator = iter(dataset)
    next(iterator)
    return iterator


def is_collected(reference):
    # A call that is under way holds its object.
    deadline = time.monotonic() + 60
    while gc.collect() >= 0 and reference() is not None and time.monotonic() < deadline:
        time.sleep(0.01)
    return reference() is None


@pytest.mark.parametrize("hold", [lambda dataset: dataset, started])
@pytest.mark.parametrize("name", PIPELINES)
def test_an_object_that_holds_a_pipeline_of_its_methods_is_freed(name, hold):
    loader = Loader(lambda self: hold(PIPELINES[name](self)))
    # The collector clears its own weak references first. NumPy's arrays are not its concern.
    loader.data = np.zeros(1)
    data = weakref.ref(loader.data)
    del loader
    assert is_collected(data)


def through_a_trace(dataset):
    holder = [dataset]
    del dataset

    def use(_):
        inner = holder.pop().take(5)
        gc.collect()
        return inner

    return D.range(1).flat_map(use)


def through_a_variant(dataset):
    variant, spec = copy.copy(tf.data.experimental.to_variant(dataset)), dataset.element_spec
    del dataset
    gc.collect()
    return tf.data.experimental.from_variant(variant, spec)


def through_an_optional(dataset):
    optional = tf.experimental.Optional.from_value(dataset)
    del dataset
    gc.collect()
    return optional.get_value()


@pytest.mark.parametrize(
    "keep", [copy.copy, iter, D.enumerate, through_a_trace, through_a_variant, through_an_optional]
)
@pytest.mark.parametrize("name", PIPELINES)
def test_what_is_made_of_its_dataset_keeps_it(name, keep):
    kept = keep(Loader(PIPELINES[name]).held)
    gc.collect()
    assert tf.nest.flatten(next(iter(kept)))[-1] == 10
