"""Runs the image pipeline for a long time, making and dropping iterators, and checks that nothing grows.

python tests/soak.py --seconds=600 --cores=0.25
"""

import argparse
import glob
import itertools
import mmap
import os
import random
import statistics
import sys
import time
from pathlib import Path
from typing import NamedTuple

import headrace as tf

PHOTOS = Path(__file__).parent.parent / "examples" / "images" / "photos"


class Usage(NamedTuple):
    resident_mib: float
    threads: float
    open_files: float


# How far the last quarter's median may lie above the second's. The first is for warming up.
SLACK = Usage(resident_mib=16, threads=2, open_files=1)


def measure() -> Usage:
    pages = int(Path("/proc/self/statm").read_text().split()[1])
    return Usage(pages * mmap.PAGESIZE / 2**20, len(os.listdir("/proc/self/task")), len(os.listdir("/proc/self/fd")))


def prepare(path: tf.Tensor) -> tf.Tensor:
    image = tf.io.decode_jpeg(tf.io.read_file(path), channels=3)
    begin, size, _ = tf.image.sample_distorted_bounding_box(
        tf.shape(image), tf.zeros([1, 0, 4]), area_range=(0.08, 1.0), use_image_if_no_bounding_boxes=True
    )
    return tf.image.random_flip_left_right(tf.image.resize(tf.slice(image, begin, size), [224, 224])) / 255


def build(folder: Path, choices: random.Random) -> tf.data.Dataset:
    """The pipeline in one of several forms: some end, some skip errors and some call Python."""
    paths = tf.data.Dataset.list_files(glob.escape(str(folder)) + "/*.jpg")
    if choices.random() < 0.3:
        paths = paths.concatenate(tf.data.Dataset.from_tensors(str(folder / "missing.jpg")))
    if choices.random() < 0.3:
        paths = paths.map(lambda path: tf.reshape(tf.numpy_function(lambda p: p, [path], tf.string), []))
    images = paths.repeat(choices.choice([3, None])).shuffle(8).map(prepare, num_parallel_calls=tf.data.AUTOTUNE)
    return images.ignore_errors().batch(8).prefetch(tf.data.AUTOTUNE)


def soak(folder: Path, seconds: float, cores: float) -> list[Usage]:
    """The usage after each iterator."""
    choices = random.Random(0)
    start, start_cpu = time.monotonic(), time.process_time()
    dataset, usages, images = build(folder, choices), [], 0
    while time.monotonic() - start < seconds or len(usages) < 4:
        if choices.random() < 0.2:
            dataset = build(folder, choices)
        images += sum(map(len, itertools.islice(dataset.as_numpy_iterator(), choices.randrange(5))))
        time.sleep(max(0, (time.process_time() - start_cpu) / cores - (time.monotonic() - start)))
        usages.append(measure())
    print(f"{len(usages)} iterators gave {images} images in {time.process_time() - start_cpu:.0f} CPU seconds")
    return usages


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--folder", type=Path, default=PHOTOS, help="holds *.jpg")
    parser.add_argument("--seconds", type=float, default=600)
    parser.add_argument("--cores", type=float, default=float("inf"), help="pause so as to use no more than this")
    arguments = parser.parse_args()
    usages = soak(arguments.folder, arguments.seconds, arguments.cores)
    quarters = [usages[len(usages) * i // 4 : len(usages) * (i + 1) // 4] for i in range(4)]
    grown = []
    for i, name in enumerate(Usage._fields):
        medians = [statistics.median(usage[i] for usage in quarter) for quarter in quarters]
        peak = max(usage[i] for usage in usages)
        print(f"{name}: medians by quarter {', '.join(f'{m:.1f}' for m in medians)}; peak {peak:.1f}")
        if medians[3] > medians[1] + SLACK[i]:
            grown.append(name)
    print("grew: " + ", ".join(grown) if grown else "flat")
    return 1 if grown else 0


if __name__ == "__main__":
    sys.exit(main())
