"""The ops that sweep.py times, each on the inputs that pipelines give it."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

PHOTOS = Path(__file__).resolve().parents[2] / "examples/images/photos"
SMALL, IMAGE, BOXES, SQUARE, LINE = (64,), (224, 224, 3), (20000, 4), (384, 384), (50000,)
SHAPES = SMALL, IMAGE, BOXES, SQUARE
NUMBERS = "float32", "int32", "int64", "uint8"


class Case(NamedTuple):
    name: str
    function: Callable[..., Any]
    inputs: tuple[Any, ...]
    stride: int  # How many calls go by between two looks at the clock.


@functools.cache
def values(shape: tuple[int, ...], dtype: str = "float32", limit: int = 100) -> np.ndarray:
    """Numbers from 1 to `limit`, which suit every function, or random flags."""
    drawn = np.random.default_rng(len(shape) + limit).uniform(1, limit, shape)
    return drawn > limit / 2 if dtype == "bool" else drawn.astype(dtype)


def case(name: str, function: Callable[..., Any], *inputs: Any) -> Case:
    """A final * on the name marks an op that is slow though its inputs are small."""
    arrays = [np.asarray(each) for each in inputs]
    types = ("string" if a.dtype.kind in "SUO" else a.dtype.name for a in arrays)
    title = " ".join(f"{dtype}{list(a.shape)}".replace(" ", "") for dtype, a in zip(types, arrays))
    is_small = sum(a.nbytes for a in arrays) < 2000 and not name.endswith("*")
    return Case(f"{name.rstrip('*')} {title}", function, inputs, 64 if is_small else 2)


def elementwise(tf: Any) -> Iterator[Case]:
    m = tf.math
    for shape in (SMALL, IMAGE):
        x = values(shape)
        for name in [
            "round",
            "ceil",
            "floor",
            "rint",
            "abs",
            "log",
            "sqrt",
            "cos",
            "sin",
            "square",
            "is_nan",
            "negative",
            "sigmoid",
            "tanh",
        ]:
            yield case(name, getattr(m, name), x)
        yield case("exp", tf.exp, x / 10)
        yield case("relu", tf.nn.relu, x)
        for exponent in (2.0, 3.0, 0.5, 2.2):
            yield case(f"pow {exponent}", lambda x, y=exponent: x**y, x)
        for name in ("real", "imag", "abs"):
            yield case(name, getattr(m, name), values(shape, "complex64"))
        yield case("complex", tf.complex, x, x)
        flags = values(shape, "bool")
        for name in ("logical_and", "logical_or", "logical_xor"):
            yield case(name, getattr(m, name), flags, flags[::-1])
        yield case("logical_not", m.logical_not, flags)
        for dtype in NUMBERS:
            x = values(shape, dtype)
            for name in [
                "add",
                "subtract",
                "multiply",
                "divide",
                "floordiv",
                "floormod",
                "minimum",
                "maximum",
                "equal",
                "less",
            ]:
                yield case(name, getattr(m, name), x, x[::-1])
            yield case("where", tf.where, flags, x, x[::-1])
            yield case("clip_by_value", lambda x: tf.clip_by_value(x, 9, 90), x)
            yield case("saturate_cast", lambda x: tf.saturate_cast(x, tf.int8), x)
            for to in {"float32", "float16", "bfloat16", "float64", "int32", "int64", "uint8", "bool"} - {dtype}:
                yield case(f"cast {to}", lambda x, to=to: tf.cast(x, to), x)
        for name in ("left_shift", "right_shift"):
            for dtype in ("uint8", "int32"):
                yield case(name, lambda x, name=name: getattr(tf.bitwise, name)(x, 3), values(shape, dtype))
    pairs = [(IMAGE, ()), (IMAGE, (3,)), (IMAGE, (224, 224, 1)), (IMAGE, (224, 1, 1)), (BOXES, (20000, 1))]
    for left, right in [*pairs, (SQUARE, (384,)), ((384, 1), (384,)), ((2000, 1, 2), (16, 2)), ((256, 1, 3), (256, 3))]:
        for dtype in ("float32", "uint8"):
            yield case("multiply", tf.multiply, values(left, dtype), values(right, dtype))
        yield case("where", lambda c, x: tf.where(c, x, 0.0), values(right, "bool"), values(left))


def along_axes(tf: Any) -> Iterator[Case]:
    for shape in SHAPES:
        for axis in (None, *range(len(shape)), *([(0, 1)] if len(shape) == 3 else [])):

            def along(name: str, f: Callable[..., Any], dtype: str, axis: Any = axis, shape: Any = shape) -> Case:
                return case(f"{name} {axis}", lambda x: f(x, axis=axis), values(shape, dtype))

            for dtype in ("float32", "int32", "uint8"):
                yield from (along(name, getattr(tf, name), dtype) for name in ("reduce_sum", "reduce_max"))
            for name in ("reduce_min", "reduce_mean", "reduce_prod", "reduce_std"):
                yield along(name, getattr(tf.math, name), "float32")
            yield from (along(name, getattr(tf, name), "bool") for name in ("reduce_all", "reduce_any"))
            if isinstance(axis, int):
                for name in ("argmax", "argmin", "cumsum", "norm"):
                    yield along(name, getattr(tf, name), "float32")
                for dtype in ("float32", "uint8"):
                    yield along("reverse", lambda x, axis: tf.reverse(x, [axis]), dtype)
                    yield along("roll", lambda x, axis: tf.roll(x, 1, axis), dtype)
                    yield along("concat", lambda x, axis: tf.concat([x, x], axis), dtype)
                    yield along("stack", lambda x, axis: tf.stack([x, x], axis + 1), dtype)
                    yield along(
                        "gather", lambda x, axis: tf.gather(x, np.arange(x.shape[axis])[::-1], axis=axis), dtype
                    )
                yield along("repeat", lambda x, axis: tf.repeat(x, 2, axis), "float32")
    for shape in (SMALL, LINE, BOXES, SQUARE):
        for dtype in ("float32", "int64"):
            yield from (case(name, getattr(tf, name), values(shape, dtype, 10**6)) for name in ("sort", "argsort"))
            yield case("top_k", lambda x: tf.math.top_k(x, min(16, x.shape[-1] // 2)), values(shape, dtype, 10**6))


def arrays(tf: Any) -> Iterator[Case]:
    for dtype in ("float32", "uint8"):
        for shape in SHAPES:
            x, rank = values(shape, dtype), len(shape)
            yield case("transpose", tf.transpose, x)
            yield case("pad", lambda x, rank=rank: tf.pad(x, [[4, 4]] + [[1, 0]] * (rank - 1)), x)
            yield case("pad reflect", lambda x, rank=rank: tf.pad(x, [[2, 2]] * rank, "REFLECT"), x)
            yield case("tile", lambda x, rank=rank: tf.tile(x, [1] * (rank - 1) + [3]), x)
            yield case("slice", lambda x: x[..., 1:3], x)
            yield case("slice one", lambda x: x[..., 1], x)
            yield case("slice step", lambda x: x[::2], x)
            yield case("split", lambda x: tf.split(x, [1, -1], -1), x)
            yield case("broadcast_to", lambda x, shape=shape: tf.broadcast_to(x, shape), x[..., :1])
            yield case(f"fill {shape}*", tf.fill, np.int32(shape), x.flat[0])
            yield case("boolean_mask", tf.boolean_mask, x, values(shape[:1], "bool"))
            yield case("shuffle", tf.random.shuffle, x)
        yield case("unstack", lambda x: tf.unstack(x, axis=-1), values(IMAGE, dtype))
        for order in ((2, 0, 1), (1, 0, 2)):
            yield case(f"transpose {order}", lambda x, order=order: tf.transpose(x, order), values(IMAGE, dtype))
    for (size,) in (SMALL, LINE):
        ids, x = values((size,), "int32", 64), values((size,))
        places = values((size, 2), "int32", 384)
        yield case("gather", tf.gather, values((64,)), ids)
        yield case("gather rows", tf.gather, values((64, 32)), ids)
        yield case("gather_nd", tf.gather_nd, values(SQUARE), places)
        yield case("scatter_nd", lambda i, x: tf.scatter_nd(i, x, SQUARE), places, x)
        yield case("tensor_scatter_nd_update", tf.tensor_scatter_nd_update, values(SQUARE), places, x)
        yield case("one_hot", lambda i: tf.one_hot(i, 23), ids)
        yield case(f"range {size}*", tf.range, np.int32(size))
        yield case(f"linspace {size}*", lambda n: tf.linspace(0.0, 1.0, n), np.int32(size))
        yield case("meshgrid*", lambda x: tf.meshgrid(x, x), values((math.isqrt(size),)))
        yield case(f"eye {size}*", tf.eye, np.int32(math.isqrt(size)))
        yield case("where", tf.where, values((size,), "bool"))
        yield case("where", tf.where, values((size // 8, 8), "bool"))
        yield case("unique", tf.unique, values((size,), "int32", 5000))
        yield case("unique_with_counts", tf.unique_with_counts, ids)
        yield case("bincount", tf.math.bincount, ids)
        for data in (ids, x):
            yield case(
                "histogram_fixed_width", lambda x: tf.histogram_fixed_width(x, tf.cast([0, 99], x.dtype), 256), data
            )
        for data in (x, values((size, 3)), values((size, 32))):
            yield case("segment_sum", tf.math.segment_sum, data, np.sort(ids))
            yield case("unsorted_segment_sum", lambda x, i: tf.math.unsorted_segment_sum(x, i, 64), data, ids)


def products_and_signals(tf: Any) -> Iterator[Case]:
    for rows, depth, columns in (
        (3, 3, 3),
        (50176, 3, 3),
        (98, 257, 80),
        (384, 384, 384),
        (1, 512, 512),
        (512, 512, 1),
    ):
        for dtype in ("float32", "float64"):
            yield case("matmul", tf.matmul, values((rows, depth), dtype), values((depth, columns), dtype))
        yield case(
            "matmul transposed",
            functools.partial(tf.matmul, transpose_b=True),
            values((rows, depth)),
            values((columns, depth)),
        )
    yield case("einsum", functools.partial(tf.einsum, "bij,bjk->bik"), values((32, 64, 64)), values((32, 64, 64)))
    yield case("tensordot", lambda x, m: tf.tensordot(x, m, 1), values(IMAGE), values((3, 3)))
    for side in (3, 9):
        same = functools.partial(tf.nn.depthwise_conv2d, strides=[1, 1, 1, 1], padding="SAME")
        yield case("depthwise_conv2d", same, values((1, *IMAGE)), values((side, side, 3, 1)))
    yield case("conv1d", lambda x, f: tf.nn.conv1d(x, f, 1, "SAME"), values((1, 16000, 1)), values((31, 1, 1)))
    s = tf.signal
    for shape in (SMALL, (16000,), (22050,), (100, 512), (1009,)):
        yield from (case(name, getattr(s, name), values(shape, "complex64")) for name in ("fft", "ifft"))
        yield case("rfft", s.rfft, values(shape))
    yield case("ifft2d", s.ifft2d, values((224, 224), "complex64"))
    yield case("fftshift", s.fftshift, values((224, 224), "complex64"))
    for length in (400, 1024, 441):
        yield case(f"stft {length}", lambda x, n=length: s.stft(x, n, 160, n), values((16000,)))
    yield case("mfccs_from_log_mel_spectrograms", s.mfccs_from_log_mel_spectrograms, values((98, 80)))
    sound = values((16000, 1)) / 100
    yield case("encode_wav", lambda x: tf.audio.encode_wav(x, 16000), sound)
    yield case("decode_wav", lambda x: tf.audio.decode_wav(x).audio, tf.audio.encode_wav(sound, 16000).numpy())


def draws(tf: Any) -> Iterator[Case]:
    r, seed = tf.random, np.array([1, 2])
    for shape in (SMALL, IMAGE):
        mark, n = "*" if shape == IMAGE else "", np.int32(shape)
        for name in ("uniform", "normal", "truncated_normal"):
            yield case(f"{name} {shape}{mark}", getattr(r, name), n)
            yield case(f"stateless_{name} {shape}{mark}", getattr(r, f"stateless_{name}"), n, seed)
        for dtype in ("int32", "int64"):
            yield case(f"uniform {dtype} {shape}{mark}", lambda n, dtype=dtype: r.uniform(n, 0, 9, dtype), n)
    yield case("gamma*", lambda n: r.gamma(n, 0.4), np.int32([4096]))
    yield case("stateless_gamma*", lambda n, seed: r.stateless_gamma(n, seed, 0.4), np.int32([4096]), seed)
    yield case("categorical", lambda x: r.categorical(x, 8), values((64, 1000)) / 20)
    yield case("stateless_shuffle", r.experimental.stateless_shuffle, values(LINE), seed)
    yield case("split", r.split, seed)
    yield case("fold_in", lambda seed: r.fold_in(seed, 3), seed)


def images(tf: Any) -> Iterator[Case]:
    i = tf.image
    jpeg = min(PHOTOS.glob("*.jpg")).read_bytes()
    photo = tf.io.decode_jpeg(jpeg).numpy()
    yield case("decode_jpeg", tf.io.decode_jpeg, jpeg)
    yield case("decode_and_crop_jpeg", lambda x: i.decode_and_crop_jpeg(x, [9, 9, 99, 99]), jpeg)
    yield case("extract_jpeg_shape", i.extract_jpeg_shape, jpeg)
    yield case("decode_png", tf.io.decode_png, tf.io.encode_png(photo).numpy())
    yield case("encode_jpeg", tf.io.encode_jpeg, photo)
    for dtype in ("uint8", "float32"):
        x = photo.astype(dtype)
        for method in ("bilinear", "nearest", "bicubic", "area", "lanczos3"):
            yield case(f"resize {method}", lambda x, method=method: i.resize(x, [224, 224], method), x)
        yield case("resize antialias", lambda x: i.resize(x, [224, 224], antialias=True), x)
        yield case("resize_with_pad", lambda x: i.resize_with_pad(x, 224, 224), x)
        yield case("crop_and_resize", lambda x: i.crop_and_resize(x[None], [[0.1, 0.1, 0.8, 0.9]], [0], [224, 224]), x)
        for x in (values((32, 32, 3), dtype), values(IMAGE, dtype)):
            for name in ["flip_left_right", "flip_up_down", "random_flip_left_right", "rot90", "rgb_to_grayscale"]:
                yield case(name, getattr(i, name), x)
            yield case("grayscale_to_rgb", i.grayscale_to_rgb, x[..., :1])
            yield case(
                "convert_image_dtype",
                lambda x: i.convert_image_dtype(x, {"uint8": "float32", "float32": "uint8"}[x.dtype.name]),
                x,
            )
            yield case("random_crop", lambda x: i.random_crop(x, [x.shape[0] - 8, x.shape[1] - 8, 3]), x)
            yield case("central_crop", lambda x: i.central_crop(x, 0.8), x)
            yield case(
                "resize_with_crop_or_pad", lambda x: i.resize_with_crop_or_pad(x, x.shape[0] + 8, x.shape[1] - 8), x
            )
            yield from (
                case(name, lambda x, name=name: getattr(i, name)(x, 0.2), x)
                for name in ("random_brightness", "random_hue")
            )
            for name in ("random_contrast", "random_saturation"):
                yield case(name, lambda x, name=name: getattr(i, name)(x, 0.5, 1.5), x)
            yield case(
                "extract_patches", lambda x: i.extract_patches(x[None], *[[1, 16, 16, 1]] * 2, [1] * 4, "VALID"), x
            )
            for method in ("BILINEAR", "NEAREST"):

                def warp(x: Any, method: str = method) -> Any:
                    turn = [[0.94, -0.34, 4.0, 0.34, 0.94, -3.0, 0.0, 0.0]]
                    return tf.raw_ops.ImageProjectiveTransformV3(
                        images=x[None], transforms=turn, output_shape=x.shape[:2], fill_value=0.0, interpolation=method
                    )

                yield case(f"ImageProjectiveTransformV3 {method}", warp, x)
    whole = np.zeros((1, 0, 4), "float32")
    sample = functools.partial(i.sample_distorted_bounding_box, use_image_if_no_bounding_boxes=True)
    yield case("sample_distorted_bounding_box", lambda n, boxes: tuple(sample(n, boxes)), np.array(IMAGE), whole)


def text_and_records(tf: Any) -> Iterator[Case]:
    s = tf.strings
    words = [f"Word{n}" for n in values((4096,), "int32", 5000)]
    table = tf.lookup.StaticHashTable(
        tf.lookup.KeyValueTensorInitializer(sorted(set(words)), list(range(len(set(words))))), -1
    )
    for count in (1, 512):
        lines = np.array([" ".join(words[n : n + 12]) for n in range(count)], "S")
        for name in ("lower", "strip", "length"):
            yield case(name, getattr(s, name), lines)
        yield case("split", lambda x: s.split(x).flat_values, lines)
        yield case("unicode_split", lambda x: s.unicode_split(x, "UTF-8").flat_values, lines)
        yield case("join", lambda x: s.join([x, x], " "), lines)
        yield case("reduce_join", s.reduce_join, lines)
        yield case("substr", lambda x: s.substr(x, 2, 30), lines)
        yield case("regex_replace", lambda x: s.regex_replace(x, "[0-9]+", "#"), lines)
        yield case("regex_full_match", lambda x: s.regex_full_match(x, ".*7 .*"), lines)
        yield case("to_hash_bucket_fast", lambda x: s.to_hash_bucket_fast(x, 999), lines)
        yield case("to_hash_bucket_strong", lambda x: s.to_hash_bucket_strong(x, 999, [1, 2]), lines)
        yield case("lookup", table.lookup, np.array(words[:count], "S"))
        yield case("to_number", s.to_number, values((count,)).astype("S"))
        yield from (case("as_string", s.as_string, values((count,), dtype)) for dtype in ("float32", "int64"))
        yield case("unicode_encode", lambda x: s.unicode_encode(x, "UTF-8"), values((count, 40), "int32", 5000))
        rows = np.array([",".join(row) for row in values((count, 12)).astype("U")], "S")
        yield case("decode_csv", lambda x: tuple(tf.io.decode_csv(x, [0.0] * 12)), rows)

        t = tf.train
        features = {
            "ids": t.Feature(int64_list=t.Int64List(value=values((128,), "int64", 30000).tolist())),
            "text": t.Feature(bytes_list=t.BytesList(value=[lines[0]])),
        }
        records = np.array([t.Example(features=t.Features(feature=features)).SerializeToString()] * count, object)
        dense = {"ids": tf.io.FixedLenFeature([128], tf.int64), "text": tf.io.FixedLenFeature([], tf.string)}
        yield case("parse_example", lambda x, dense=dense: tf.io.parse_example(x, dense), records)
        sparse = {"ids": tf.io.VarLenFeature(tf.int64)}
        yield case(
            "parse_example to_dense",
            lambda x, sparse=sparse: tf.sparse.to_dense(tf.io.parse_example(x, sparse)["ids"]),
            records,
        )
        lengths = values((count,), "int64", 40)
        ragged = tf.RaggedTensor.from_row_lengths
        yield case("to_tensor", lambda x, n, f=ragged: f(x, n).to_tensor(), values((int(lengths.sum()),)), lengths)
    yield case("decode_raw", lambda x: tf.io.decode_raw(x, tf.float32), values(IMAGE).tobytes())
    yield case("serialize_tensor", tf.io.serialize_tensor, values(IMAGE))
    yield case(
        "parse_tensor", lambda x: tf.io.parse_tensor(x, tf.float32), tf.io.serialize_tensor(values(IMAGE)).numpy()
    )


def cases(tf: Any) -> Iterator[Case]:
    for family in (elementwise, along_axes, arrays, products_and_signals, draws, images, text_and_records):
        yield from family(tf)
