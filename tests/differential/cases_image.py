"""tf.image, and the image codecs of tf.io."""

import dataclasses

import numpy as np
from draw import Trial

METHODS = ("bilinear", "nearest", "bicubic", "area", "lanczos3", "lanczos5", "gaussian", "mitchellcubic")
PIXELS = ("uint8", "float32", "float32", "int32", "float64", "uint16")
# For values up to 255 whose sums are taken in another order.
RESAMPLED = (1e-5, 2e-3)
UNIT = (1e-5, 2e-6)


def _image(draw, dtype=None, channels=None, batch=None, max_size=12, min_size=1, high=255):
    batch = draw.flag() if batch is None else batch
    sides = [draw.randint(min_size, max_size) for _ in range(2)]
    shape = [draw.randint(1, 3)] * batch + sides + [channels or draw.choice([1, 2, 3, 3, 4, 5])]
    return draw.array(shape, dtype or draw.choice(PIXELS), 0, high)


def _call(function, inputs, *args, tolerance=None, **kwargs):
    note = f"{getattr(function, '__name__', '')} {args} {kwargs}"
    return Trial(lambda *tensors: function(*tensors, *args, **kwargs), inputs, note, tolerance)


def _numbers(draw, function, image, numbers, **kwargs):
    """Passes `numbers` as Python's, or as tensors."""
    if draw.flag():
        return _call(function, [image], *numbers, **kwargs)
    return _call(function, [image, *(np.array(x, "int32" if type(x) is int else "float32") for x in numbers)], **kwargs)


def _ranks_only(tf, trial):
    """For the ops whose batch size headrace knows from any input, and TensorFlow only from the first."""

    def forget(tensor):
        return tf.compat.v1.placeholder_with_default(tensor, [None] * len(tensor.shape))

    def run(*inputs):
        return [forget(tensor) for tensor in tf.nest.flatten(trial.function(*inputs))]

    return dataclasses.replace(trial, function=run)


def _size(draw):
    return [draw.randint(1, 20), draw.randint(1, 20)]


def resize(tf, draw):
    options = {"method": draw.choice(METHODS), "antialias": draw.flag(), "preserve_aspect_ratio": draw.random() < 0.2}
    return _call(tf.image.resize, [_image(draw, max_size=24)], _size(draw), tolerance=RESAMPLED, **options)


def resize_v1(tf, draw):
    options = {"method": draw.randrange(4), "align_corners": draw.flag()}
    return _call(tf.compat.v1.image.resize, [_image(draw)], _size(draw), tolerance=RESAMPLED, **options)


def resize_with_pad(tf, draw):
    return _numbers(draw, tf.image.resize_with_pad, _image(draw), _size(draw), tolerance=RESAMPLED)


def crop_and_resize(tf, draw):
    images, count = _image(draw, batch=True, max_size=20), draw.randint(0, 3)
    inputs = [images, draw.array([count, 4], "float32", -0.3, 1.3), draw.array([count], "int32", 0, len(images) - 1)]
    options = {"method": draw.choice(["bilinear", "nearest"]), "extrapolation_value": draw.uniform(-5, 5)}
    return _call(tf.image.crop_and_resize, inputs, _size(draw), tolerance=RESAMPLED, **options)


def projective_transform(tf, draw):
    images = _image(draw, draw.choice(["uint8", "float32", "int32", "float64"]), batch=True)
    transforms = draw.array([draw.choice([1, len(images)]), 8], "float32", -1, 1)
    transforms *= np.float32([2, 2, 20, 2, 2, 20, *[0.1 * draw.flag()] * 2])
    if draw.random() < 0.2:
        transforms = np.round(transforms * 2) / 2
    options = {
        "output_shape": _size(draw),
        "fill_value": float(draw.randrange(200)),
        "interpolation": draw.choice(["NEAREST", "BILINEAR"]),
        "fill_mode": draw.choice(["CONSTANT", "NEAREST", "REFLECT", "WRAP"]),
    }

    def transform(images, transforms):
        return tf.raw_ops.ImageProjectiveTransformV3(images=images, transforms=transforms, **options)

    return Trial(transform, [images, transforms], str(options), RESAMPLED)


def bounding_box(tf, draw):
    function = draw.choice([tf.image.crop_to_bounding_box, tf.image.pad_to_bounding_box])
    largest = 5 if function is tf.image.crop_to_bounding_box else 20
    numbers = [draw.randint(-1, 6) // 2, draw.randint(0, 3), draw.randint(0, largest), draw.randint(1, largest)]
    return _numbers(draw, function, _image(draw, min_size=3), numbers)


def crop_or_pad(tf, draw):
    return _numbers(draw, tf.image.resize_with_crop_or_pad, _image(draw), [draw.randint(0, 14), draw.randint(1, 14)])


def central_crop(tf, draw):
    fraction = draw.choice([0.0, 0.2, 0.5, 0.6, 0.8, 0.875, 1.0, draw.random()])
    return _numbers(draw, tf.image.central_crop, _image(draw, max_size=20), [fraction])


def flips(tf, draw):
    function = draw.choice([tf.image.flip_left_right, tf.image.flip_up_down, tf.image.transpose])
    return _call(function, [_image(draw, max_size=20)])


def rot90(tf, draw):
    return _numbers(draw, tf.image.rot90, _image(draw), [draw.randint(-5, 5)])


def extract_patches(tf, draw):
    windows = [[1, draw.randint(1, largest), draw.randint(1, largest), 1] for largest in (4, 3, 2)]
    return _call(tf.image.extract_patches, [_image(draw, batch=True)], *windows, draw.choice(["SAME", "VALID"]))


def extract_glimpse(tf, draw):
    images, normalized = _image(draw, "float32", batch=True), draw.flag()
    offsets = draw.array([len(images), 2], "float32", -1, 1) * np.float32(1 if normalized else 5)
    options = {"centered": draw.flag(), "normalized": normalized, "noise": "zero"}
    size = [draw.randint(1, 6), draw.randint(1, 6)]
    return _ranks_only(
        tf, Trial(lambda x, y: tf.image.extract_glimpse(x, size, y, **options), [images, offsets], f"{size} {options}")
    )


def convert_image_dtype(tf, draw):
    dtypes = ("uint8", "uint16", "int8", "int16", "int32", "float16", "float32", "float64")
    source, target = draw.choice(dtypes), draw.choice(dtypes)
    if source == "float16":
        target = draw.choice(["uint8", "float32"])
    values = draw.array([9], source, 0, 0.99 if "float" in source else 2**31)
    return _call(tf.image.convert_image_dtype, [values], getattr(tf, target), draw.flag())


def adjust(tf, draw):
    name = draw.choice(["brightness", "contrast", "gamma", "hue", "saturation"])
    amount = draw.uniform(-1, 1) if name in ("brightness", "hue") else draw.uniform(0, 3)
    function = getattr(tf.image, f"adjust_{name}")
    if draw.random() < 0.3:
        image = _image(draw, "uint8", 3)
        return Trial(lambda x: tf.cast(function(x, amount), tf.float32), [image], f"{name} {amount}", (0, 1))
    image = draw.array(_image(draw, channels=3).shape, draw.choice(["float32", "float64"]), 0, draw.choice([1, 1, 2]))
    return _numbers(draw, function, np.round(image * 2) / 2 if draw.flag() else image, [amount], tolerance=UNIT)


def _seed(draw):
    return draw.array([2], draw.choice(["int32", "int64"]), -(2**40), 2**40)


def stateless_flips(tf, draw):
    function = draw.choice([tf.image.stateless_random_flip_left_right, tf.image.stateless_random_flip_up_down])
    return _call(function, [_image(draw), _seed(draw)], tolerance=(0, 0))


def stateless_crop(tf, draw):
    value = draw.array(draw.shape(1, 4, 9), draw.choice(PIXELS), 0, 255)
    size = [draw.choice([side, draw.randint(0, side)]) for side in value.shape]
    return Trial(lambda x, seed: tf.image.stateless_random_crop(x, size, seed), [value, _seed(draw)], f"{size}", (0, 0))


def stateless_jitter(tf, draw):
    name = draw.choice(["brightness", "contrast", "hue", "saturation"])
    ends = [draw.uniform(0, 0.5)] if name in ("brightness", "hue") else [draw.random(), draw.uniform(1, 2)]
    function, image = getattr(tf.image, f"stateless_random_{name}"), _image(draw, "float32", 3, high=1)
    tolerance = (0, 0) if name == "brightness" else UNIT
    return Trial(lambda x, seed: function(x, *ends, seed), [image, _seed(draw)], f"{name} {ends}", tolerance)


def stateless_jpeg_quality(tf, draw):
    """Whether the quality was each of those in the range, so that the codec plays no part."""
    lowest, image = draw.randint(5, 90), _image(draw, "uint8", 3, batch=False, min_size=8)

    def matches(x, seed):
        drawn = tf.image.stateless_random_jpeg_quality(x, lowest, lowest + 5, seed)
        return [tf.reduce_all(drawn == tf.image.adjust_jpeg_quality(x, lowest + step)) for step in range(5)]

    return Trial(matches, [image, _seed(draw)], f"{lowest}")


def stateless_distorted_box(tf, draw):
    size = np.int32([draw.randint(1, draw.choice([4, 40, 600, 6000])) for _ in range(2)] + [3])
    corners = np.sort(draw.array([1, draw.randint(0, 3), 2, 2], "float32", 0, 1), axis=2)
    options = {
        "min_object_covered": draw.choice([0.0, 0.1, 0.5, 1.0]),
        "aspect_ratio_range": draw.choice([None, [1.0, 1.0], [0.1, 9.0]]),
        "area_range": draw.choice([None, [0.08, 1.0], [0.5, 0.51], [1.0, 1.0]]),
        "max_attempts": draw.choice([1, 10, 100]),
        "use_image_if_no_bounding_boxes": True,
    }

    def sample(size, boxes, seed):
        function = tf.image.stateless_sample_distorted_bounding_box
        return [tuple(function(size, boxes, seed + step, **options)) for step in range(8)]

    return Trial(sample, [size, corners.reshape([1, -1, 4]), _seed(draw)], f"{options}", (0, 0))


def colour_spaces(tf, draw):
    names = ["rgb_to_grayscale", "grayscale_to_rgb"]
    names += [name for space in ("hsv", "yuv", "yiq") for name in (f"rgb_to_{space}", f"{space}_to_rgb")]
    name = draw.choice(names)
    image = _image(draw, draw.choice(["float32", "float64"]), 1 if name.startswith("gray") else 3, high=1)
    return _call(getattr(tf.image, name), [np.round(image * 2) / 2 if draw.flag() else image], tolerance=UNIT)


def standardization(tf, draw):
    return _call(tf.image.per_image_standardization, [_image(draw, high=draw.choice([0, 1, 255]))], tolerance=UNIT)


def encode_jpeg(tf, draw):
    flags = {name: draw.flag() for name in ("progressive", "optimize_size", "chroma_downsampling")}
    options = {"quality": draw.randint(0, 100), "xmp_metadata": draw.choice(["", "<x/>"]), **flags}
    return _call(tf.io.encode_jpeg, [_image(draw, "uint8", draw.choice([1, 3, 3, 4]), False, 30)], **options)


def decode_jpeg(tf, draw):
    encoding = {"progressive": draw.flag(), "chroma_downsampling": draw.flag()}
    options = {
        "channels": draw.choice([0, 1, 3]),
        "ratio": draw.choice([1, 1, 2, 4, 8]),
        "fancy_upscaling": draw.flag(),
        "dct_method": draw.choice(["", "INTEGER_ACCURATE"]),
    }
    image = _image(draw, "uint8", draw.choice([1, 3]), False, 40)
    return Trial(lambda x: tf.io.decode_jpeg(tf.io.encode_jpeg(x, **encoding), **options), [image], str(options))


def jpeg_quality(tf, draw):
    image = _image(draw, "uint8", draw.choice([1, 3]), False, 30)
    return _numbers(draw, tf.image.adjust_jpeg_quality, image, [draw.randint(0, 100)])


def png(tf, draw):
    dtype = draw.choice(["uint8", "uint16"])
    image = _image(draw, dtype, draw.randint(1, 4), False, high=65535)
    options = {"channels": draw.choice([0, 1, 3, 4]), "dtype": getattr(tf, draw.choice(["uint8", "uint16"]))}
    return Trial(lambda x: tf.io.decode_png(tf.io.encode_png(x), **options), [image], str(options))


def _boxes(draw, *shape):
    corners = draw.array([*shape, 2], "float32", -0.1, 0.5)
    return np.concatenate([corners, corners + draw.array([*shape, 2], "float32", 0.2, 0.7)], -1)


def _thresholds(draw):
    return draw.random(), draw.choice([-np.inf, 0.3])


def suppression(tf, draw):
    count = draw.randint(0, 9)
    boxes = _boxes(draw, count) if draw.flag() else draw.array([count, 4], "float32", 0, 1)
    inputs = [boxes, np.round(draw.array([count], "float32", 0, 1), 1)]
    limits = draw.randint(0, 6), *_thresholds(draw)
    if draw.flag():
        return _call(tf.image.non_max_suppression, inputs, *limits)
    return _call(tf.image.non_max_suppression_with_scores, inputs, *limits, draw.choice([0.0, 0.5]), tolerance=UNIT)


def suppression_by_overlaps(tf, draw):
    count = draw.randint(0, 9)
    inputs = [draw.array([count, count], "float32", 0, 1), draw.array([count], "float32", 0, 1)]
    return _call(tf.image.non_max_suppression_overlaps, inputs, draw.randint(0, 6), *_thresholds(draw))


def padded_suppression(tf, draw):
    shape = [2] * draw.flag() + [draw.randint(1, 9)]
    inputs = [_boxes(draw, *shape), draw.array(shape, "float32", 0, 1)]
    padded = len(shape) > 1 or draw.flag()
    return _ranks_only(
        tf, _call(tf.image.non_max_suppression_padded, inputs, draw.randint(1, 6), *_thresholds(draw), padded)
    )


def combined_suppression(tf, draw):
    shape = [2, draw.randint(1, 6), draw.randint(1, 3)]
    inputs = [_boxes(draw, *shape[:2], draw.choice([1, shape[2]])), draw.array(shape, "float32", 0, 1)]
    limits = draw.randint(1, 4), draw.randint(1, 8), *_thresholds(draw)
    return _ranks_only(tf, _call(tf.image.combined_non_max_suppression, inputs, *limits, draw.flag(), draw.flag()))


def draw_bounding_boxes(tf, draw):
    images = _image(draw, "float32", draw.choice([1, 3, 4]), True)
    inputs = [images, _boxes(draw, len(images), draw.randint(1, 12))]
    return _ranks_only(
        tf, _call(tf.image.draw_bounding_boxes, inputs, draw.choice([None, [[1.0, 2, 3, 4], [5.0, 6, 7, 8]]]))
    )


def gradients(tf, draw):
    function = draw.choice([tf.image.image_gradients, tf.image.total_variation, tf.image.sobel_edges])
    return _call(function, [_image(draw, "float32", batch=True, min_size=2, high=1)], tolerance=UNIT)


def likeness(tf, draw):
    a = _image(draw, "uint8", min_size=8, max_size=14)
    inputs = [a, a // 2 + draw.array(a.shape, "uint8", 0, 60)]
    function, options = draw.choice(
        [
            (tf.image.psnr, {}),
            (tf.image.ssim, {"filter_size": draw.randint(3, 9), "return_index_map": draw.flag()}),
            (tf.image.ssim_multiscale, {"filter_size": 3, "power_factors": (0.3, 0.7)}),
        ]
    )
    return _call(function, inputs, 255, tolerance=(1e-4, 1e-4), **options)
