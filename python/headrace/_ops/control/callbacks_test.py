import functools
import gc
import os
import subprocess
import sys
import textwrap
import threading
import time
import traceback
import tracemalloc
import weakref

import numpy as np
import pytest

import headrace as tf

Dataset = tf.data.Dataset


def calling(function, count=1, **options):
    return Dataset.range(count).map(lambda x: tf.numpy_function(function, [x], tf.int64), **options)


def run_script(text, **environment):
    script = "import threading, time\nimport headrace as tf\n" + textwrap.dedent(text)
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path), **environment}
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, timeout=60, env=environment)
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout


def test_error_keeps_the_users_traceback():
    def fail(x):
        raise KeyError("missing")

    with pytest.raises(tf.errors.UnknownError, match=r"callbacks_test.py:\d+.*KeyError: 'missing'") as caught:
        list(calling(fail).prefetch(1))
    assert traceback.extract_tb(caught.value.__cause__.__traceback__)[-1].name == "fail"


def test_keyboard_interrupt_on_the_callers_thread_stays_what_it_is():
    def interrupt():
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        tf.py_function(interrupt, [], [])


def test_waiting_calls_hold_no_cpu():
    count = 2 * os.cpu_count() + 2
    everyone = threading.Barrier(count, timeout=30)
    assert len(list(calling(lambda x: everyone.wait(), count, num_parallel_calls=count))) == count


@pytest.mark.parametrize(
    "use",
    [
        lambda numbers, call: numbers.map(call),
        lambda numbers, call: numbers.map(lambda x: x + 1).map(call).batch(8),
        lambda numbers, call: numbers.filter(lambda x: call(x) >= 0),
        lambda numbers, call: numbers.map(lambda x: x + 1, 4).filter(lambda x: call(x) >= 0),
        lambda numbers, call: numbers.batch(4).interleave(lambda x: Dataset.from_tensor_slices(x).map(call), 4),
    ],
    ids=["map", "fused_map", "filter", "filter_after_parallel_map", "interleave"],
)
def test_a_stateless_function_is_called_once_at_a_time(use):
    busy, overlaps = threading.Lock(), []

    def unsafe(x):
        overlaps.append(busy.locked())
        with busy:
            time.sleep(0.003)
        return x

    def call(x):
        return tf.ensure_shape(tf.numpy_function(unsafe, [x], tf.int64, stateful=False), [])

    options = tf.data.Options()
    options.experimental_optimization.filter_parallelization = True
    list(use(Dataset.range(64), call).with_options(options))
    assert overlaps == [False] * 64


def test_a_stateless_function_is_called_in_parallel_on_request():
    both = threading.Barrier(2, timeout=30)
    dataset = Dataset.range(2).map(lambda x: tf.numpy_function(lambda _: both.wait(), [x], tf.int64, stateful=False), 2)
    assert sorted(dataset.as_numpy_iterator()) == [0, 1]


def test_only_a_stateless_call_is_dropped():
    calls = []

    def ignore_results(x):
        for stateful in True, False:
            tf.numpy_function(functools.partial(calls.append, stateful), [], [], stateful=stateful)
        return x

    list(Dataset.range(1).map(ignore_results))
    assert calls == [True]


def test_py_function_takes_and_returns_ragged_tensors():
    @tf.py_function(Tout=tf.RaggedTensorSpec([None, None], tf.int64))
    def double(rows):
        return rows * 2

    dataset = Dataset.range(3, 4).map(lambda n: double(tf.RaggedTensor.from_row_lengths([n, n], [2, 0])))
    assert next(iter(dataset)).to_list() == [[6, 6], []]


def test_callback_may_write_to_its_argument():
    def spoil(array):
        array += 1
        return array

    dataset = Dataset.from_tensors(np.zeros(1000, np.int64)).repeat(2)
    assert [x[0] for x in dataset.map(lambda x: tf.numpy_function(spoil, [x], tf.int64))] == [1, 1]


def test_yielded_arrays_are_copied():
    def reuse():
        array = np.zeros(1000, np.int32)
        for array[0] in range(3):
            yield array

    batch = next(iter(Dataset.from_generator(reuse, output_signature=tf.TensorSpec([1000], tf.int32)).batch(3)))
    assert batch[:, 0].numpy().tolist() == [0, 1, 2]


def test_generator_goes_on_after_an_element_that_does_not_fit():
    items = [1, 1.5, "text", (1, 2), None, np.int64(2), np.array([3, 4])[::-1][0], tf.constant(5)]
    dataset = Dataset.from_generator(lambda: items, output_signature=tf.TensorSpec([], tf.int32))
    assert list(dataset.ignore_errors().as_numpy_iterator()) == [1, 2, 4, 5]


def test_a_read_only_array_from_a_generator_is_copied_by_the_engine_alone():
    array = np.frombuffer(bytes(range(256)) * (1 << 15), np.uint8)
    dataset = Dataset.from_generator(lambda: [array], output_signature=tf.TensorSpec([None], tf.uint8))
    tracemalloc.start()
    try:
        (found,) = dataset.as_numpy_iterator()
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < array.nbytes / 2
    assert found.flags.writeable and np.array_equal(found, array)


def test_interleave_opens_a_whole_cycle_early_once_starts_prove_slow():
    fourth_cycle = threading.Event()

    def shard(index):
        if index == 15:
            fourth_cycle.set()
        time.sleep(0.05)
        yield from range(1000)

    def read(index):
        return Dataset.from_generator(shard, args=[index], output_signature=tf.TensorSpec([], tf.int64))

    values = Dataset.range(20).interleave(read, 4, num_parallel_calls=16).as_numpy_iterator()
    # This is one element short of the third cycle's end.
    assert [next(values) for _ in range(11999)] == np.tile(np.repeat(np.arange(1000), 4), 3)[:-1].tolist()
    assert fourth_cycle.wait(30)


def test_generator_of_composites():
    signature = tf.RaggedTensorSpec([None, None], tf.int32), tf.SparseTensorSpec([2], tf.int32)
    element = tf.ragged.constant([[1], []]), tf.sparse.from_dense([0, 2])
    ragged, sparse = next(iter(Dataset.from_generator(lambda: [element], output_signature=signature)))
    assert (ragged.to_list(), sparse.values.numpy().tolist()) == ([[1], []], [2])


def test_dropping_an_iterator_closes_its_generator():
    closed = threading.Event()

    def endless():
        try:
            while True:
                yield 1
        finally:
            closed.set()

    iterator = iter(Dataset.from_generator(endless, tf.int32).prefetch(2))
    next(iterator)
    del iterator
    assert closed.wait(30)


def test_dropping_a_dataset_frees_its_callback():
    def function(x):
        return x

    alive = weakref.ref(function)
    list(calling(function, 4, num_parallel_calls=2))
    del function
    deadline = time.monotonic() + 30
    while alive() is not None and time.monotonic() < deadline:
        gc.collect()
    assert alive() is None


def test_exit_while_callbacks_run():
    run_script("""
        def work(x):
            time.sleep(1000 if x == 5 else 0.001)
            return tf.reduce_sum(tf.ones([10000], tf.int64)).numpy()
        def start():
            dataset = tf.data.Dataset.range(10**9)
            return iter(dataset.map(lambda x: tf.numpy_function(work, [x], tf.int64), 8, False).prefetch(10**6))
        iterator = start()
        next(iterator)
        threading.Thread(target=list, args=[start()], daemon=True).start()
        time.sleep(0.02)
    """)


@pytest.mark.parametrize("stuck", [1001, 1002, 1003])
def test_a_call_that_waits_does_not_hold_back_the_results_before_it(stuck):
    release = threading.Event()

    def work(x):
        assert x != stuck or release.wait(30)
        return x

    iterator = calling(work, 2000, num_parallel_calls=2).as_numpy_iterator()
    assert [next(iterator) for _ in range(stuck)] == list(range(stuck))
    release.set()
    assert list(iterator) == list(range(stuck, 2000))
