"""The parsers and decoders of tf.io, and the Example messages."""

from __future__ import annotations

import gzip
import zlib
from typing import Any

import numpy as np
from draw import ALL, Draw, Trial

_KINDS = {"int64": "int64_list", "float32": "float_list", "string": "bytes_list"}
_FIELDS = ("", "1", "-2", " 3 ", "4.5", "1e3", "NA", "x", '"5"', '"a,b"', '"q""q"', '""', "é")


def _feature(tf: Any, draw: Draw, dtype: str, size: int) -> Any:
    return tf.train.Feature(**{_KINDS[dtype]: {"value": draw.array([size], dtype, extremes=True).tolist()}})


def _sizes(draw: Draw) -> list[int]:
    """The sizes that a trial's lists have: mostly alike, so that dense features can be parsed."""
    return draw.choice([[1], [2], [2], [0, 2, 4], [0, 1, 2, 3]])


def _records(draw: Draw, make: Any) -> Any:
    shape = draw.shape(0, 1, 4)
    messages = [make().SerializeToString(deterministic=True) for _ in range(int(np.prod(shape)))]
    return np.array(messages, object).reshape(shape)


def _description(tf: Any, draw: Draw, dtype: str, in_sequence: bool) -> Any:
    shape, splits = draw.choice([[], [1], [2], [2], [1, 2]]), draw.choice([tf.int32, tf.int64])
    choices = [
        tf.io.VarLenFeature(dtype),
        tf.io.RaggedFeature(dtype, row_splits_dtype=splits),
        tf.io.FixedLenSequenceFeature(shape, dtype, allow_missing=draw.flag() or not in_sequence),
    ]
    if not in_sequence:
        choices.append(tf.io.FixedLenFeature(shape, dtype, draw.array(shape, dtype) if draw.flag() else None))
    return draw.choice(choices)


def example(tf: Any, draw: Draw) -> Trial:
    dtypes, sizes = {key: draw.choice(list(_KINDS)) for key in "ab"}, _sizes(draw)

    def make() -> Any:
        values = {k: _feature(tf, draw, t, draw.choice(sizes)) for k, t in dtypes.items() if draw.random() < 0.9}
        return tf.train.Example(features={"feature": values})

    features = {key: _description(tf, draw, dtype, False) for key, dtype in dtypes.items()}
    return Trial(lambda x: tf.io.parse_example(x, features), [_records(draw, make)], f"{features}")


def sequence_example(tf: Any, draw: Draw) -> Trial:
    dtype, sizes = draw.choice(list(_KINDS)), _sizes(draw)

    def make() -> Any:
        message = tf.train.SequenceExample()
        if draw.random() < 0.9:
            message.context.feature["c"].CopyFrom(_feature(tf, draw, dtype, 1))
        if draw.random() < 0.9:
            steps = [_feature(tf, draw, dtype, draw.choice(sizes)) for _ in range(draw.randint(0, 3))]
            message.feature_lists.feature_list["s"].feature.extend(steps)
        return message

    fixed = tf.io.FixedLenFeature([], dtype, draw.array([], dtype))
    context = {"c": draw.choice([fixed, tf.io.VarLenFeature(dtype), tf.io.RaggedFeature(dtype)])}
    lists = {"s": _description(tf, draw, dtype, True)}
    records = _records(draw, make)
    parse = tf.io.parse_sequence_example if records.ndim else tf.io.parse_single_sequence_example
    return Trial(lambda x: parse(x, context, lists), [records], f"{context} {lists}")


def composed_features(tf: Any, draw: Draw) -> Trial:
    def make() -> Any:
        lengths = draw.array([draw.randint(1, 3)], "int64", 1, 2) * 2
        limits = np.cumsum(lengths)
        lists = {
            "values": draw.array([limits[-1]], "int64"),
            "weights": draw.array([limits[-1]], "int64"),
            "indices": draw.sample(range(20), limits[-1]),
            "RowLengths": lengths,
            "RowLimits": limits,
            "RowStarts": limits - lengths,
            "RowSplits": [0, *limits],
            "ValueRowIds": np.repeat(range(len(lengths)), lengths),
        }
        return tf.train.Example(features={"feature": {k: {"int64_list": {"value": v}} for k, v in lists.items()}})

    ragged = tf.io.RaggedFeature
    kind = draw.choice(["RowLengths", "RowLimits", "RowStarts", "RowSplits", "ValueRowIds"])
    partition = draw.choice([getattr(ragged, kind)(kind)] * 3 + [ragged.UniformRowLength(2)])
    features = {
        "ragged": ragged(tf.int64, "values", [partition], validate=draw.flag()),
        "sparse": tf.io.SparseFeature("indices", "weights", tf.int64, 20, draw.flag()),
    }
    return Trial(lambda x: tf.io.parse_example(x, features), [_records(draw, make)], f"{features}")


def message_bytes(tf: Any, draw: Draw) -> Trial:
    feature = _feature(tf, draw, draw.choice(list(_KINDS)), draw.choice([0, 1, 3, 100]))
    message = tf.train.Example(features={"feature": {"é": feature}})
    return Trial(lambda: (tf.constant(message.SerializeToString()), tf.constant(str(feature))))


def decode_csv(tf: Any, draw: Draw) -> Trial:
    width = draw.randint(1, 3)
    shape = draw.shape(0, 1, 2)
    lines = [",".join(draw.choices(_FIELDS, k=width)).encode() for _ in range(int(np.prod(shape)))]
    columns = sorted(draw.sample(range(width), draw.randint(1, width))) if draw.flag() else None
    defaults = [draw.choice(["d", [""], [""], [0.5], 7]) for _ in columns or range(width)]
    arguments = defaults, ",", draw.random() < 0.8, draw.choice(["", "NA"]), columns
    return Trial(lambda x: tf.io.decode_csv(x, *arguments), [np.array(lines, object).reshape(shape)], f"{arguments}")


def decode_raw(tf: Any, draw: Draw) -> Trial:
    dtype = draw.choice(["uint8", "int8", "uint16", "int16", "int32", "int64", "float16", "float32", "float64"])
    shape, size = draw.shape(0, 2, 3), draw.choice([0, 6, 8, 16])
    values = np.array([draw.randbytes(size) for _ in range(int(np.prod(shape)))], object).reshape(shape)
    arguments = dtype, draw.flag(), draw.choice([None, None, 8, 24])
    return Trial(lambda x: tf.io.decode_raw(x, *arguments), [values], f"{arguments}")


def serialized_tensor(tf: Any, draw: Draw) -> Trial:
    def round_trip(x: Any) -> Any:
        serialized = tf.io.serialize_tensor(x)
        return serialized, tf.io.parse_tensor(serialized, x.dtype)

    return Trial(round_trip, [draw.array(draw.shape(), draw.choice(ALL), extremes=True)])


def base64(tf: Any, draw: Draw) -> Trial:
    pad = draw.flag()

    def round_trip(x: Any) -> Any:
        text = tf.io.encode_base64(x, pad)
        return text, tf.io.decode_base64(text)

    return Trial(round_trip, [np.array([draw.randbytes(size) for size in range(7)], object)])


def decode_compressed(tf: Any, draw: Draw) -> Trial:
    kind = draw.choice(["", "ZLIB", "GZIP"])
    pack: Any = {"": bytes, "ZLIB": zlib.compress, "GZIP": gzip.compress}[kind]
    values = [pack(draw.randbytes(draw.randint(0, 9)) * draw.choice([1, 1000])) for _ in range(3)]
    # Not among the inputs, which must be the same everywhere: the packed bytes depend on the time and on the zlib.
    return Trial(lambda: tf.io.decode_compressed(values, kind), [], kind)
