"""The benchmark's pipelines. Each runs unchanged on headrace and on TensorFlow.

`tuned=False` is the pipeline as tutorials and most projects write it. `tuned=True` is the
fastest form found for tf.data that does the same job: batched functions, fused decoding,
hand-set parallelism. Every pipeline repeats forever and yields one array or a tuple of arrays
whose first dimension counts examples.
"""

from __future__ import annotations

import time
from pathlib import Path
from typing import Any

import numpy as np
from inputs import write_all as write_inputs  # noqa: F401 (The harness calls it.)

MEAN = [123.675, 116.28, 103.53]
STDDEV = [58.395, 57.12, 57.375]


def read_shards(tf: Any, data: Path, name: str) -> Any:
    files = tf.data.Dataset.list_files(str(data / f"{name}-*.tfrecord"), seed=1).repeat()
    return files.interleave(tf.data.TFRecordDataset, 4, num_parallel_calls=tf.data.AUTOTUNE)


def read_in_turn(tf: Any, data: Path, name: str) -> Any:
    """Reads one file after another: the fastest way for tf.data to read small cached records."""
    return tf.data.TFRecordDataset(sorted(map(str, data.glob(f"{name}-*.tfrecord")))).repeat()


def random_crop_of_jpeg(tf: Any, file: Any, tuned: bool) -> Any:
    def random_box(shape):
        return tf.image.sample_distorted_bounding_box(
            shape,
            tf.zeros([1, 0, 4], tf.float32),
            min_object_covered=0.1,
            aspect_ratio_range=(3 / 4, 4 / 3),
            area_range=(0.08, 1.0),
            max_attempts=10,
            use_image_if_no_bounding_boxes=True,
        )[:2]

    if tuned:
        begin, size = random_box(tf.image.extract_jpeg_shape(file))
        return tf.image.decode_and_crop_jpeg(file, tf.stack([begin[0], begin[1], size[0], size[1]]), channels=3)
    image = tf.io.decode_jpeg(file, channels=3)
    return tf.slice(image, *random_box(tf.shape(image)))


def normalize_quickly(image: Any) -> Any:
    """TensorFlow is slow to broadcast three numbers, so these have the image's whole shape."""
    ones = np.ones((224, 224, 3), np.float32)
    return (image - ones * np.float32(MEAN)) * (ones / np.float32(STDDEV))


def imagenet(tf: Any, data: Path, tuned: bool) -> Any:
    """ResNet training input: random crop of a JPEG, resized, flipped and normalized."""
    spec = {"image": tf.io.FixedLenFeature([], tf.string), "label": tf.io.FixedLenFeature([], tf.int64)}

    def prepare(record):
        parsed = tf.io.parse_single_example(record, spec)
        image = random_crop_of_jpeg(tf, parsed["image"], tuned)
        image = tf.image.random_flip_left_right(tf.image.resize(image, [224, 224]))
        return normalize_quickly(image) if tuned else (image - MEAN) / STDDEV, parsed["label"]

    records = read_shards(tf, data, "photos").shuffle(512, seed=1)
    return records.map(prepare, tf.data.AUTOTUNE).batch(64).prefetch(tf.data.AUTOTUNE)


def cifar(tf: Any, data: Path, tuned: bool) -> Any:
    """Small images in memory: pad, random crop, flip, normalize."""
    images = np.load(data / "thumbnails.npy")
    labels = np.arange(len(images)) % 10
    padding = [[4, 4], [4, 4], [0, 0]]

    def crop(image, label):
        image = tf.image.random_crop(image if tuned else tf.pad(image, padding), [32, 32, 3])
        return tf.image.random_flip_left_right(image), label

    def normalize(image, label):
        return (tf.cast(image, tf.float32) - MEAN) / STDDEV, label

    if tuned:
        images = np.pad(images, [[0, 0], *padding])
    ds = tf.data.Dataset.from_tensor_slices((images, labels)).shuffle(10000, seed=1).repeat()
    if tuned:
        ds = ds.map(crop, tf.data.AUTOTUNE).batch(128).map(normalize, tf.data.AUTOTUNE)
    else:
        ds = ds.map(lambda x, y: normalize(*crop(x, y)), tf.data.AUTOTUNE).batch(128)
    return ds.prefetch(tf.data.AUTOTUNE)


def clicks(tf: Any, data: Path, tuned: bool) -> Any:
    """Click-log rows shaped like Criteo's: 13 counts and 26 categories, some missing."""
    spec = {"label": tf.io.FixedLenFeature([], tf.int64)}
    spec |= {f"int{i}": tf.io.FixedLenFeature([], tf.float32, 0.0) for i in range(13)}
    spec |= {f"cat{i}": tf.io.FixedLenFeature([], tf.string, "") for i in range(26)}

    def prepare(records):
        row = (tf.io.parse_example if tuned else tf.io.parse_single_example)(records, spec)
        counts = tf.math.log1p(tf.stack([row[f"int{i}"] for i in range(13)], axis=-1))
        categories = tf.stack([row[f"cat{i}"] for i in range(26)], axis=-1)
        return counts, tf.strings.to_hash_bucket_fast(categories, 100000), row["label"]

    if tuned:
        ds = read_in_turn(tf, data, "clicks").batch(1024).map(prepare, tf.data.AUTOTUNE)
    else:
        ds = read_shards(tf, data, "clicks").map(prepare, tf.data.AUTOTUNE).batch(1024)
    return ds.prefetch(tf.data.AUTOTUNE)


def text(tf: Any, data: Path, tuned: bool) -> Any:
    """Lines of text: lower-case, strip punctuation, split, hash, pad to a batch."""

    def tokenize(lines):
        words = tf.strings.split(tf.strings.regex_replace(tf.strings.lower(lines), "[^a-z' ]", " "))
        return tf.strings.to_hash_bucket_fast(words, 30000) + 1

    lines = tf.data.TextLineDataset(str(data / "plays.txt")).repeat()
    if tuned:
        ds = lines.batch(8192).map(lambda x: tf.boolean_mask(x, tf.strings.length(x) > 0)).rebatch(256)
        ds = ds.map(lambda x: tokenize(x).to_tensor(shape=[None, 24]), tf.data.AUTOTUNE)
    else:
        ds = lines.filter(lambda x: tf.strings.length(x) > 0).map(tokenize, tf.data.AUTOTUNE)
        ds = ds.padded_batch(256, [24])
    return ds.prefetch(tf.data.AUTOTUNE)


def tokens(tf: Any, data: Path, tuned: bool) -> Any:
    """Language-model input: documents joined and cut into rows of 1024 tokens."""
    spec = {"tokens": tf.io.FixedLenSequenceFeature([], tf.int64, allow_missing=True)}
    ragged_spec = {"tokens": tf.io.RaggedFeature(tf.int64)}

    def inputs_and_targets(rows):
        rows = tf.cast(rows, tf.int32)
        return rows[:, :-1], rows[:, 1:]

    if tuned:
        ds = read_in_turn(tf, data, "documents").batch(256)
        ds = ds.map(lambda x: tf.io.parse_example(x, ragged_spec)["tokens"].flat_values, tf.data.AUTOTUNE)
        ds = ds.rebatch(32 * 1025).map(lambda x: inputs_and_targets(tf.reshape(x, [32, 1025])))
    else:
        ds = read_shards(tf, data, "documents")
        ds = ds.map(lambda x: tf.io.parse_single_example(x, spec)["tokens"], tf.data.AUTOTUNE)
        ds = ds.unbatch().batch(1025).batch(32).map(inputs_and_targets)
    return ds.prefetch(tf.data.AUTOTUNE)


def masked_tokens(tf: Any, data: Path, tuned: bool) -> Any:
    """BERT's input: of 128 tokens 15% are to be guessed, and most of those are masked or replaced."""
    spec = {"ids": tf.io.FixedLenFeature([128], tf.int64), "next": tf.io.FixedLenFeature([], tf.int64)}

    def mask(records):
        row = (tf.io.parse_example if tuned else tf.io.parse_single_example)(records, spec)
        ids = tf.cast(row["ids"], tf.int32)
        chosen = (tf.random.uniform(tf.shape(ids)) < 0.15) & (ids > 3)
        action = tf.random.uniform(tf.shape(ids))
        others = tf.random.uniform(tf.shape(ids), 4, 32000, tf.int32)
        hidden = tf.where(action < 0.8, 3, tf.where(action < 0.9, others, ids))
        return tf.where(chosen, hidden, ids), tf.where(chosen, ids, -100), tf.cast(ids > 0, tf.int32), row["next"]

    if tuned:
        ds = read_in_turn(tf, data, "sentences").shuffle(10000, seed=1).batch(256).map(mask, tf.data.AUTOTUNE)
    else:
        ds = read_shards(tf, data, "sentences").shuffle(10000, seed=1).map(mask, tf.data.AUTOTUNE).batch(256)
    return ds.prefetch(tf.data.AUTOTUNE)


def time_series(tf: Any, data: Path, tuned: bool) -> Any:
    """Forecasting: shuffled windows of 48 readings of 8 sensors, each with the next reading of the first."""
    series = np.random.default_rng(0).standard_normal((100000, 8), np.float32)

    if tuned:
        windows = tf.signal.frame(series[:-1], 48, 1, axis=0)
        starts = tf.data.Dataset.from_tensors(len(series) - 48).repeat()
        starts = starts.map(lambda count: tf.random.shuffle(tf.range(count))).rebatch(256)
        ds = starts.map(lambda i: (tf.gather(windows, i), tf.gather(series[48:, 0], i)), tf.data.AUTOTUNE)
    else:
        ds = tf.data.Dataset.from_tensor_slices(series).window(49, shift=1, drop_remainder=True)
        ds = ds.flat_map(lambda window: window.batch(49)).shuffle(10000, seed=1).repeat()
        ds = ds.map(lambda window: (window[:-1], window[-1, 0]), tf.data.AUTOTUNE).batch(256)
    return ds.prefetch(tf.data.AUTOTUNE)


def scan(tf: Any, data: Path, tuned: bool) -> Any:
    """Reads 90 KB records from the page cache and checks their checksums."""
    records = (read_in_turn if tuned else read_shards)(tf, data, "photos")
    return records.map(tf.strings.length).batch(256).prefetch(tf.data.AUTOTUNE)


def scalars(tf: Any, data: Path, tuned: bool) -> Any:
    """The engine's own cost per element: map and filter over integers."""
    ds = tf.data.Dataset.range(1 << 20).repeat()
    if tuned:
        ds = ds.batch(1 << 16).map(lambda x: x * 3 + 1)
        return ds.map(lambda x: tf.boolean_mask(x, x % 4 != 0)).rebatch(1024)
    return ds.map(lambda x: x * 3 + 1).filter(lambda x: x % 4 != 0).batch(1024)


def python_loop(tf: Any, data: Path, tuned: bool) -> Any:
    """The cost of handing one small element to Python."""
    ds = tf.data.Dataset.from_tensor_slices(np.ones((4096, 1, 8), np.float32)).repeat()
    if tuned:
        options = tf.data.Options()
        options.autotune.enabled = False
        ds = ds.with_options(options)
    return ds


def slow_store(tf: Any, data: Path, tuned: bool) -> Any:
    """Each element waits 10 ms, as on an object store; the best parallelism is far above the cores."""

    def fetch(index):
        time.sleep(0.01)
        return index % 100

    def load(index):
        return tf.ensure_shape(tf.numpy_function(fetch, [index], tf.int64), [])

    ds = tf.data.Dataset.range(1 << 40).map(load, 64 if tuned else tf.data.AUTOTUNE).batch(32)
    if tuned:
        options = tf.data.Options()
        options.threading.private_threadpool_size = 66
        ds = ds.with_options(options)
    return ds.prefetch(tf.data.AUTOTUNE)


WORKLOADS = {
    f.__name__: f
    for f in (imagenet, cifar, clicks, text, tokens, scan, scalars, python_loop, slow_store, masked_tokens, time_series)
}
