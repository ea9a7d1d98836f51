import numpy as np
import pytest
from numpy.testing import assert_array_equal

import headrace as tf


def draws(function, **options):
    return np.stack(list(tf.data.Dataset.range(40).map(lambda _: function(), **options).as_numpy_iterator()))


@pytest.mark.parametrize("dtype", [tf.bfloat16, tf.float16, tf.float32])
def test_uniform_never_reaches_one(dtype):
    assert tf.cast(tf.reduce_max(tf.random.uniform([50_000], dtype=dtype)), tf.float32) < 1


def test_ops_with_one_seed_draw_alike():
    pairs = draws(lambda: tf.stack([tf.random.uniform([], seed=4), tf.random.uniform([], seed=4)]))
    assert_array_equal(pairs[:, 0], pairs[:, 1])
    assert len(set(pairs[:, 0])) == len(pairs)


@pytest.mark.parametrize("alg", ["auto_select", "philox", tf.random.Algorithm.PHILOX, 3, tf.constant(1), None])
def test_stateless_draws_are_tensorflows(alg):
    assert tf.random.stateless_uniform([3], [1, 2], 0, 1000, tf.int32, alg=alg).numpy().tolist() == [140, 849, 294]


@pytest.mark.parametrize("alg", ["threefry", tf.random.Algorithm.THREEFRY, 2, tf.constant(2)])
@pytest.mark.parametrize(
    "function",
    [
        lambda alg: tf.random.stateless_uniform([], [1, 2], alg=alg),
        lambda alg: tf.random.stateless_normal([], [1, 2], alg=alg),
        lambda alg: tf.random.stateless_truncated_normal([], [1, 2], alg=alg),
        lambda alg: tf.random.experimental.stateless_shuffle([1, 2], [1, 2], alg=alg),
        lambda alg: tf.random.split([1, 2], alg=alg),
        lambda alg: tf.random.fold_in([1, 2], 3, alg=alg),
        lambda alg: tf.random.Generator.from_seed(1, alg=alg),
    ],
)
def test_threefry_is_refused(function, alg):
    with pytest.raises(ValueError, match="threefry"):
        function(alg)


def test_an_algorithm_that_is_not_known_yet_is_refused():
    with pytest.raises(ValueError, match="alg must be known"):
        tf.data.Dataset.range(3).map(lambda alg: tf.random.stateless_uniform([], [1, 2], alg=alg))


def test_derived_seeds_differ():
    seeds = [*tf.random.split([1, 2], 3), tf.random.fold_in([1, 2], 0), tf.random.fold_in([1, 3], 0)]
    assert len({tuple(seed.numpy()) for seed in seeds}) == len(seeds)


def test_parameters_shape_the_result():
    assert tf.random.gamma([4], [1.0, 2.0], [[1.0]] * 3).shape == [4, 3, 2]
    assert tf.random.stateless_poisson([4, 2], [1, 2], [1.0, 2.0]).shape == [4, 2]
    assert tf.reduce_min(tf.random.gamma([100], 1e-4)) > 0


def test_bad_arguments_are_named():
    with pytest.raises(ValueError, match="maxval"):
        tf.random.uniform([], dtype=tf.int32)
    with pytest.raises(ValueError, match="mersenne"):
        tf.random.stateless_normal([], [1, 2], alg="mersenne")


def test_index_shuffle_permutes():
    orders = [tf.random.experimental.index_shuffle(tf.range(50), seed, 49).numpy().tolist() for seed in (1, [1, 2])]
    assert sorted(orders[0]) == sorted(orders[1]) == list(range(50))
    assert orders[0] != orders[1]


def test_generator_repeats_and_advances():
    first, second = tf.random.Generator.from_seed(5), tf.random.Generator.from_seed(5)
    assert first.normal([]) == second.normal([])
    assert first.normal([]) != first.normal([])
    assert len({float(child.uniform([])) for child in first.split(3)}) == 3


def test_generator_in_a_map_does_not_depend_on_threads():
    def run(**options):
        generator = tf.random.Generator.from_seed(5)
        return draws(lambda: generator.make_seeds(2)[0], **options)

    assert_array_equal(run(), run(num_parallel_calls=4))
    assert len(np.unique(run())) == 80
