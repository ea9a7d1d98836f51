import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import headrace as tf


def noise(*shape, dtype="float32"):
    return np.random.default_rng(len(shape)).normal(size=shape).astype(dtype)


def static_shape(function, *shapes):
    specs = tuple(tf.TensorSpec(shape) for shape in shapes)
    return tf.data.Dataset.from_generator(list, output_signature=specs).map(function).element_spec.shape


@pytest.mark.parametrize(("dtype", "result"), [("uint8", "float32"), ("int32", "float64"), ("float16", "float16")])
def test_true_division_picks_a_float(dtype, result):
    assert (tf.constant(3, dtype) / 2).dtype == result


def test_operands_are_never_promoted():
    with pytest.raises(TypeError):
        tf.constant(1) * 0.5
    with pytest.raises(TypeError):
        tf.constant(1) / tf.constant(1, tf.int64)


def test_equality_of_unlike_things():
    x = tf.constant([1, 2])
    assert (x == None) is False  # noqa: E711
    assert not (x == [1, 2, 3])  # noqa: SIM201
    assert x != [1, 2, 3]


def test_logic_and_bits_share_operators():
    assert (True & ~tf.constant(False)).numpy()
    assert (6 & ~tf.constant(2)).numpy() == 4


def test_saturate_cast_stays_inside_wide_integers():
    assert_array_equal(tf.saturate_cast([-np.inf, 3.0, np.inf], tf.int64), [-(2**63), 3, 2**63 - 2**39])
    assert_array_equal(tf.saturate_cast(np.array([-295, 114]), tf.float32), [-295, 114])
    assert_array_equal(tf.saturate_cast(np.array([-1, 2**62]), tf.uint64), [0, 2**62])
    assert_array_equal(tf.saturate_cast(tf.cast([1e9], tf.bfloat16), tf.float16), [65280])


@pytest.mark.parametrize(
    "function", [tf.exp, tf.tanh, tf.nn.softmax, lambda x: tf.reduce_mean(x, -1), lambda x: x @ noise(70, 5)]
)
def test_batching_keeps_bits(function):
    x = tf.constant(noise(11, 3, 70))
    assert_array_equal(function(x), [function(row) for row in x])


def test_digamma_at_its_poles():
    assert_array_equal(tf.math.digamma([0.0, -1.0]), [-np.inf, np.nan])


def test_float_sums_do_not_drift():
    assert tf.reduce_sum(tf.fill([1 << 22], 0.1)).numpy() == np.float32(0.1) * (1 << 22)


def test_reductions_of_unknown_rank():
    assert static_shape(tf.reduce_sum, None) == []
    assert static_shape(lambda x: tf.reduce_max(x, keepdims=True), None).rank is None


@pytest.mark.parametrize("dtype", ["uint8", "int64", "uint64", "float16"])
def test_sort_takes_the_ends_of_the_range(dtype):
    low, high = tf.as_dtype(dtype).min, tf.as_dtype(dtype).max
    x = np.array([high, low, 1, low], dtype)
    assert_array_equal(tf.sort(x), np.sort(x))
    assert_array_equal(tf.argsort(x, direction="DESCENDING"), [0, 2, 1, 3])


def test_bad_arguments_are_named():
    with pytest.raises(ValueError, match="maxlength"):
        tf.math.bincount([1], minlength=6, maxlength=4)
    with pytest.raises(ValueError, match="limits"):
        tf.clip_by_value(1.0, [0.0, 1.0], 2.0)
    with pytest.raises(ValueError, match="equation"):
        tf.einsum("a,b", [1])
    with pytest.raises(tf.errors.InvalidArgumentError, match="permutation"):
        tf.math.invert_permutation([0, 0])


@pytest.mark.parametrize("equation", ["ab,bc", "aa,ab->b", "...b,...b->...", "ab,cd->da", "ab,ab->"])
def test_einsum(equation):
    a, b = noise(3, 3), noise(3, 3) + 1
    assert_allclose(tf.einsum(equation, a, b), np.einsum(equation, a, b), atol=1e-5)


@pytest.mark.parametrize(
    ("function", "shapes", "expected"),
    [
        (tf.linalg.cross, ([None, 3], [2, None]), [2, 3]),
        (tf.linalg.triangular_solve, ([2, 2], [None, None]), [2, None]),
        (tf.nn.bias_add, ([4, None], [1]), [4, 1]),
        (lambda x: tf.einsum("aa->a", x), ([None, 3],), [3]),
        (lambda x: tf.math.in_top_k([1], x, 1), ([None, 4],), [1]),
        (lambda x, f: tf.nn.depthwise_conv2d(x, f, 1, "SAME"), ([1, 5, 5, 3], [3, 3, None, 2]), [1, 5, 5, 6]),
        (lambda x: tf.nn.dilation2d(x, noise(2, 2, 1), 1, "SAME", "NHWC", 1), ([2, None, 4, None],), [2, None, 4, 1]),
    ],
)
def test_sizes_known_from_any_operand_are_kept(function, shapes, expected):
    assert static_shape(function, *shapes).as_list() == expected


def test_convolutions_take_any_layout():
    images, filters = noise(2, 3, 6, 7, 2), noise(2, 3, 2, 4)
    expected = np.stack([tf.nn.conv2d(batch, filters, [2, 1], "SAME") for batch in images])
    assert_array_equal(tf.nn.conv2d(images, filters, [2, 1], "SAME"), expected)
    channels_first = tf.nn.conv2d(images[0].transpose(0, 3, 1, 2), filters, [1, 1, 2, 1], "SAME", "NCHW")
    assert_array_equal(channels_first, expected[0].transpose(0, 3, 1, 2))


def test_factors_multiply_back():
    x = noise(2, 4, 3, dtype="float64")
    s, u, v = tf.linalg.svd(x)
    assert_allclose(u @ tf.linalg.diag(s) @ tf.linalg.adjoint(v), x, atol=1e-12)
    gram = tf.matmul(x, x, transpose_a=True)
    assert_allclose(tf.linalg.inv(gram) @ gram, [np.eye(3)] * 2, atol=1e-10)


@pytest.mark.parametrize("constant_shape", [(), (1,), (3,), (1, 3), (7, 3), (7, 1), (61, 7, 3), (1, 1, 1, 3)])
@pytest.mark.parametrize("shape", [(61, 7, 3), (7, 1), (0, 1, 7, 3), ()])
def test_a_constant_operand_broadcasts_as_in_numpy(shape, constant_shape):
    x, constant = noise(*shape), noise(*constant_shape) + np.float32(1)

    def compute(x):
        return (x - constant) / constant, constant - x, x < constant

    results = next(tf.data.Dataset.from_tensors(x).map(compute).as_numpy_iterator())
    for found, wanted in zip(results, compute(x), strict=True):
        assert_array_equal(found, wanted, strict=True)


@pytest.mark.parametrize("output_shape", [[1, 9, 2], [2, 6, 2], [1, 6, 3]])
def test_a_transposed_convolution_refuses_a_shape_that_does_not_fit(output_shape):
    x, filters = tf.ones([1, 3, 4]), tf.ones([2, 2, 4])
    assert tf.nn.conv1d_transpose(x, filters, [1, 6, 2], 2).shape == [1, 6, 2]
    with pytest.raises(tf.errors.InvalidArgumentError, match="output_shape does not fit"):
        tf.nn.conv1d_transpose(x, filters, output_shape, 2)


def test_eliminations_refuse_what_they_cannot_factor():
    with pytest.raises(tf.errors.InvalidArgumentError, match="not invertible"):
        tf.linalg.lu([[1.0, 2.0], [2.0, 4.0]])
    with pytest.raises(tf.errors.InvalidArgumentError, match="square"):
        tf.linalg.lu(tf.ones([2, 3]))
    with pytest.raises(ValueError, match="real floats"):
        tf.linalg.qr([[1j]])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_products_take_subnormals_for_zero_and_leave_the_thread_as_it_was(dtype):
    least = np.finfo(dtype).smallest_normal
    for weight, expected in (least, 2 * least), (least / 2, 0):
        image, weights = np.ones([1, 1, 40, 2], dtype), np.full([1, 1, 2, 1], weight, dtype)
        assert_array_equal(tf.nn.conv2d(image, weights, 1, "SAME"), expected)
        assert_array_equal(tf.nn.depthwise_conv2d(2 * image, weights, [1] * 4, "SAME"), expected)
        assert_array_equal(tf.matmul(image[0, 0], weights[0, 0]), expected)
    assert least / 2 > 0
