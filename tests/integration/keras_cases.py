"""Runs Keras's layers and functions in pipelines, and pickles the results: keras_cases.py LIBRARY FILE [NAME...].

LIBRARY is tensorflow, or headrace to stand in for it. $KERAS_BACKEND is Keras's backend.
"""

import contextlib
import functools
import io
import itertools
import pickle
import sys
import traceback
from unittest import mock

import numpy as np

if sys.argv[1] == "headrace":
    import headrace

    headrace.stand_in()

import keras
import tensorflow as tf
from keras import layers, ops

DRAWS = 200
RNG = np.random.default_rng(0)
PICTURES = RNG.uniform(0, 255, (4, 8, 8, 3)).astype(np.float32)
LABELLED = {"images": PICTURES, "labels": np.eye(4, dtype=np.float32)}
BOXES = {
    "images": PICTURES,
    "bounding_boxes": {
        "boxes": np.sort(RNG.uniform(0, 8, (4, 3, 2, 2)), 2).reshape(4, 3, 4).astype(np.float32),
        "labels": RNG.integers(0, 5, (4, 3)).astype(np.float32),
    },
}
MASKED = {"images": PICTURES, "segmentation_masks": RNG.integers(0, 3, (4, 8, 8, 1)).astype(np.float32)}
SOUND = RNG.normal(size=(2, 256)).astype(np.float32)
NUMBERS = RNG.normal(size=(6, 3)).astype(np.float32)
IDS = RNG.integers(0, 5, (6, 3))
WORDS = np.array([["ant", "bee"], ["cat", "ant"], ["", "élan"], ["bee", "ant"]])
LINES = np.array(["The fox, the hen.", "the fox!", "", "A hen's egg; Élan"])
TABLE = {"size": NUMBERS[:4, 0], "kind": WORDS[:, 0], "shop": IDS[:4, 0]}


def adapted(layer, data):
    layer.adapt(tf.data.Dataset.from_tensor_slices(data).batch(3))
    return layer


def without_markup(text):
    return tf.strings.regex_replace(tf.strings.lower(text), "[!,]", " ")


def features():
    kinds = {"size": "float_normalized", "kind": "string_categorical", "shop": "integer_hashed"}
    return keras.utils.FeatureSpace(kinds, crosses=[("kind", "shop")], crossing_dim=4, hashing_dim=4)


class Brightening(keras.Layer):
    """As users write one for keras.ops."""

    def __init__(self):
        super().__init__()
        self.seeds = keras.random.SeedGenerator(5)

    def build(self, shape):
        self.gain = self.add_weight(shape=shape[-1:], initializer=keras.initializers.Constant(0.5))

    def call(self, images):
        return ops.clip(images * self.gain + keras.random.uniform([], 0, 99, seed=self.seeds), 0, 200)


class Mirroring(keras.Layer):
    """As users write one for TensorFlow."""

    def call(self, images):
        return tf.image.flip_left_right(images)


def small_network():
    inputs = keras.Input([8, 8, 3])
    ramp = keras.initializers.Constant(np.linspace(-1, 1, 54).reshape(3, 3, 3, 2))
    pooled = layers.MaxPool2D()(layers.Conv2D(2, 3, activation="relu", kernel_initializer=ramp)(inputs))
    flat = layers.Flatten()(ops.sigmoid(layers.BatchNormalization()(pooled) / 300 + 1))
    return keras.Model(inputs, layers.Dense(2, kernel_initializer="ones")(flat))


def some_ops(x):
    return (
        ops.where(x > 0, ops.sqrt(ops.abs(x)), ops.mean(x, axis=0)),
        ops.concatenate([ops.softmax(x), ops.one_hot(ops.argmax(x, -1), 3)], -1),
        ops.slice_update(x, [1, 1], ops.zeros([2, 2])),
        ops.cond(ops.sum(x) > 0, lambda: x, lambda: -x),
        ops.fori_loop(0, 3, lambda i, total: total + x, x),
        ops.einsum("ij,ik->jk", x, x),
        ops.select([x > 1, x > 0], [x, -x], 7),
        ops.unique(ops.cast(x > 0, "int32"), axis=0, return_inverse=True, return_counts=True),
        ops.digitize(ops.concatenate([x[0], ops.array([np.nan, 0.5])]), [-1, 0.5]),
        ops.isclose(x, ops.round(x, 1), atol=0.02),
    )


def drawing():
    seeds = keras.random.SeedGenerator(3)
    return lambda x: (
        keras.random.normal([3], seed=seeds),
        keras.random.uniform([3], seed=seeds),
        keras.random.truncated_normal([3], seed=seeds),
        keras.random.randint([3], 0, 9, seed=seeds),
        keras.random.categorical(x, 2, seed=seeds),
        keras.random.shuffle(x, seed=seeds),
        keras.random.dropout(x, 0.4, seed=seeds),
        keras.random.gamma([3], 2.0, seed=seeds),
        keras.random.beta([3], 2.0, 3.0, seed=seeds),
        keras.random.binomial([3], 9.0, 0.3, seed=seeds),
    )


def with_few_bins(kind):
    """Equalization has ops for each bin, and TensorFlow takes many seconds over 256 of them."""

    def make(**kwargs):
        layer = kind(**kwargs)
        layer.equalization.bins = 4
        return layer

    return make


def case(kind, data, *args, **kwargs):
    return functools.partial(kind, *args, **kwargs), data


def learning(kind, data, *args, **kwargs):
    return lambda: adapted(kind(*args, **kwargs), data), data


# By name, what makes the function to map, and its input. A name starts with that of the layer that it covers.
FIXED = {
    "AutoContrast": case(layers.AutoContrast, PICTURES),
    "CategoryEncoding": case(layers.CategoryEncoding, IDS, 5),
    "CategoryEncoding count": case(layers.CategoryEncoding, IDS, 5, "count"),
    "CenterCrop": case(layers.CenterCrop, PICTURES, 4, 6),
    "CenterCrop enlarging": case(layers.CenterCrop, PICTURES, 12, 6),
    "ContrastLimitedAdaptiveHistogramEqualization": case(
        layers.ContrastLimitedAdaptiveHistogramEqualization, PICTURES, tile_grid_size=(2, 2)
    ),
    "Discretization": learning(layers.Discretization, NUMBERS, num_bins=4),
    "Discretization one_hot": case(layers.Discretization, NUMBERS, [-1.0, 0.0, 0.5], output_mode="one_hot"),
    "Equalization": case(layers.Equalization, PICTURES, bins=16),
    "FeatureSpace": learning(features, TABLE),
    "HashedCrossing": case(layers.HashedCrossing, (WORDS[:, 0], IDS[:4, 0]), 7),
    "Hashing": case(layers.Hashing, WORDS, 7, mask_value=""),
    "Hashing salted": case(layers.Hashing, IDS, 7, salt=3, output_mode="multi_hot"),
    "IntegerLookup": learning(layers.IntegerLookup, IDS, max_tokens=5, num_oov_indices=2),
    "IntegerLookup inverted": case(layers.IntegerLookup, IDS, vocabulary=[7, 8, 9], invert=True),
    "MaxNumBoundingBoxes": case(layers.MaxNumBoundingBoxes, BOXES, 5, bounding_box_format="xyxy"),
    "MelSpectrogram": case(layers.MelSpectrogram, SOUND, 64, 32, num_mel_bins=8),
    "Normalization": learning(layers.Normalization, NUMBERS),
    "Normalization given": case(layers.Normalization, NUMBERS, mean=[1, 2, 3], variance=[4, 5, 6], invert=True),
    "Rescaling": case(layers.Rescaling, PICTURES, 1 / 127.5, -1),
    "Resizing": case(layers.Resizing, PICTURES, 5, 12),
    "Resizing cropped": case(layers.Resizing, PICTURES, 5, 12, "bicubic", crop_to_aspect_ratio=True),
    "Resizing padded": case(layers.Resizing, PICTURES, 5, 12, "nearest", pad_to_aspect_ratio=True),
    "STFTSpectrogram": case(layers.STFTSpectrogram, SOUND[..., None], "magnitude", 32),
    "StringLookup": learning(layers.StringLookup, WORDS, max_tokens=4, num_oov_indices=2),
    "StringLookup one_hot": case(layers.StringLookup, WORDS[:, 0], vocabulary=["bee", "ant"], output_mode="one_hot"),
    "TextVectorization": learning(layers.TextVectorization, LINES, output_sequence_length=5),
    "TextVectorization tf_idf": learning(layers.TextVectorization, LINES, ngrams=2, output_mode="tf_idf"),
    "TextVectorization own": learning(layers.TextVectorization, LINES, standardize=without_markup, split="character"),
    "a network": case(small_network, PICTURES),
    "keras.ops": (lambda: some_ops, NUMBERS),
    "Sequential of subclasses": (lambda: keras.Sequential([Mirroring(), layers.Rescaling(2)]), PICTURES),
    **{
        f"preprocess_input {name}": (functools.partial(getattr, module, "preprocess_input"), PICTURES)
        for name, module in vars(keras.applications).items()
        if hasattr(module, "preprocess_input")
    },
}

RANDOM = {
    "AugMix": case(with_few_bins(layers.AugMix), PICTURES, num_chains=1, chain_depth=1, seed=1),
    "CutMix": case(layers.CutMix, LABELLED, seed=1),
    "MixUp": case(layers.MixUp, LABELLED, seed=1),
    "Mosaic": case(layers.Mosaic, PICTURES, seed=1),
    "Pipeline": (lambda: layers.Pipeline([layers.RandomFlip(seed=1), layers.RandomZoom(0.3, seed=2)]), PICTURES),
    "RandAugment": case(with_few_bins(layers.RandAugment), PICTURES, num_ops=1, seed=1),
    "RandomBrightness": case(layers.RandomBrightness, PICTURES, 0.3, seed=1),
    "RandomColorDegeneration": case(layers.RandomColorDegeneration, PICTURES, 0.8, seed=1),
    "RandomColorJitter": case(layers.RandomColorJitter, PICTURES, (0, 255), 0.2, 0.2, 0.2, 0.2, seed=1),
    "RandomContrast": case(layers.RandomContrast, PICTURES, 0.5, seed=1),
    "RandomCrop": case(layers.RandomCrop, PICTURES, 5, 4, seed=1),
    "RandomElasticTransform": case(layers.RandomElasticTransform, PICTURES, seed=1),
    "RandomErasing": case(layers.RandomErasing, PICTURES, seed=1),
    "RandomFlip": case(layers.RandomFlip, MASKED, seed=1),
    "RandomFlip boxes": case(layers.RandomFlip, BOXES, bounding_box_format="xyxy", seed=1),
    "RandomGaussianBlur": case(layers.RandomGaussianBlur, PICTURES, seed=1),
    "RandomGrayscale": case(layers.RandomGrayscale, PICTURES, seed=1),
    "RandomHue": case(layers.RandomHue, PICTURES, 0.3, seed=1),
    "RandomInvert": case(layers.RandomInvert, PICTURES, seed=1),
    "RandomPerspective": case(layers.RandomPerspective, PICTURES, seed=1),
    "RandomPosterization": case(layers.RandomPosterization, PICTURES, (2, 6), seed=1),
    "RandomRotation": case(layers.RandomRotation, PICTURES, 0.3, seed=1),
    "RandomSaturation": case(layers.RandomSaturation, PICTURES, (0.2, 0.8), seed=1),
    "RandomSharpness": case(layers.RandomSharpness, PICTURES, (0.2, 0.8), seed=1),
    "RandomShear": case(layers.RandomShear, PICTURES, 0.3, 0.3, seed=1),
    "RandomTranslation": case(layers.RandomTranslation, PICTURES, 0.3, 0.3, fill_mode="wrap", seed=1),
    "RandomZoom": case(layers.RandomZoom, PICTURES, 0.3, 0.3, fill_mode="constant", seed=1),
    "Sequential": (lambda: keras.Sequential([layers.RandomRotation(0.1, seed=1), Brightening()]), PICTURES),
    "Solarization": case(layers.Solarization, PICTURES, 0.3, 0.5, seed=1),
    "keras.random": (drawing, NUMBERS),
}


def mapped(function, data, count=1):
    """The leaves of `count` results, stacked. The batch's size is not known while the function is traced."""
    batches = tf.data.Dataset.from_tensor_slices(data).batch(8).repeat(count).map(lambda *x: function(pack(x)))
    if sys.argv[1] == "headrace":
        tf.data.experimental.to_graph_def(batches)  # It refuses what calls Python.
    return tf.nest.flatten(next(batches.batch(count).as_numpy_iterator()))


def pack(arguments):
    return arguments[0] if len(arguments) == 1 else arguments


def fixed_seeds():
    """Gives both libraries the same seeds, and so the same draws."""
    calls = itertools.count()
    return mock.patch.object(keras.random.SeedGenerator, "next", lambda *_, **__: tf.constant([7, next(calls)]))


def run(name):
    make, data = (FIXED | RANDOM)[name]
    function = make()
    if name in FIXED:
        return {"exact": mapped(function, data)}
    draws = mapped(function, data, DRAWS)
    with fixed_seeds():
        return {"exact": mapped(function, data), "draws": draws}


def main():
    exported = [*vars(layers).items(), *vars(keras.utils).items()]
    results = {
        "layers": [
            name
            for name, value in exported
            if isinstance(value, type) and value.__module__.startswith("keras.src.layers.preprocessing.")
        ]
    }
    for name in sys.argv[3:] or FIXED | RANDOM:
        try:
            with contextlib.redirect_stdout(io.StringIO()):
                results[name] = run(name)
        except Exception:
            results[name] = {"error": traceback.format_exc()}
    with open(sys.argv[2], "wb") as file:
        pickle.dump(results, file)


keras.config.disable_traceback_filtering()
main()
