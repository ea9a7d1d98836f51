"""Pipelines of other shapes: augmentation, geometry, tables and sequences, in the two forms of workloads.py."""

from __future__ import annotations

import gzip
from pathlib import Path
from typing import Any

import numpy as np


def shards(data: Path, name: str) -> list[str]:
    return sorted(map(str, data.glob(f"{name}-*.tfrecord")))


def photos(tf: Any, data: Path) -> Any:
    spec = {"image": tf.io.FixedLenFeature([], tf.string), "label": tf.io.FixedLenFeature([], tf.int64)}
    return tf.data.TFRecordDataset(shards(data, "photos")).repeat().map(lambda r: tf.io.parse_single_example(r, spec))


def documents(tf: Any, data: Path) -> Any:
    spec = {"tokens": tf.io.FixedLenSequenceFeature([], tf.int64, allow_missing=True)}
    records = tf.data.TFRecordDataset(shards(data, "documents")).repeat()
    return records.map(lambda r: tf.cast(tf.io.parse_single_example(r, spec)["tokens"], tf.int32), tf.data.AUTOTUNE)


def thumbnails(tf: Any, data: Path, side: int, count: int = 256) -> Any:
    """Decoded pictures in memory, so that only the augmentation is measured."""
    small = np.load(data / "thumbnails.npy")[:count]
    return tf.data.Dataset.from_tensor_slices(small.repeat(side // 32, 1).repeat(side // 32, 2)).repeat()


def made_once(path: Path, write: Any) -> str:
    if not path.exists():
        partial = path.with_name(path.name + ".partial")
        write(partial)
        partial.rename(path)
    return str(path)


def randaugment(tf: Any, data: Path, tuned: bool) -> Any:
    """Two of eight operations, chosen at random, on 224 x 224 pictures."""

    def blend(a, b, factor):
        a, b = tf.cast(a, tf.float32), tf.cast(b, tf.float32)
        return tf.cast(tf.clip_by_value(a + factor * (b - a), 0.0, 255.0), tf.uint8)

    def warp(image, matrix):
        return tf.raw_ops.ImageProjectiveTransformV3(
            images=image[None], transforms=[matrix], output_shape=[224, 224], fill_value=128.0, interpolation="BILINEAR"
        )[0]

    def equalize(image):
        def channel(values):
            values = tf.cast(values, tf.int32)
            counts = tf.histogram_fixed_width(values, [0, 255], nbins=256)
            return tf.cast(tf.gather(tf.cumsum(counts) * 255 // (224 * 224), values), tf.uint8)

        return tf.stack([channel(image[:, :, c]) for c in range(3)], 2)

    def stretch(image):
        values = tf.cast(image, tf.float32)
        low, high = tf.reduce_min(values, [0, 1]), tf.reduce_max(values, [0, 1])
        return tf.cast((values - low) * (255 / tf.maximum(high - low, 1)), tf.uint8)

    def sharpen(image):
        kernel = tf.tile(
            tf.constant([[1, 1, 1], [1, 5, 1], [1, 1, 1]], tf.float32)[:, :, None, None] / 13, [1, 1, 3, 1]
        )
        smooth = tf.nn.depthwise_conv2d(tf.cast(image, tf.float32)[None], kernel, [1, 1, 1, 1], "SAME")[0]
        return blend(smooth, image, 1.7)

    operations = [
        equalize,
        stretch,
        sharpen,
        lambda x: warp(x, [0.94, -0.34, 45.0, 0.34, 0.94, -31.0, 0.0, 0.0]),
        lambda x: warp(x, [1.0, 0.2, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0]),
        lambda x: tf.where(x < 128, x, 255 - x),
        lambda x: tf.bitwise.left_shift(tf.bitwise.right_shift(x, 3), 3),
        lambda x: blend(tf.image.grayscale_to_rgb(tf.image.rgb_to_grayscale(x)), x, 1.4),
    ]

    def augment(image):
        for _ in range(2):
            choice = tf.random.uniform([], 0, len(operations), tf.int32)
            image = tf.switch_case(choice, [lambda f=f, x=image: f(x) for f in operations])
        return image

    return thumbnails(tf, data, 224).map(augment, tf.data.AUTOTUNE).batch(64).prefetch(tf.data.AUTOTUNE)


def blur(tf: Any, data: Path, tuned: bool) -> Any:
    """A separable Gaussian blur of random width, as in contrastive learning."""

    def one(image):
        weights = tf.exp(-(tf.range(-11.0, 12.0) ** 2) / (2 * tf.random.uniform([], 0.1, 2.0) ** 2))
        weights = tf.tile((weights / tf.reduce_sum(weights))[:, None, None], [1, 3, 1])
        image = tf.image.convert_image_dtype(image, tf.float32)[None]
        image = tf.nn.depthwise_conv2d(image, weights[None], [1, 1, 1, 1], "SAME")
        return tf.nn.depthwise_conv2d(image, weights[:, None], [1, 1, 1, 1], "SAME")[0]

    return thumbnails(tf, data, 224).map(one, tf.data.AUTOTUNE).batch(32).prefetch(tf.data.AUTOTUNE)


def mixup(tf: Any, data: Path, tuned: bool) -> Any:
    """Whole batches blended with themselves reversed, put channels first and narrowed to float16."""

    def mix(images):
        images = tf.cast(images, tf.float32) / 127.5 - 1
        share = tf.random.uniform([64, 1, 1, 1])
        return tf.cast(tf.transpose(share * images + (1 - share) * images[::-1], [0, 3, 1, 2]), tf.float16)

    return thumbnails(tf, data, 224).batch(64, True).map(mix, tf.data.AUTOTUNE).prefetch(tf.data.AUTOTUNE)


def segmentation(tf: Any, data: Path, tuned: bool) -> Any:
    """A picture and its mask, scaled at random, padded, cropped and flipped together."""

    def prepare(row):
        image = tf.io.decode_jpeg(row["image"], channels=3)
        mask = image[:, :, :1] // 16
        size = tf.cast(tf.cast(tf.shape(image)[:2], tf.float32) * tf.random.uniform([], 0.5, 1.5), tf.int32)
        both = [tf.image.resize(image, size), tf.cast(tf.image.resize(mask, size, "nearest"), tf.float32)]
        both = tf.image.pad_to_bounding_box(
            tf.concat(both, -1), 0, 0, tf.maximum(size[0], 320), tf.maximum(size[1], 320)
        )
        both = tf.image.random_flip_left_right(tf.image.random_crop(both, [320, 320, 4]))
        return both[..., :3] / 255, tf.cast(both[..., 3], tf.int32)

    return photos(tf, data).map(prepare, tf.data.AUTOTUNE).batch(16).prefetch(tf.data.AUTOTUNE)


def volumes(tf: Any, data: Path, tuned: bool) -> Any:
    """Medical scans: crop, flip, turn, standardize and add noise."""
    scans = np.random.default_rng(0).integers(0, 2000, (8, 96, 96, 96, 1), dtype=np.int16)

    def prepare(scan):
        scan = tf.cast(tf.image.random_crop(scan, [64, 64, 64, 1]), tf.float32)
        scan = tf.transpose(tf.reverse(scan, [2]), [2, 0, 1, 3])
        scan = (scan - tf.reduce_mean(scan)) / tf.math.reduce_std(scan)
        return scan + tf.random.normal(tf.shape(scan), stddev=0.1)

    ds = tf.data.Dataset.from_tensor_slices(scans).repeat()
    return ds.map(prepare, tf.data.AUTOTUNE).batch(4).prefetch(tf.data.AUTOTUNE)


def digits(tf: Any, data: Path, tuned: bool) -> Any:
    """The first pipeline of every tutorial: normalize, cache, shuffle, batch."""
    images = np.load(data / "thumbnails.npy")[:20000, :28, :28, :1]
    ds = tf.data.Dataset.from_tensor_slices((images, np.arange(20000) % 10))
    if tuned:
        ds = ds.shuffle(20000).repeat().batch(128).map(lambda x, y: (tf.cast(x, tf.float32) / 255, y), tf.data.AUTOTUNE)
        return ds.prefetch(tf.data.AUTOTUNE)
    ds = ds.map(lambda x, y: (tf.cast(x, tf.float32) / 255, y), tf.data.AUTOTUNE)
    return ds.cache().shuffle(20000).repeat().batch(128).prefetch(tf.data.AUTOTUNE)


def table(tf: Any, data: Path, tuned: bool) -> Any:
    """A CSV file of 12 numbers and 4 categories, which are looked up and made one-hot."""

    def write(path):
        rng = np.random.default_rng(0)
        rows = zip(rng.normal(50, 20, (100000, 12)).round(3).tolist(), rng.integers(0, 30, (100000, 4)).tolist())
        path.write_text("".join(",".join([*map(str, a), *(f"kind{k}" for k in b)]) + "\n" for a, b in rows))

    path, defaults = made_once(data / "table.csv", write), [0.0] * 12 + [""] * 4
    kinds = tf.lookup.KeyValueTensorInitializer([f"kind{k}" for k in range(30)], list(range(30)))
    kinds = tf.lookup.StaticHashTable(kinds, -1)

    def prepare(*columns):
        return (tf.stack(columns[:12], -1) - 50) / 20, tf.one_hot(kinds.lookup(tf.stack(columns[12:], -1)), 30)

    if tuned:
        ds = tf.data.TextLineDataset(path).repeat().batch(512)
        ds = ds.map(lambda lines: prepare(*tf.io.decode_csv(lines, defaults)), tf.data.AUTOTUNE)
    else:
        ds = tf.data.experimental.CsvDataset(path, defaults).repeat().map(prepare, tf.data.AUTOTUNE).batch(512)
    return ds.prefetch(tf.data.AUTOTUNE)


def buckets(tf: Any, data: Path, tuned: bool) -> Any:
    """Documents batched with others of like length."""
    ds = documents(tf, data).map(lambda x: x[:1023], tf.data.AUTOTUNE).filter(lambda x: tf.size(x) > 20)
    ds = ds.bucket_by_sequence_length(tf.size, [128, 256, 512, 1024], [32] * 5, pad_to_bucket_boundary=True)
    return ds.prefetch(tf.data.AUTOTUNE)


def span_corruption(tf: Any, data: Path, tuned: bool) -> Any:
    """T5's objective: random spans of a document replaced by sentinels."""

    def lengths(total, count):
        starts = tf.pad(tf.random.shuffle(tf.cast(tf.range(total - 1) < count - 1, tf.int32)), [[1, 0]])
        return tf.math.segment_sum(tf.ones_like(starts), tf.cumsum(starts))

    def keep(tokens, hidden):
        first = tf.logical_and(hidden, tf.logical_not(tf.pad(hidden[:-1], [[1, 0]])))
        tokens = tf.where(first, 32100 - tf.cumsum(tf.cast(first, tf.int32)), tokens)
        return tf.boolean_mask(tokens, tf.logical_or(first, tf.logical_not(hidden)))

    def corrupt(tokens):
        tokens = tokens[:512]
        size = tf.size(tokens)
        noise = tf.maximum(size * 15 // 100, 1)
        spans = tf.maximum(noise // 3, 1)
        ends = tf.cumsum(tf.reshape(tf.stack([lengths(size - noise, spans), lengths(noise, spans)], 1), [-1]))[:-1]
        hidden = tf.cumsum(tf.math.unsorted_segment_sum(tf.ones_like(ends), ends, size)) % 2 == 1
        return keep(tokens, hidden), keep(tokens, tf.logical_not(hidden))

    ds = documents(tf, data).map(corrupt, tf.data.AUTOTUNE)
    return ds.padded_batch(64, ([512], [128])).prefetch(tf.data.AUTOTUNE)


def mixture(tf: Any, data: Path, tuned: bool) -> Any:
    """Sixteen shuffled sources, drawn by weight."""

    def source(seed):
        rows = np.random.default_rng(seed).integers(0, 32000, (4096, 128), dtype=np.int32)
        return tf.data.Dataset.from_tensor_slices(rows).shuffle(1024, seed=seed).repeat()

    ds = tf.data.Dataset.sample_from_datasets(
        [source(i) for i in range(16)], [(i + 1) / 136 for i in range(16)], seed=1
    )
    return ds.batch(256).prefetch(tf.data.AUTOTUNE)


def episodes(tf: Any, data: Path, tuned: bool) -> Any:
    """Robot episodes cut into steps, each with its history and its next actions."""
    rng = np.random.default_rng(0)
    rows = {"state": rng.normal(size=(512, 80, 32)).astype("f4"), "action": rng.normal(size=(512, 80, 7)).astype("f4")}

    def chunk(episode):
        steps = tf.range(tf.shape(episode["action"])[0])[:, None]
        history = tf.gather(episode["state"], tf.maximum(steps + tf.range(-1, 1), 0))
        return history, tf.gather(episode["action"], tf.minimum(steps + tf.range(8), 79))

    ds = tf.data.Dataset.from_tensor_slices(rows).repeat().map(chunk, tf.data.AUTOTUNE)
    ds = ds.unbatch() if tuned else ds.flat_map(lambda *steps: tf.data.Dataset.from_tensor_slices(steps))
    return ds.shuffle(20000, seed=1).batch(256).prefetch(tf.data.AUTOTUNE)


def zipped(tf: Any, data: Path, tuned: bool) -> Any:
    """Compressed shards of documents, cut or padded to one length."""

    def compressed(path):
        return made_once(Path(path + ".gz"), lambda to: to.write_bytes(gzip.compress(Path(path).read_bytes(), 6)))

    files = tf.data.Dataset.from_tensor_slices([compressed(path) for path in shards(data, "documents")]).repeat()
    ds = files.interleave(lambda f: tf.data.TFRecordDataset(f, "GZIP"), 4, 64 if tuned else 1, tf.data.AUTOTUNE)
    if tuned:
        spec = {"tokens": tf.io.RaggedFeature(tf.int64)}
        ds = ds.batch(128).map(
            lambda r: tf.io.parse_example(r, spec)["tokens"].to_tensor(shape=[None, 512]), tf.data.AUTOTUNE
        )
    else:
        spec = {"tokens": tf.io.VarLenFeature(tf.int64)}
        ds = ds.map(lambda r: tf.sparse.to_dense(tf.io.parse_single_example(r, spec)["tokens"])[:512], tf.data.AUTOTUNE)
        ds = ds.padded_batch(128, [512])
    return ds.prefetch(tf.data.AUTOTUNE)


def boxes(tf: Any, data: Path, tuned: bool) -> Any:
    """A detector's targets: 20,000 anchors matched to 16 boxes by overlap."""
    rng = np.random.default_rng(0)

    def corners(*shape):
        low = rng.uniform(0, 0.7, (*shape, 2))
        return np.concatenate([low, low + rng.uniform(0.05, 0.3, (*shape, 2))], -1).astype("f4")

    anchors = tf.constant(corners(20000))

    def area(box):
        return (box[..., 2] - box[..., 0]) * (box[..., 3] - box[..., 1])

    def match(truth):
        a, b = anchors[:, None], truth[None]
        sides = tf.maximum(tf.minimum(a[..., 2:], b[..., 2:]) - tf.maximum(a[..., :2], b[..., :2]), 0.0)
        common = sides[..., 0] * sides[..., 1]
        overlap = common / (area(a) + area(b) - common)
        best = tf.argmax(overlap, 1, tf.int32)
        return tf.gather(truth, best) - anchors, tf.where(tf.reduce_max(overlap, 1) > 0.5, best, -1)

    ds = tf.data.Dataset.from_tensor_slices(corners(256, 16)).repeat()
    return ds.map(match, tf.data.AUTOTUNE).batch(8).prefetch(tf.data.AUTOTUNE)


def points(tf: Any, data: Path, tuned: bool) -> Any:
    """Point clouds: sampled, turned, and joined to their nearest neighbours."""
    clouds = np.random.default_rng(0).normal(size=(128, 2048, 3)).astype("f4")

    def prepare(cloud):
        angle = tf.random.uniform([], 0, 6.283)
        turn = [[tf.cos(angle), -tf.sin(angle), 0.0], [tf.sin(angle), tf.cos(angle), 0.0], [0.0, 0.0, 1.0]]
        cloud = tf.matmul(tf.random.shuffle(cloud)[:512], turn)
        distance = tf.reduce_sum(tf.square(cloud[:, None] - cloud[None]), -1)
        return cloud, tf.math.top_k(-distance, 16).indices

    ds = tf.data.Dataset.from_tensor_slices(clouds).repeat()
    return ds.map(prepare, tf.data.AUTOTUNE).batch(16).prefetch(tf.data.AUTOTUNE)


def alignments(tf: Any, data: Path, tuned: bool) -> Any:
    """Protein sequences, each given to the most similar of a sample."""
    families = np.random.default_rng(0).integers(0, 23, (8, 1000, 64), dtype=np.int32)

    def cluster(rows):
        hot = tf.reshape(tf.one_hot(tf.random.shuffle(rows), 23), [1000, -1])
        nearest = tf.argmax(tf.matmul(hot[256:], hot[:256], transpose_b=True), 1, tf.int32)
        return tf.math.unsorted_segment_sum(hot[256:], nearest, 256)

    ds = tf.data.Dataset.from_tensor_slices(families).repeat()
    return ds.map(cluster, tf.data.AUTOTUNE).batch(2).prefetch(tf.data.AUTOTUNE)


def spectra(tf: Any, data: Path, tuned: bool) -> Any:
    """One transform of a whole second of sound."""
    clips = np.random.default_rng(0).normal(size=(256, 16000)).astype("f4")
    ds = tf.data.Dataset.from_tensor_slices(clips).repeat().batch(32)
    ds = ds.map(lambda x: tf.abs(tf.signal.fft(tf.cast(x, tf.complex64))[:, :8000]), tf.data.AUTOTUNE)
    return ds.prefetch(tf.data.AUTOTUNE)


def generator(tf: Any, data: Path, tuned: bool) -> Any:
    """Rows from a Python generator."""
    rows = np.random.default_rng(0).normal(size=(4096, 64)).astype("f4")
    signature = tf.TensorSpec([64], tf.float32), tf.TensorSpec([], tf.int64)
    ds = tf.data.Dataset.from_generator(lambda: zip(rows, range(4096)), output_signature=signature)
    return ds.repeat().batch(128).prefetch(tf.data.AUTOTUNE)


WORKLOADS = {
    f.__name__: f
    for f in (
        randaugment,
        blur,
        mixup,
        segmentation,
        volumes,
        digits,
        table,
        buckets,
        span_corruption,
        mixture,
        episodes,
        zipped,
        boxes,
        points,
        alignments,
        spectra,
        generator,
    )
}
