"""ResNet's training input from a folder of JPEGs, as it would be written for TensorFlow."""

import argparse
import glob
import time
from pathlib import Path

import headrace as tf


def prepare(path: tf.Tensor) -> tf.Tensor:
    image = tf.io.decode_jpeg(tf.io.read_file(path), channels=3)
    begin, size, _ = tf.image.sample_distorted_bounding_box(
        tf.shape(image), tf.zeros([1, 0, 4]), area_range=(0.08, 1.0), use_image_if_no_bounding_boxes=True
    )
    image = tf.image.resize(tf.slice(image, begin, size), [224, 224])
    return (tf.image.random_flip_left_right(image) - [123.675, 116.28, 103.53]) / [58.395, 57.12, 57.375]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", default=str(Path(__file__).parent / "photos"))
    pattern = glob.escape(parser.parse_args().folder) + "/*.[jJ][pP]*[gG]"
    batches = tf.data.Dataset.list_files(pattern).repeat().map(prepare).batch(64).as_numpy_iterator()
    images, start = 0, time.perf_counter()
    while (elapsed := time.perf_counter() - start) < 2:
        images += len(next(batches))
    print(f"{images / elapsed:.0f} images a second\nTuned values:")
    for name, value in batches.tuned_values().items():
        print(f"  {name} = {value}")


if __name__ == "__main__":
    main()
