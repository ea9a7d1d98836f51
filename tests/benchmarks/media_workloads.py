"""More pipelines of images and sound, in the two forms of workloads.py."""

from __future__ import annotations

import io
import wave
from pathlib import Path
from typing import Any

import numpy as np
from inputs import example, write_shards
from workloads import MEAN, STDDEV, normalize_quickly, random_crop_of_jpeg, read_in_turn, read_shards

SAMPLE_RATE = 16000


def _clip(rng: np.random.Generator) -> bytes:
    """One second of a tone in noise."""
    samples = 8000 * np.sin(np.arange(SAMPLE_RATE) * rng.uniform(0.02, 0.5)) + rng.normal(0, 1000, SAMPLE_RATE)
    file = io.BytesIO()
    with wave.open(file, "wb") as writer:
        writer.setparams((1, 2, SAMPLE_RATE, 0, "NONE", ""))
        writer.writeframes(samples.astype("<i2").tobytes())
    return example({"audio": [file.getvalue()], "label": [int(rng.integers(35))]})


def _scene(rng: np.random.Generator, photo: Path) -> bytes:
    count = int(rng.integers(4, 12))
    boxes = np.sort(rng.random((count, 2, 2)), axis=1)
    labels = rng.integers(1, 81, count)
    return example({"image": [photo.read_bytes()], "boxes": boxes.ravel().tolist(), "labels": labels.tolist()})


def write_inputs(folder: Path, sources: Path) -> None:
    rng = np.random.default_rng(0)
    write_shards(folder, "clips", (_clip(rng) for _ in range(128)), copies=16)
    write_shards(folder, "scenes", (_scene(rng, p) for p in sorted((sources / "photos").glob("*.jpg"))), copies=2)


def _parse_photo(tf: Any, record: Any) -> Any:
    spec = {"image": tf.io.FixedLenFeature([], tf.string), "label": tf.io.FixedLenFeature([], tf.int64)}
    return tf.io.parse_single_example(record, spec)


def evaluation(tf: Any, data: Path, tuned: bool) -> Any:
    """ImageNet's validation input: the shorter side resized to 256 with antialiasing, and the central 224 x 224."""

    def prepare(record: Any) -> Any:
        parsed = _parse_photo(tf, record)
        image = tf.io.decode_jpeg(parsed["image"], channels=3)
        size = tf.cast(tf.shape(image)[:2], tf.float32)
        size = tf.cast(tf.round(size * 256 / tf.reduce_min(size)), tf.int32)
        image = tf.image.resize(image, size, antialias=True)
        image = tf.image.crop_to_bounding_box(image, (size[0] - 224) // 2, (size[1] - 224) // 2, 224, 224)
        return (image - MEAN) / STDDEV, parsed["label"]

    def crop_first(record: Any) -> Any:
        """Decodes and resizes only the centre, which moves it by a fraction of a pixel."""
        parsed = _parse_photo(tf, record)
        size = tf.image.extract_jpeg_shape(parsed["image"])[:2]
        side = tf.reduce_min(size) * 224 // 256
        window = tf.concat([(size - side) // 2, [side, side]], 0)
        image = tf.image.decode_and_crop_jpeg(parsed["image"], window, channels=3)
        return normalize_quickly(tf.image.resize(image, [224, 224], antialias=True)), parsed["label"]

    ds = read_in_turn(tf, data, "photos").map(crop_first if tuned else prepare, tf.data.AUTOTUNE)
    return ds.batch(64).prefetch(tf.data.AUTOTUNE)


def jitter(tf: Any, data: Path, tuned: bool) -> Any:
    """Contrastive training input: a random crop and flip, then random brightness, contrast, saturation and hue."""

    def prepare(record: Any) -> Any:
        parsed = _parse_photo(tf, record)
        image = random_crop_of_jpeg(tf, parsed["image"], tuned)
        image = tf.image.random_flip_left_right(tf.image.resize(image, [224, 224]))
        image = image * (1 / 255) if tuned else image / 255
        image = tf.image.random_brightness(image, 0.2)
        image = tf.image.random_contrast(image, 0.6, 1.4)
        image = tf.image.random_saturation(image, 0.6, 1.4)
        image = tf.image.random_hue(image, 0.1)
        if tuned:
            return tf.raw_ops.ClipByValue(t=image, clip_value_min=0.0, clip_value_max=1.0), parsed["label"]
        return tf.clip_by_value(image, 0, 1), parsed["label"]

    records = read_shards(tf, data, "photos").shuffle(512, seed=1)
    return records.map(prepare, tf.data.AUTOTUNE).batch(64).prefetch(tf.data.AUTOTUNE)


def audio(tf: Any, data: Path, tuned: bool) -> Any:
    """Keyword spotting: one second of WAV to 80 log-mel bands, for 25 ms frames that are 10 ms apart."""
    spec = {"audio": tf.io.FixedLenFeature([], tf.string), "label": tf.io.FixedLenFeature([], tf.int64)}
    to_mel = tf.signal.linear_to_mel_weight_matrix(80, 257, SAMPLE_RATE, 20.0, 7600.0)

    def samples_of(file: Any) -> Any:
        return tf.audio.decode_wav(file, desired_channels=1, desired_samples=SAMPLE_RATE).audio

    def log_mel(magnitudes: Any) -> Any:
        return tf.math.log(tf.matmul(magnitudes, to_mel) + 1e-6)

    def prepare(record: Any) -> Any:
        parsed = tf.io.parse_single_example(record, spec)
        spectrum = tf.signal.stft(tf.squeeze(samples_of(parsed["audio"]), -1), 400, 160, 512)
        return log_mel(tf.abs(spectrum)), parsed["label"]

    def in_one_kernel(record: Any) -> Any:
        parsed = tf.io.parse_single_example(record, spec)
        magnitudes = tf.raw_ops.AudioSpectrogram(input=samples_of(parsed["audio"]), window_size=400, stride=160)
        return log_mel(tf.squeeze(magnitudes, 0)), parsed["label"]

    records = (read_in_turn if tuned else read_shards)(tf, data, "clips")
    return records.map(in_one_kernel if tuned else prepare, tf.data.AUTOTUNE).batch(64).prefetch(tf.data.AUTOTUNE)


def detection(tf: Any, data: Path, tuned: bool) -> Any:
    """Images flipped with their boxes, fitted into 512 x 512, normalized, and padded to a batch with the boxes."""
    spec = {
        "image": tf.io.FixedLenFeature([], tf.string),
        "boxes": tf.io.VarLenFeature(tf.float32),
        "labels": tf.io.VarLenFeature(tf.int64),
    }
    dense_spec = spec | {
        "boxes": tf.io.FixedLenSequenceFeature([4], tf.float32, allow_missing=True),
        "labels": tf.io.FixedLenSequenceFeature([], tf.int64, allow_missing=True),
    }

    def random_flip(image: Any, boxes: Any) -> Any:
        def flipped() -> Any:
            top, left, bottom, right = tf.unstack(boxes, axis=1)
            return tf.image.flip_left_right(image), tf.stack([top, 1 - right, bottom, 1 - left], axis=1)

        return tf.cond(tf.random.uniform([]) < 0.5, flipped, lambda: (image, boxes))

    def fit(image: Any, boxes: Any) -> Any:
        image = tf.image.resize(image, [512, 512], preserve_aspect_ratio=True)
        return image, boxes * tf.tile(tf.cast(tf.shape(image)[:2], tf.float32), [2])

    def prepare(record: Any) -> Any:
        parsed = tf.io.parse_single_example(record, spec)
        boxes = tf.reshape(tf.sparse.to_dense(parsed["boxes"]), [-1, 4])
        image, boxes = fit(*random_flip(tf.io.decode_jpeg(parsed["image"], channels=3), boxes))
        return (image - MEAN) / STDDEV, boxes, tf.sparse.to_dense(parsed["labels"])

    def padded(record: Any) -> Any:
        """Normalizes whole rows at a time, and pads in the parallel stage."""
        parsed = tf.io.parse_single_example(record, dense_spec)
        image, boxes = fit(*random_flip(tf.io.decode_jpeg(parsed["image"], channels=3), parsed["boxes"]))
        height, samples = tf.shape(image)[0], 3 * tf.shape(image)[1]
        mean, scale = tf.constant(MEAN * 512)[:samples], (1 / tf.constant(STDDEV * 512))[:samples]
        rows = tf.pad((tf.reshape(image, [height, -1]) - mean) * scale, [[0, 512 - height], [0, 3 * 512 - samples]])
        missing = 100 - tf.shape(boxes)[0]
        boxes, labels = tf.pad(boxes, [[0, missing], [0, 0]]), tf.pad(parsed["labels"], [[0, missing]])
        return tf.reshape(rows, [512, 512, 3]), boxes, labels

    records = read_shards(tf, data, "scenes").shuffle(256, seed=1)
    if tuned:
        ds = records.map(padded, tf.data.AUTOTUNE).batch(8)
    else:
        ds = records.map(prepare, tf.data.AUTOTUNE).padded_batch(8, ([512, 512, 3], [100, 4], [100]))
    return ds.prefetch(tf.data.AUTOTUNE)


WORKLOADS = {f.__name__: f for f in (evaluation, jitter, audio, detection)}
