import sys

import numpy as np
import pytest

import headrace as tf


def traced(function, *values):
    element = next(iter(tf.data.Dataset.from_tensors(values).map(function)))
    return tf.nest.map_structure(plain, element)


def eager(function, *values):
    return tf.nest.map_structure(plain, function(*map(tf.constant, values)))


def plain(value):
    return value.to_list() if isinstance(value, tf.RaggedTensor) else np.asarray(value).tolist()


@pytest.fixture(params=[traced, eager])
def run(request):
    return request.param


def test_cond_converts_numbers_to_the_other_branchs_dtype():
    assert traced(lambda x: tf.cond(x > 0, lambda: 0, lambda: x), np.int64(-(2**40))) == -(2**40)


def test_case(run):
    def choose(x, **options):
        return tf.case([(x > 0, lambda: [1]), (x > 1, lambda: [2])], **options)

    assert run(choose, 2) == 1
    with pytest.raises(tf.errors.InvalidArgumentError, match="no default"):
        run(choose, 0)
    with pytest.raises(tf.errors.InvalidArgumentError, match="More than one"):
        run(lambda x: choose(x, exclusive=True), 2)


def test_while_loop_with_one_variable_and_a_limit(run):
    assert run(lambda x: tf.while_loop(lambda i: i < 9, lambda i: i + x, [0], maximum_iterations=2)[0], 3) == 6


def test_while_loop_refuses_an_invariant_that_is_too_narrow():
    with pytest.raises(ValueError, match="does not cover"):
        traced(lambda x: tf.while_loop(lambda v: True, lambda v: v, [x], [tf.TensorShape([3])]), [1, 2])


def test_each_turn_and_call_site_draws_anew():
    def draw(_):
        def one(_=None):
            return tf.random.uniform([], dtype=tf.float64)

        in_loop = tf.map_fn(one, tf.range(3), fn_output_signature=tf.float64)
        return tf.concat([in_loop, [tf.cond(in_loop[0] < 2, one, one) for _ in range(2)]], 0)

    assert len(set(traced(draw, 0))) == 5


def test_map_fn_over_ragged_rows(run):
    def reverse_rows(lengths):
        rows = tf.RaggedTensor.from_row_lengths([1, 2, 3], lengths)
        return tf.map_fn(lambda row: row[::-1], rows), tf.map_fn(tf.reduce_sum, rows, fn_output_signature=tf.int32)

    assert run(reverse_rows, [2, 0, 1]) == ([[2, 1], [], [3]], [3, 0, 3])


def test_vectorized_map_broadcasts_one_row(run):
    assert run(lambda a, b: tf.vectorized_map(lambda p: {"sum": p[0] + p[1]}, (a, b)), [1, 2], [10]) == {
        "sum": [11, 12]
    }


def test_scan_and_folds(run):
    def accumulate(x):
        def step(value, row):
            return value * 10 + row

        return tf.scan(step, x, reverse=True), tf.scan(step, x, 9), tf.foldr(step, x)

    assert run(accumulate, [1, 2, 3]) == ([321, 32, 3], [91, 912, 9123], 321)


def test_tensor_array_is_a_value(run):
    def fork(x):
        base = tf.TensorArray(tf.int32, 3).write(0, x)
        return base.write(1, 5).stack(), base.scatter([2, 0], [6, 7]).gather([0, 2])

    assert run(fork, 4) == ([4, 5, 0], [7, 6])


def test_tensor_array_learns_its_shape_from_a_loop():
    def fill(n):
        array = tf.TensorArray(tf.int32, 0, dynamic_size=True)
        for i in tf.range(n):
            array = array.write(i, [i, i])
        assert array.stack().shape.as_list() == [None, 2]
        return tf.shape(array.stack())

    assert traced(fill, 0) == [0, 2]
    assert traced(fill, 100_000) == [100_000, 2]


def test_function_as_a_method_with_a_signature(run):
    class Scaler:
        @tf.function(input_signature=[tf.TensorSpec([None], tf.float32), tf.TensorSpec([], tf.float32)])
        def scale(self, x, factor=2):
            return x * factor if factor > 0 else x

    assert run(Scaler().scale, [1.0, 2.0]) == [2.0, 4.0]
    assert Scaler().scale.get_concrete_function().structured_outputs.shape.as_list() == [None]
    with pytest.raises(TypeError, match="input_signature"):
        run(Scaler().scale, 1.0)


def test_init_scope_runs_at_once():
    def add(x):
        with tf.init_scope():
            offset = tf.reduce_sum([1, 2]).numpy()
        return x + offset

    assert traced(add, 1) == 4


def test_print(capfd, tmp_path):
    def show(x):
        tf.print("x is", x, {"b": x[0], "a": "text"}, output_stream=sys.stdout, summarize=1)
        tf.print(tf.constant("bare"), output_stream=f"file://{tmp_path}/log", end="!")
        return x

    traced(show, [1, 2, 3])
    assert capfd.readouterr().out == "x is [1 ... 3] {'a': 'text', 'b': 1}\n"
    assert (tmp_path / "log").read_text() == "bare!"


@pytest.mark.parametrize(
    ("check", "good", "bad"),
    [
        (lambda x: tf.debugging.assert_equal(x, 1), [1, 1], [1, 2]),
        (tf.debugging.assert_non_negative, [0], [-1]),
        (lambda x: tf.debugging.assert_near(x, 1.0, atol=0.1), 1.05, 1.2),
        (lambda x: tf.debugging.assert_all_finite(x, "message"), [1.0], [np.inf]),
        (lambda x: tf.debugging.assert_rank_in(x, [0, 2]), 1, [1]),
        (lambda x: tf.debugging.assert_shapes([(x, (..., "N", "N"))]), [[1]], [[1, 2]]),
        (lambda x: tf.debugging.assert_shapes([(x, [2]), (1, [1])]), [1, 2], 1),
    ],
)
def test_assertions(check, good, bad):
    def hidden(x):
        check(tf.numpy_function(lambda value: value, [x], x.dtype))
        return x

    eager(lambda x: check(x), good)
    traced(hidden, good)
    with pytest.raises((tf.errors.InvalidArgumentError, ValueError)):
        eager(check, bad)
    with pytest.raises(tf.errors.InvalidArgumentError):
        traced(hidden, bad)
