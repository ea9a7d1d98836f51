"""The input of both training examples: small random patches of photos, labelled by the photo that they come from."""

import argparse
from pathlib import Path

import headrace as tf

PHOTOS = sorted(map(str, (Path(__file__).parents[1] / "images/photos").glob("*.jpg")))
CLASSES = len(PHOTOS)
SIDE = 16
BATCH_SIZE = 32


def load(path: tf.Tensor, label: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    return tf.image.resize(tf.io.decode_jpeg(tf.io.read_file(path), channels=3), [64, 64]), label


def augment(image: tf.Tensor, label: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    patch = tf.image.random_flip_left_right(tf.image.random_crop(image, [SIDE, SIDE, 3]))
    return patch / 127.5 - 1, label


def batches(count: int, seed: int) -> tf.data.Dataset:
    """`count` batches of float32 [BATCH_SIZE, SIDE, SIDE, 3] patches and their int32 labels."""
    tf.random.set_seed(seed)
    photos = tf.data.Dataset.from_tensor_slices((PHOTOS, tf.range(CLASSES))).map(load).cache()
    return photos.repeat(count * BATCH_SIZE // CLASSES).shuffle(256).map(augment).batch(BATCH_SIZE)


def parse_arguments(description: str | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--epochs", type=int, default=5)
    parser.add_argument("--steps", type=int, default=60, help="batches in an epoch")
    return parser.parse_args()
