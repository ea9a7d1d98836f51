"""A crop of a resized, padded or joined picture has the bits, draws and errors of the plain ops."""

import random

import numpy as np
import pytest

import headrace as tf

METHODS = "bilinear", "nearest", "bicubic", "area", "lanczos3"


def enlarged(rng):
    """Returns a function that makes a picture of at least 40 by 40 from one of any size."""
    methods, antialias = rng.choices(METHODS, k=2), rng.random() < 0.3
    size, pads = [rng.randint(40, 90), rng.randint(40, 90)], [[rng.choice([0, 3, 60]) for _ in "ab"] for _ in "yx"]
    axis, value, steps = rng.choice([0, 1, -1]), rng.choice([0.0, 7.0]), rng.sample(range(4), rng.randint(0, 4))

    def make(image):
        def resized(method):
            return tf.cast(tf.image.resize(image, size, method, antialias=antialias), tf.float32)

        picture = resized(methods[0])
        if 0 in steps:
            picture = tf.concat([picture, resized(methods[1])], axis)
        if 1 in steps:
            picture = tf.pad(picture, [*pads, [0, 1]], constant_values=value)
        if 2 in steps:
            height, width = tf.shape(picture)[0], tf.shape(picture)[1]
            picture = tf.image.pad_to_bounding_box(picture, 2, 0, height + 5, width)
        return tf.cast(picture, tf.int32) if 3 in steps else picture

    return make


def cropper(rng):
    top, left, side = rng.randint(0, 20), rng.randint(0, 20), rng.choice([0, 1, 20])
    return rng.choice(
        [
            lambda x: tf.image.random_crop(x, [20, 30, 2], seed=5),
            lambda x: tf.image.random_crop(x, tf.shape(x), seed=5),
            lambda x: tf.image.stateless_random_crop(x, [20, 30, 3], [top, left]),
            lambda x: tf.image.central_crop(x, 0.6),
            lambda x: tf.slice(x, [top, left, 1], [side, -1, 1]),
            lambda x: x[top : top + side, -left:],
            lambda x: x[top, None, :, -1],
            lambda x: x[-side:],
            lambda x: x[::2, left:],
        ]
    )


def pictures(dtype):
    arrays = [np.random.default_rng(n).uniform(0, 255, (n, 100 - n, 3)).astype(dtype) for n in (1, 50, 77)]
    return tf.data.Dataset.from_generator(lambda: arrays, output_signature=tf.TensorSpec([None, None, 3], dtype))


@pytest.mark.parametrize("seed", range(150))
def test_a_crop_has_the_same_bits(seed):
    rng = random.Random(seed)
    make, crop, source = enlarged(rng), cropper(rng), pictures(rng.choice(["uint8", "float32"]))

    def with_whole(image):
        whole = make(image)  # As a result too, it cannot be deferred.
        return crop(whole), whole

    got = list(source.map(lambda image: crop(make(image))).as_numpy_iterator())
    want = [part for part, _ in source.map(with_whole).as_numpy_iterator()]
    np.testing.assert_equal([(a.shape, a.tobytes()) for a in got], [(a.shape, a.tobytes()) for a in want])


def test_the_whole_picture_is_never_made():
    huge = pictures("uint8").map(lambda x: tf.image.random_crop(tf.image.resize(x, [16000, 16000]), [8, 8, 3]))
    iterator = huge.as_numpy_iterator()
    assert [crop.shape for crop in iterator] == [(8, 8, 3)] * 3
    assert iterator.report().peak_tensor_bytes < 16000 * 16000 * 3 * 4


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda x: tf.image.resize(x[:0], [50, 50]), "empty images"),
        (lambda x: tf.image.resize(x, tf.shape(x)[:2] - 99), "must be positive"),
        (lambda x: tf.concat([tf.image.resize(x, [50, 50]), tf.cast(x, tf.float32)[:9]], -1), "does not fit"),
        (lambda x: tf.pad(tf.image.resize(x, [50, 50]), [[0, -tf.shape(x)[0]], [0, 0], [0, 0]]), "negative"),
    ],
)
def test_errors_outside_the_crop_are_still_raised(make, message):
    with pytest.raises(tf.errors.InvalidArgumentError, match=message):
        next(iter(pictures("uint8").map(lambda x: make(x)[:2, :2])))
