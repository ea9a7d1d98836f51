"""tf.strings."""

from __future__ import annotations

from typing import Any

import numpy as np
from draw import NUMBERS, Draw, Trial

_NUMERALS = ("0", "-7", "+3", " 12 ", "1.5", "-.5e3", "1e40", "1e-50", "0x1F", "inf", "-nan", "4294967295", "1e", "")
_PATTERNS = (r"\s+", "[a-c]", r"[^\w ]", "(a)|(B)", "^.", "", "x*", r"\pL+", "[[:punct:]]", ".*", "é", r"\d")
_ERRORS = ("replace", "ignore", "strict")


def _text(draw: Draw, min_rank: int = 0, max_rank: int = 2) -> Any:
    return draw.array(draw.shape(min_rank, max_rank, 3), "string")


def _filled(shape: list[int], make: Any) -> Any:
    return np.array([make() for _ in range(int(np.prod(shape)))], object).reshape(shape)


def _damaged(draw: Draw, shape: list[int]) -> Any:
    parts = (b"a", b"\x01", b"\xc3\xa9", b"\xe6\xb0\xb4", b"\xf0\x9f\x8c\x8a", b"\xff", b"\xe6\xb0", b"\xed\xa0\x80")
    return _filled(shape, lambda: b"".join(draw.choices(parts, k=draw.randint(0, 4))))


def _call(function: Any, inputs: list[Any], *args: Any, **kwargs: Any) -> Trial:
    return Trial(lambda *tensors: function(*tensors, *args, **kwargs), inputs, f"{args} {kwargs}")


def hash_buckets(tf: Any, draw: Draw) -> Trial:
    count, key = draw.choice([1, 7, 1000, 2**32, 2**63 - 1]), [draw.getrandbits(63), draw.getrandbits(63)]
    s = tf.strings
    return Trial(
        lambda x: (s.to_hash_bucket(x, count), s.to_hash_bucket_fast(x, count), s.to_hash_bucket_strong(x, count, key)),
        [_filled([20], lambda: draw.randbytes(draw.randint(0, draw.choice([20, 70, 300]))))],
    )


def fingerprint(tf: Any, draw: Draw) -> Trial:
    dtype = draw.choice(["string", "int32", "float64", "uint8"])
    return Trial(tf.fingerprint, [draw.array(draw.shape(1, empty=False), dtype)])


def length(tf: Any, draw: Draw) -> Trial:
    return _call(tf.strings.length, [_text(draw)], draw.choice(["BYTE", "UTF8_CHAR"]))


def case_and_strip(tf: Any, draw: Draw) -> Trial:
    encoding, s = draw.choice(["", "utf-8"]), tf.strings
    words = ("ΟΔΟΣ ΣΑΣ", "İi", "ǅ ﬁ ß ŉ", "Привет", "\v a\f", "Aé")
    texts = _filled(draw.shape(0, 2, 3), lambda: draw.choice(words).encode())
    return Trial(lambda x: (s.lower(x, encoding), s.upper(x, encoding), s.strip(x)), [texts], encoding)


def substr(tf: Any, draw: Draw) -> Trial:
    texts, unit = draw.array(draw.shape(0, 2, 3, empty=False), "string"), draw.choice(["BYTE", "UTF8_CHAR"])
    shape = list(texts.shape) if draw.flag() else []
    places = [draw.array(shape, "int32", -1, 1), draw.array(shape, "int32", -1 if unit == "BYTE" else 0, 5)]
    return _call(tf.strings.substr, [texts], *places, unit)


def split(tf: Any, draw: Draw) -> Trial:
    return _call(tf.strings.split, [_text(draw)], draw.choice([None, "", " ", ",", ",,", "ng"]), draw.randint(-1, 2))


def bytes_split(tf: Any, draw: Draw) -> Trial:
    return Trial(tf.strings.bytes_split, [_text(draw)])


def join(tf: Any, draw: Draw) -> Trial:
    shape, separator = draw.choice([[], [0], [3], [2, 4]]), draw.choice(["", ", "])
    inputs = [draw.array(draw.choice([shape, []]), "string") for _ in range(draw.randint(1, 3))]
    return Trial(lambda *x: tf.strings.join(x, separator), inputs)


def reduce_join(tf: Any, draw: Draw) -> Trial:
    texts = _text(draw, 1, 3)
    axis = draw.choice([None, draw.axis(texts.ndim), draw.sample(range(texts.ndim), draw.randint(1, texts.ndim))])
    return _call(tf.strings.reduce_join, [texts], axis, draw.flag(), "|")


def ragged_arguments(tf: Any, draw: Draw) -> Trial:
    axis, s = draw.choice([0, 1, -1, None]), tf.strings

    def apply(x: Any) -> Any:
        words = s.split(x)
        return s.upper(words), s.reduce_join(words, axis, separator="-"), s.join([words, "!"]), s.split(words, ",")

    return Trial(apply, [draw.array([draw.randint(1, 4)], "string")], f"{axis}")


def unsorted_segment_join(tf: Any, draw: Draw) -> Trial:
    texts = draw.array(draw.shape(1, 2, empty=False), "string")
    return _call(tf.strings.unsorted_segment_join, [texts, draw.array([len(texts)], "int32", 0, 2)], 4, "+")


def ngrams(tf: Any, draw: Draw) -> Trial:
    pads = draw.choice([None, "_", ("<", ">")])
    arguments = draw.choice([1, 2, 4, [1, 3]]), "+", pads, draw.choice([None, 1, 2]) if pads else None, draw.flag()
    prepare = draw.choice([tf.identity, tf.strings.split])
    texts = draw.array(draw.shape(1, 2, 4, empty=False), "string")
    return Trial(lambda x: tf.strings.ngrams(prepare(x), *arguments), [texts], f"{prepare.__name__} {arguments}")


def regex_replace(tf: Any, draw: Draw) -> Trial:
    rewrite = draw.choice(["", "_", "<>", r"[\0]"])
    return _call(tf.strings.regex_replace, [_text(draw)], draw.choice(_PATTERNS), rewrite, draw.random() < 0.8)


def regex_full_match(tf: Any, draw: Draw) -> Trial:
    return _call(tf.strings.regex_full_match, [_text(draw)], draw.choice(_PATTERNS))


def to_number(tf: Any, draw: Draw) -> Trial:
    dtype = draw.choice(["float32", "float64", "int32", "int64", "uint32", "uint64"])
    return _call(tf.strings.to_number, [draw.choice(_NUMERALS)], dtype)


def as_string(tf: Any, draw: Draw) -> Trial:
    dtype = draw.choice([*NUMBERS, "bool"])
    options: dict[str, Any] = {"width": draw.choice([-1, 6]), "fill": draw.choice(["", "", "0", " ", "-", "+"])}
    if dtype.startswith(("float", "complex")):
        options |= {"precision": draw.randint(-1, 4), draw.choice(["scientific", "shortest"]): draw.flag()}
    return _call(tf.strings.as_string, [draw.array(draw.shape(0, 1), dtype, extremes=True)], **options)


def format(tf: Any, draw: Draw) -> Trial:
    value = draw.array(draw.shape(0, 3, 6, empty=False), draw.choice(["int32", "float32", "float64", "bool", "string"]))
    summarize = draw.choice([-1, 1, 2, 3])
    return Trial(lambda x: tf.strings.format("<{}>", x, summarize=summarize), [value], f"{summarize}")


def unicode_decode(tf: Any, draw: Draw) -> Trial:
    texts = _damaged(draw, draw.shape(0, 2, 3))
    return _call(tf.strings.unicode_decode_with_offsets, [texts], "UTF-8", draw.choice(_ERRORS), 63, draw.flag())


def unicode_split(tf: Any, draw: Draw) -> Trial:
    return _call(tf.strings.unicode_split_with_offsets, [_damaged(draw, draw.shape(0, 2, 3))], "UTF-8")


def unicode_encode(tf: Any, draw: Draw) -> Trial:
    points = _filled(draw.shape(1, 2, 3), lambda: draw.choice([0, 65, 233, 0x6C34, 0x1F30A, 0xD800, 0x110000, -1]))
    encoding = draw.choice(["UTF-8", "UTF-16-BE", "UTF-32-BE"])
    return _call(tf.strings.unicode_encode, [points.astype(np.int32)], encoding, draw.choice(_ERRORS))


def unicode_transcode(tf: Any, draw: Draw) -> Trial:
    source = draw.choice(["UTF-8", "UTF-16-BE", "UTF-16-LE", "UTF-16", "ISO-8859-1", "US-ASCII"])
    target = draw.choice(["UTF-8", "UTF-16-BE", "UTF-32-BE"])
    return _call(tf.strings.unicode_transcode, [_damaged(draw, draw.shape(0, 1))], source, target)
