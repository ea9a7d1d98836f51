"""The caller owns each array that it gets, and pays for a copy only where the pipeline keeps the values too."""

import subprocess
import sys

import numpy as np
import pytest

import headrace as tf

Dataset = tf.data.Dataset

# Each takes a matrix.
PIPELINES = {
    "from_tensors": lambda m: Dataset.from_tensors(m),
    "from_tensor_slices": lambda m: Dataset.from_tensor_slices(m),
    "one slice": lambda m: Dataset.from_tensor_slices(m[None]),
    "batched slices": lambda m: Dataset.from_tensor_slices(m).batch(2),
    "batch of one": lambda m: Dataset.from_tensors(m).batch(1),
    "unbatch": lambda m: Dataset.from_tensors(m).map(lambda x: x + 1).unbatch(),
    "cache": lambda m: Dataset.from_tensor_slices(m).map(lambda x: x + 1).cache(),
    "cache, then in place": lambda m: Dataset.from_tensor_slices(m).map(lambda x: x + 1).cache().map(lambda x: x * 2),
    "in place": lambda m: Dataset.from_tensors(m).map(lambda x: x + 1, num_parallel_calls=2),
    "constant": lambda m: Dataset.range(3).map(lambda _: tf.constant(m)),
    "folded constant": lambda m: Dataset.range(3).map(lambda _: tf.constant(m) + 1).batch(2),
    "row of a constant": lambda m: Dataset.range(3).map(lambda i: tf.constant(m)[i]),
    "returned twice": lambda m: Dataset.from_tensors(m).map(lambda x: (y := x + 1, y, tf.reshape(y, [-1]))),
    "batched twice": lambda m: Dataset.from_tensor_slices(m).map(lambda x: (y := x + 1, y), 2).batch(2),
    "zipped twice": lambda m: Dataset.zip(d := Dataset.from_tensor_slices(m).cache(), d),
    "overlapping windows": lambda m: (
        Dataset.from_tensor_slices(m).map(lambda x: x + 1).window(2, 1).flat_map(lambda w: w)
    ),
    "scan": lambda m: Dataset.range(3).scan(m, lambda state, _: (y := state + 1, y)),
    "generator": lambda m: Dataset.from_generator(lambda: [m, m], output_signature=tf.TensorSpec(m.shape, m.dtype)),
    "numpy_function": lambda m: Dataset.range(2).map(lambda _: tf.numpy_function(lambda: m, [], tf.int64)),
}


def read(dataset, scribble):
    values = []
    for element in dataset.as_numpy_iterator():
        for array in tf.nest.flatten(element):
            values.append(array.tolist())
            if scribble:
                array[...] = -1
    return values


# Small arrays are always copied, and large ones may be handed over.
@pytest.mark.parametrize("width", [1, 8, 5000])
@pytest.mark.parametrize("name", PIPELINES)
def test_writing_changes_nothing_later(name, width):
    def make():
        return PIPELINES[name](np.arange(4 * width).reshape(4, width))

    expected = read(make(), scribble=False)
    dataset = make()
    assert read(dataset.repeat(3), scribble=True) == 3 * expected
    assert read(dataset, scribble=True) == expected
    assert read(dataset, scribble=False) == expected


def test_a_tensor_shares_nothing_with_arrays():
    source = np.ones(5000)
    tensor = tf.constant(source)
    source[:] = tensor.numpy()[:] = np.asarray(tensor)[:] = 0
    assert tensor.numpy().all()


@pytest.mark.parametrize("parallelism", [None, 2])
def test_arrays_outlive_their_iterator_and_are_not_recycled(parallelism):
    dataset = Dataset.range(40).map(lambda x: tf.fill([20_000], x), parallelism).batch(2)
    batches = list(dataset.as_numpy_iterator())
    list(dataset.map(lambda x: -x))
    assert (np.concatenate(batches) == np.arange(40)[:, None]).all()


def test_a_batch_is_aligned_and_writable():
    iterator = Dataset.range(8).map(lambda x: tf.fill([100_000], x)).batch(4).as_numpy_iterator()
    batch = next(iterator)
    assert batch.flags.writeable and batch.flags.c_contiguous and batch.ctypes.data % 64 == 0


def test_a_batch_is_the_buffer_that_the_pipeline_filled():
    """Peak memory shows a copy, wherever it is made. It takes a new process to measure that."""
    script = """if True:
        import resource, headrace as tf
        def peak(): return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss << 10
        def batch(size):
            return next(tf.data.Dataset.range(64).map(lambda x: tf.fill([size], x)).batch(64).as_numpy_iterator())
        batch(10)
        before = peak()
        size = batch(2**18).nbytes
        print((peak() - before) / size)
    """
    assert float(subprocess.check_output([sys.executable, "-c", script])) < 1.5
