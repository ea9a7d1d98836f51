"""Kernels choose their loops by shape and type. Each choice gives what NumPy gives."""

import numpy as np
import pytest

import headrace as tf

TYPES = [np.uint8, np.int16, np.int32, np.int64, np.float32, np.float64]
SIZES = [1, 2, 3, 4, 5, 8, 17, 33, 70]


@pytest.fixture(params=range(60))
def rng(request):
    return np.random.default_rng(request.param)


def array(rng, least_rank=1, types=TYPES):
    """Its values are small and whole, so that every order of summing is exact."""
    shape = rng.choice(SIZES, rng.integers(least_rank, 4))
    return rng.integers(0, 7, shape).astype(types[rng.integers(len(types))])


def same(got, want):
    np.testing.assert_array_equal(got.numpy(), want, strict=True)


def test_moving(rng):
    x = array(rng, 2)
    x = np.arange(x.size).reshape(x.shape).astype(x.dtype)
    order, axis = rng.permutation(x.ndim), int(rng.integers(x.ndim))
    same(tf.transpose(x, order), x.transpose(order))
    same(tf.reverse(x, [axis]), np.flip(x, axis))
    picks = rng.integers(x.shape[axis], size=rng.choice(SIZES))
    same(tf.gather(x, picks, axis=axis), x.take(picks, axis))
    points = rng.integers(x.shape[:2], size=(rng.choice(SIZES), 2))
    same(tf.gather_nd(x, points), x[points[:, 0], points[:, 1]])
    for step in (2, 3, -1):
        same(tf.constant(x)[..., ::step], x[..., ::step])
    same(tf.stack([x, x + 1, x + 2], -1), np.stack([x, x + 1, x + 2], -1))
    same(tf.unstack(x, axis=-1)[-1], x[..., -1])


def test_searching(rng):
    x = array(rng)
    same(tf.where(x > 4), np.argwhere(x > 4))
    values, places = tf.unique(x.ravel())
    same(values, np.array(list(dict.fromkeys(x.ravel().tolist())), x.dtype))
    same(tf.gather(values, places), x.ravel())


def test_scans_and_sums(rng):
    x = array(rng)
    axis = int(rng.integers(x.ndim))
    same(tf.cumsum(x, axis), x.cumsum(axis, x.dtype))
    same(tf.cumsum(x, axis, exclusive=True), x.cumsum(axis, x.dtype) - x)
    same(tf.cumsum(x, axis, reverse=True), np.flip(np.flip(x, axis).cumsum(axis, x.dtype), axis))
    same(tf.reshape(tf.reduce_sum(x, axis), [-1]), x.sum(axis, x.dtype).reshape(-1))


def test_segments(rng):
    x = array(rng)
    ids = rng.integers(-1, 5, len(x))
    sums = np.stack([x[ids == each].sum(0, x.dtype) for each in range(5)])
    same(tf.math.unsorted_segment_sum(x, ids, 5), sums)
    ids = np.sort(ids + 1)
    same(tf.math.segment_sum(x, ids), np.stack([x[ids == each].sum(0, x.dtype) for each in range(ids[-1] + 1)]))
    largest = [x[ids == each].max(0, initial=0) for each in range(ids[-1] + 1)]
    same(tf.math.segment_max(x, ids), np.stack(largest))


def test_counting(rng):
    x = array(rng, types=[np.int32])
    counts = np.bincount(x.ravel(), minlength=7).astype(np.int32)
    same(tf.math.bincount(x, minlength=7), counts)
    same(tf.histogram_fixed_width(x.astype(np.float32) + 0.5, [0.0, 7.0], 7), counts)
    axis = int(rng.integers(x.ndim + 1))
    same(tf.one_hot(x - 1, 5, axis=axis), np.moveaxis(x[..., None] - 1 == np.arange(5), -1, axis).astype(np.float32))


@pytest.mark.parametrize("dtype", [np.uint8, np.int16, np.int32, np.int64])
def test_integers_of_any_size_divide_exactly(rng, dtype):
    limits = np.iinfo(dtype)
    x, y = rng.integers(limits.min + 1, limits.max, (2, 300), dtype, endpoint=True)
    y = np.where((y := y >> rng.integers(limits.bits - 1, size=300).astype(dtype)) == 0, dtype(1), y)
    for divisor in (y, y[0]):
        same(tf.math.floordiv(x, divisor), x // divisor)
        same(tf.math.floormod(x, divisor), x % divisor)


def test_a_segments_product_is_taken_in_order():
    for values, want in (np.tile([1024, 1 / 1024], 2048), 1), ([0] + [1e3] * 4095, 0):
        same(tf.math.segment_prod(np.float32(values), np.zeros(4096, int)), np.float32([want]))
