import numpy as np
import pytest

import headrace as tf

RANDOM = np.random.RandomState(0)
BYTES = RANDOM.randint(0, 256, (9, 12, 3)).astype(np.uint8)
FLOATS = RANDOM.rand(6, 7, 3).astype(np.float32)


def traced(function, image, *others):
    """The static shape and the value of `function` on an image whose height and width are unknown."""
    dataset = tf.data.Dataset.from_tensors((tf.io.encode_png(image), *others))
    dataset = dataset.map(lambda file, *rest: function(tf.io.decode_png(file, image.shape[-1]), *rest))
    return dataset.element_spec.shape.as_list(), next(dataset.as_numpy_iterator())


def draws(function, image, count=200):
    return np.array(list(tf.data.Dataset.from_tensors(image).repeat(count).map(function).as_numpy_iterator()))


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
@pytest.mark.parametrize("channels", [1, 2, 3, 4])
def test_png_round_trip(dtype, channels):
    image = RANDOM.randint(0, 2**16, (3, 5, channels)).astype(dtype)
    np.testing.assert_array_equal(tf.io.decode_png(tf.io.encode_png(image), dtype=dtype), image)


def test_wide_samples_from_narrow_files():
    white = np.full((8, 8, 1), 255, np.uint8)
    assert tf.io.decode_image(tf.io.encode_png(white), dtype=tf.uint16)[0, 0, 0] == 0xFFFF
    assert tf.io.decode_image(tf.io.encode_jpeg(white), dtype=tf.uint16)[0, 0, 0] == 0xFF00


def test_crop_while_decoding_equals_slice():
    file = tf.io.encode_jpeg(np.tile(BYTES, (5, 5, 1)))
    whole = tf.io.decode_jpeg(file).numpy()
    np.testing.assert_array_equal(tf.io.decode_and_crop_jpeg(file, [16, 16, 17, 16]), whole[16:33, 16:32])


def test_decoding_error_shows_the_bytes():
    with pytest.raises(tf.errors.InvalidArgumentError, match="<html>"):
        tf.io.decode_jpeg(b"<html>Not found</html>")


@pytest.mark.parametrize("antialias", [False, True])
@pytest.mark.parametrize(
    "method", ["bilinear", "nearest", "bicubic", "area", "lanczos3", "lanczos5", "gaussian", "mitchellcubic"]
)
def test_resize_keeps_a_flat_image_flat(method, antialias):
    flat = np.full((7, 9, 3), 100, np.uint8)
    shape, resized = traced(lambda x: tf.image.resize(x, [3, 20], method, antialias=antialias), flat)
    assert shape == [3, 20, 3]
    np.testing.assert_allclose(resized, 100, rtol=1e-5)


def test_resize_of_unknown_rank_names_the_way_out():
    with pytest.raises(ValueError, match="expand_animations=False"):
        tf.data.Dataset.from_tensors(b"").map(lambda file: tf.image.resize(tf.io.decode_image(file), [2, 2]))


def test_crop_or_pad_with_unknown_sizes():
    shape, fitted = traced(lambda x: tf.image.resize_with_crop_or_pad(x, 4, 15), BYTES)
    assert shape == [4, 15, 3]
    np.testing.assert_array_equal(fitted, np.pad(BYTES[2:6], [(0, 0), (1, 2), (0, 0)]))


def test_box_is_checked_as_early_as_possible():
    with pytest.raises(ValueError, match="height is less than"):
        tf.image.crop_to_bounding_box(BYTES, 5, 0, 5, 1)
    with pytest.raises(tf.errors.InvalidArgumentError, match="height is less than"):
        traced(lambda x: tf.image.crop_to_bounding_box(x, 5, 0, 5, 1), BYTES)


@pytest.mark.parametrize("k", range(-1, 5))
def test_rot90(k):
    np.testing.assert_array_equal(tf.image.rot90(BYTES, k), np.rot90(BYTES, k))
    np.testing.assert_array_equal(traced(tf.image.rot90, BYTES, k)[1], np.rot90(BYTES, k))


@pytest.mark.parametrize("space", ["hsv", "yuv", "yiq"])
def test_colour_space_round_trip(space):
    there, back = getattr(tf.image, f"rgb_to_{space}"), getattr(tf.image, f"{space}_to_rgb")
    np.testing.assert_allclose(back(there(FLOATS)), FLOATS, atol=1e-4)


def test_integer_images_saturate():
    np.testing.assert_array_equal(tf.image.adjust_brightness(np.uint8([[[0, 200]]]), 0.5), [[[127, 255]]])


def test_standardization_of_a_flat_image():
    np.testing.assert_array_equal(tf.image.per_image_standardization(np.full((2, 2, 1), 7, np.uint8)), 0)


def test_each_image_of_a_batch_flips_alone():
    flipped = draws(tf.image.random_flip_left_right, np.int32([[[[0], [1]]]] * 2))
    assert len(np.unique(flipped, axis=0)) == 4


def test_equal_seeds_crop_image_and_mask_alike():
    def difference(image):
        mask = tf.image.random_crop(image[..., :1], [3, 3, 1], seed=5)
        return tf.image.random_crop(image, [3, 3, 3], seed=5)[..., :1] - mask

    assert not draws(difference, FLOATS).any()


def test_flips_of_two_kinds_with_one_seed_are_independent():
    def flip(image):
        return tf.image.random_flip_up_down(tf.image.random_flip_left_right(image, seed=5), seed=5)

    assert len(np.unique(draws(flip, np.int32([[[0], [1]], [[2], [3]]])), axis=0)) == 4


def test_jitters_with_one_seed_are_paired_only_within_a_kind():
    def amounts(image):
        jittered = [
            tf.image.random_brightness(image, 0.1, seed=5),
            tf.image.random_brightness(image, 0.1, seed=5),
            tf.image.random_contrast(image, 0.5, 1.5, seed=5),
            tf.image.random_hue(image, 0.05, seed=5),
            tf.image.random_saturation(image, 0.5, 1.5, seed=5),
        ]
        return tf.stack([*(x[0, 0, 1] for x in jittered), tf.random.uniform([], seed=5)])

    drawn = draws(amounts, np.float32([[[0.8, 0.5, 0.2], [0.1, 0.1, 0.1]]]))
    np.testing.assert_array_equal(drawn[:, 0], drawn[:, 1])
    assert np.abs(np.corrcoef(drawn[:, 1:].T) - np.eye(5)).max() < 0.3


def test_jitter_checks_its_range():
    with pytest.raises(ValueError, match=r"\[0, 0.5\]"):
        tf.image.random_hue(FLOATS, 0.6)
    with pytest.raises(ValueError, match="upper must be more"):
        tf.image.stateless_random_contrast(FLOATS, 1.0, 1.0, [1, 2])


def test_jpeg_quality_keeps_shape_and_dtype():
    damaged = tf.image.stateless_random_jpeg_quality(FLOATS, 10, 20, [1, 2])
    assert (damaged.shape, damaged.dtype) == (FLOATS.shape, tf.float32)


def test_suppression():
    boxes, scores = [[0.0, 0, 1, 1], [0, 0, 1, 0.9], [0, 2, 1, 3]], [0.8, 0.9, 0.1]
    assert tf.image.non_max_suppression(boxes, scores, 5).numpy().tolist() == [1, 2]
    indices, count = tf.image.non_max_suppression_padded([boxes], [scores], 3, pad_to_max_output_size=True)
    assert (indices.numpy().tolist(), count.numpy().tolist()) == ([[1, 2, 0]], [2])


def test_likeness_of_an_image_to_itself():
    assert tf.image.psnr(BYTES, BYTES, 255) == np.inf
    np.testing.assert_allclose(tf.image.ssim(BYTES, BYTES, 255, filter_size=5), 1, atol=1e-5)


def _window_of(file):
    return tf.slice(tf.io.decode_jpeg(file, 3), [33, 17, 0], [200, 301, -1])


@pytest.mark.parametrize(
    "decode",
    [
        lambda file: tf.io.decode_jpeg(file, 3),
        lambda file: tf.io.decode_and_crop_jpeg(file, [33, 17, 200, 301], 3),
        lambda file: tf.image.convert_image_dtype(_window_of(file), tf.float32) * 255,
    ],
)
@pytest.mark.parametrize("antialias", [False, True])
@pytest.mark.parametrize("progressive", [False, True])
def test_reduced_jpeg_decoding_gives_nearly_the_same_picture(decode, antialias, progressive):
    y, x = np.mgrid[:301, :403]
    photo = (127 + 100 * np.stack([np.sin(x / 50), np.cos(y / 40), np.sin((x + y) / 70)], -1)).astype(np.uint8)
    files = tf.data.Dataset.from_tensors(tf.io.encode_jpeg(photo, progressive=progressive))
    options = tf.data.Options()
    options.experimental_optimization.reduced_jpeg_decoding = True

    def distance(side):
        def prepare(file):
            image = decode(file)
            return tf.image.resize(image, [side, side], antialias=antialias), tf.shape(image)

        exact, shape = next(files.map(prepare).as_numpy_iterator())
        reduced, same_shape = next(files.map(prepare).with_options(options).as_numpy_iterator())
        assert (reduced.shape, same_shape.tolist()) == (exact.shape, shape.tolist())
        return np.abs(reduced - exact).mean()

    assert all(0 < distance(side) < 3 for side in (20, 45, 90))
    assert distance(160) == 0
