import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import headrace as tf

GRID = np.arange(24, dtype=np.int32).reshape(2, 3, 4)


def static_shape(function):
    """Of the result for an input of shape [None, 3, 4]."""
    return tf.data.Dataset.from_tensor_slices(GRID).batch(2).map(function).element_spec.shape.as_list()


@pytest.mark.parametrize(
    "key",
    [1, -1, np.s_[::-1, 1], np.s_[..., 5:0:-2], np.s_[None, 1, ..., None], np.s_[-9:9, 2:1], np.s_[: 2**70], (), ...],
)
def test_indexing_is_numpys(key):
    assert_array_equal(tf.constant(GRID)[key], GRID[key], strict=True)


def test_one_slice_follows_changing_shapes_and_indices():
    arrays = [np.arange(rows * 3).reshape(rows, 3) + rows for rows in (4, 4, 2, 0, 1, 5, 5, 4)]
    specs = (tf.TensorSpec([], tf.int64), tf.TensorSpec([None, 3], tf.int64))
    dataset = tf.data.Dataset.from_generator(lambda: enumerate(arrays), output_signature=specs)

    def cut(i, x):
        return x[:-1], x[::-2, 1], x[i % 3 :]

    for (i, x), parts in zip(enumerate(arrays), dataset.map(cut).as_numpy_iterator(), strict=True):
        for found, expected in zip(parts, cut(i, x)):
            assert_array_equal(found, expected, strict=True)


@pytest.mark.parametrize("extra", [-1, 0, 1, 31])
def test_a_large_array_arrives_whole_from_any_address(extra):
    array = np.frombuffer(np.random.default_rng(0).bytes((16 << 20) + 3 + extra), np.uint8)[3:]
    assert_array_equal(tf.constant(array).numpy(), array, strict=True)


def test_indices_may_mix_dtypes():
    assert_array_equal(tf.constant(GRID)[tf.constant(1, tf.int64), tf.constant(1) :], GRID[1, 1:])


@pytest.mark.parametrize("key", [0.5, "a", [True, False], ([0, 1], 0), np.array([0, 1])])
def test_other_indices_point_to_gather(key):
    with pytest.raises(TypeError, match=r"tf\.gather"):
        tf.constant(GRID)[key]


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (lambda x: tf.zeros([tf.shape(x)[0], tf.shape(x)[-1]]), [None, 4]),
        (lambda x: tf.ones(tf.concat([tf.shape(x)[::-1], [2]], 0)), [4, 3, None, 2]),
        (lambda x: tf.fill(tf.stack(tf.unstack(tf.shape(x))[:2]), 0), [None, 3]),
        (lambda x: tf.zeros(tf.gather(tf.shape(x), [2, 0])), [4, None]),
        (lambda x: tf.pad(x, [[0, 0], [0, tf.shape(x)[0]], [1, 1]]), [None, None, 6]),
        (lambda x: tf.slice(x, [tf.shape(x)[0], 1, 0], [0, -1, 2]), [0, 2, 2]),
        (lambda x: tf.repeat(x, 2, 1), [None, 6, 4]),
        (lambda x: tf.boolean_mask(x, [True, False, True], 1), [None, None, 4]),
    ],
)
def test_static_shapes(function, expected):
    assert static_shape(function) == expected


def test_a_size_that_was_inferred_is_still_checked():
    dataset = tf.data.Dataset.from_tensors((GRID, 5)).map(lambda x, n: tf.reshape(x, [n, 4]))
    with pytest.raises(tf.errors.InvalidArgumentError, match="cannot reshape"):
        list(dataset)


@pytest.mark.parametrize("mode", ["constant", "reflect", "symmetric"])
def test_pad_is_numpys(mode):
    paddings = [[1, 0], [2, 2], [0, 3]]
    assert_array_equal(tf.pad(GRID, paddings, mode), np.pad(GRID, paddings, mode))


def test_gathers_in_batches():
    assert_array_equal(tf.gather(GRID, [[2], [0]], batch_dims=1), [[GRID[0, 2]], [GRID[1, 0]]])
    assert_array_equal(tf.gather_nd(GRID, [[2, 1], [0, 3]], batch_dims=1), [9, 15])


def test_scattered_strings_are_joined():
    assert tf.scatter_nd([[1], [1]], ["a", "b"], [2]).numpy().tolist() == [b"", b"ab"]


def test_range_takes_the_widest_dtype():
    assert tf.range(tf.constant(3, tf.int64)).dtype == tf.int64
    assert_allclose(tf.range(0, 1, 0.5), [0, 0.5])


def test_linspace_hits_both_ends():
    assert tf.linspace(0.1, 0.7, 7).numpy()[[0, -1]].tolist() == np.float32([0.1, 0.7]).tolist()
    assert_allclose(tf.linspace([0.0, 2.0], 4.0, 3, axis=-1), [[0, 2, 4], [2, 3, 4]])


def test_one_hot_converts_python_values_to_its_dtype():
    assert_array_equal(tf.one_hot(1, 2, True, False, dtype=tf.float64), np.float64([0, 1]), strict=True)
    with pytest.raises(TypeError, match="must have dtype"):
        tf.one_hot(1, 2, 1, 0.5)


def test_blocks_go_there_and_back():
    images = GRID.reshape(1, 4, 6, 1)
    assert_array_equal(tf.nn.depth_to_space(tf.nn.space_to_depth(images, 2), 2), images)
    paddings, crops = tf.required_space_to_batch_paddings([4, 6], [3, 2])
    assert_array_equal(tf.batch_to_space(tf.space_to_batch(images, [3, 2], paddings), [3, 2], crops), images)


@pytest.mark.parametrize("value", [GRID, np.array([b"a", b""], object), np.float32(1.5)])
def test_tensor_protos_round_trip(value):
    proto = tf.make_tensor_proto(value)
    assert_array_equal(tf.make_ndarray(proto), value)
    assert_array_equal(tf.io.parse_tensor(proto.SerializeToString(), proto.dtype), value)
