"""Pipelines of Keras's preprocessing layers, in the two forms of workloads.py. headrace stands in for TensorFlow."""

from __future__ import annotations

import contextlib
import os
import sys
from pathlib import Path
from typing import Any

import numpy as np


def write_inputs(folder: Path, sources: Path) -> None:
    """They use the text of workloads.py."""


def _keras(tf: Any) -> Any:
    if tf.__name__ == "headrace":
        tf.stand_in()
    # The other backends would only add their memory and their time to start.
    os.environ["KERAS_BACKEND"] = "tensorflow"
    import keras

    return keras


def keras_augment(tf: Any, data: Path, tuned: bool) -> Any:
    """Keras's usual augmentation, on batches of decoded 224 x 224 pictures: flip, rotation and zoom."""
    keras = _keras(tf)
    layers = keras.layers
    augment = keras.Sequential([layers.RandomFlip("horizontal"), layers.RandomRotation(0.1), layers.RandomZoom(0.2)])
    pictures = np.random.default_rng(0).integers(0, 256, (256, 224, 224, 3), np.uint8)
    ds = tf.data.Dataset.from_tensor_slices((pictures, np.arange(256))).shuffle(256, seed=1).repeat()
    if tuned:  # Four pictures stay in the processor's cache.
        ds = ds.batch(4).map(lambda x, y: (augment(x, training=True), y), tf.data.AUTOTUNE).rebatch(32)
    else:
        ds = ds.batch(32).map(lambda x, y: (augment(x, training=True), y), tf.data.AUTOTUNE)
    return ds.prefetch(tf.data.AUTOTUNE)


def keras_text(tf: Any, data: Path, tuned: bool) -> Any:
    """Keras's TextVectorization, adapted to lines of text and then applied to batches of them."""
    vectorize = _keras(tf).layers.TextVectorization(max_tokens=10000, output_sequence_length=24)
    lines = tf.data.TextLineDataset(str(data / "plays.txt"))
    with contextlib.redirect_stdout(sys.stderr):
        vectorize.adapt(lines.batch(8192))
    if tuned:
        ds = lines.cache().repeat().batch(4096).map(vectorize, tf.data.AUTOTUNE).rebatch(256)
    else:
        ds = lines.repeat().batch(256).map(vectorize, tf.data.AUTOTUNE)
    return ds.prefetch(tf.data.AUTOTUNE)


WORKLOADS = {f.__name__: f for f in (keras_augment, keras_text)}
