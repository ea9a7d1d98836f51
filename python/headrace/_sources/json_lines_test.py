import bz2
import gzip
import json
import lzma
import math
import pickle
import random
import zlib

import numpy as np
import pytest

import headrace as tf
from headrace import _core

Invalid = tf.errors.InvalidArgumentError
Lines = tf.data.JsonLinesDataset


def zstd(data):
    encoder = _core.ZstdEncoder(0)
    return encoder.compress(data) + encoder.flush(True)


def text_of(rows):
    return b"".join((row if isinstance(row, bytes) else json.dumps(row).encode()) + b"\n" for row in rows)


@pytest.fixture
def write(tmp_path):
    def write(*rows, name="a.jsonl", pack=bytes):
        (tmp_path / name).write_bytes(pack(text_of(rows)))
        return str(tmp_path / name)

    return write


def plain(value):
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(plain, value))
    if isinstance(value, tf.RaggedTensor):
        return plain(value.to_list())
    if isinstance(value, tf.Tensor):
        return plain(value.numpy())
    if isinstance(value, (np.ndarray, np.generic)):
        return plain(value.tolist())
    return value.decode() if isinstance(value, bytes) else value


def results(dataset):
    """Each row, or the message of the error in its place."""
    found, iterator = [], iter(dataset)
    while True:
        try:
            found.append(plain(next(iterator)))
        except StopIteration:
            return found
        except tf.errors.OpError as error:
            found.append(error.message)


def test_types_come_from_the_first_lines(write):
    row = {"n": 1, "x": 2, "hash": 2**63, "ok": True, "s": "é", "m": [[1, 2]], "a.b": 3, "o": {"p": [{"q": "r"}]}}
    rows = [row, {**row, "x": 0.5}]
    dataset = Lines(write(*rows))
    spec = dataset.element_spec
    assert [spec[key].dtype for key in ("n", "x", "hash", "ok")] == [tf.int64, tf.float64, tf.uint64, tf.bool]
    assert spec["m"].shape.as_list() == [None, None] and spec["o"]["p"]["q"] == tf.TensorSpec([None], tf.string)
    assert results(dataset) == [{**each, "o": {"p": {"q": ["r"]}}} for each in rows]
    assert results(pickle.loads(pickle.dumps(dataset))) == results(dataset)


def test_a_column_is_looked_for_beyond_the_first_lines(write):
    first = write(*[{"x": None}] * 12_000)
    dataset = Lines([first, write({"x": 1.5, "y": [1]}, name="b.jsonl")], ["x", "y"], {"x": 0, "y": []})
    assert results(dataset.skip(11_999)) == [{"x": 0, "y": []}, {"x": 1.5, "y": [1]}]


def test_reads_what_python_writes(write):
    odd = [math.nan, math.inf, -math.inf, -0.0, 5e-324, 1.7976931348623157e308, 1e22]
    name = write({"x": odd, "s": '\ud83d \ude42\ud83d\ud83d\ude42\0"\\', "\ud800": 1, "other": [10**400, odd]})
    (row,) = results(Lines(name, ["x", "s", "\ufffd"]))
    assert repr(row["x"]) == repr(odd) and row["s"] == '\ufffd \ufffd\ufffd🙂\0"\\' and row["\ufffd"] == 1


@pytest.mark.parametrize(
    ("dtype", "fitting", "others"),
    [
        (tf.int64, [2**63 - 1, -(2**63), 3.0, 1e15], [2**63, 10**30, 2.5, 1e300, math.nan, True, "1", [1], {}]),
        (tf.uint8, [0, 255, -0.0], [256, -1, 256.0]),
        (tf.uint64, [2**64 - 1], [2**64, -1]),
        (tf.float64, [2**53, 2**70, math.inf], [2**53 + 1, 2**70 + 1, 10**400, False]),
        (tf.float32, [2**24, 0.5, -math.inf], [2**24 + 1, 1e39]),
        (tf.float16, [2048, 0.25], [2049, 1e5]),
        (tf.bool, [True, False], [0, "true"]),
        (tf.string, ["", "1"], [1, True, ["a"]]),
    ],
)
def test_a_value_is_never_changed(write, dtype, fitting, others):
    found = results(Lines(write(*({"v": value} for value in fitting + others)), schema={"v": dtype}))
    assert found[: len(fitting)] == [{"v": value} for value in fitting] and len(found) == len(fitting + others)
    assert all("'v'" in message and "does not fit" in message for message in found[len(fitting) :])


BAD_LINES = [
    *(b'{"n": ', b'{"n": 1', b'{"n": 1,}', b'{"n" 1}', b"{'n': 1}", b'{"n": 1}{"n": 1}', b'{"n": 1}}', b'{"n": 1},'),
    *(b'{"n": 01}', b'{"n": 1.}', b'{"n": +1}', b'{"n": 1, "n": 2}', b"[1]", b"7", b"null", b"\0\0\0", b"{}"),
    *(
        b'{"n": 1, "x": %s}' % each
        for each in (b"tru", b"[1,]", b"[1}", b'{"y": 1', b'"\\q"', b'"\xff"', b'"\t"', b'"')
    ),
    b'{"n": 1, "x": %s}' % (b"[" * 100_000 + b"]" * 100_000),
]


def test_a_bad_line_costs_only_itself_and_is_named(write):
    dataset = Lines(write(*(row for line in BAD_LINES for row in ({"n": 5}, b" ", line))), ["n"])
    found = results(dataset)
    assert found[::2] == [{"n": 5}] * len(BAD_LINES)
    for number, message in enumerate(found[1::2], 1):
        assert f"line {3 * number}: " in message and "a.jsonl" in message
    by_index = results(dataset.global_shuffle(seed=1))
    assert len(by_index) == len(found) and by_index.count({"n": 5}) == len(BAD_LINES)
    assert all(any(f"line {3 * n + 3}: " in str(each) for each in by_index) for n in range(len(BAD_LINES)))


@pytest.mark.parametrize("dtype", [tf.int32, tf.int64])
def test_integers_in_lists(write, dtype):
    schema = {"v": tf.TensorSpec([None], dtype)}
    name = write(b'{"v": [0,7, 999999999,2147483647 ,-3,1e2]}', b'{"v": [01]}', b'{"v": [1x]}', {"v": [2**63]})
    good, *others = results(Lines(name, schema=schema))
    assert good == {"v": [0, 7, 999999999, 2147483647, -3, 100]}
    assert ["not valid JSON" in each for each in others] == [True, True, False] and "does not fit" in others[2]


def test_defaults(write):
    name = write(
        {"tags": [1, None], "meta": {"a": 1, "b": "x"}, "chat": [{"say": "hi", "by": "me"}, {"say": "ho"}]},
        {"tags": None, "meta": None},
    )
    defaults = {"tags": 9, "meta": {"a": 0, "b": "?"}, "meta.b": "!", "chat": [], "chat.by": "you", "new": np.ones(2)}
    first, second = results(Lines(name, defaults=defaults))
    assert first["tags"] == [1, 9] and first["chat"]["by"] == ["me", "you"] and first["new"] == [1, 1]
    assert "'tags' is null. Give a list" in second
    first, second = results(Lines(name, defaults={**defaults, "tags": [7]}))
    assert "'tags' is null within a list" in first
    assert second == {"tags": [7], "meta": {"a": 0, "b": "!"}, "chat": {"say": [], "by": []}, "new": [1, 1]}
    with pytest.raises(TypeError, match=r"default 'x'.*'meta\.a'"):
        Lines(name, defaults={"meta.a": "x"})


def test_a_key_that_appears_late_is_not_lost_in_silence(write):
    name = write(*[{"a": 1, "o": {"b": 2}, "e": {}}] * 10_000, {"a": 1, "o": {"b": 2, "c": 3}, "e": {}, "d": None})
    for columns in (None, ["o"]):
        assert "'o.c', which the first lines lack" in results(Lines(name, columns).skip(10_000))[0]
    assert results(Lines(name, ["a", "o.b"]).skip(10_000)) == [{"a": 1, "o": {"b": 2}}]
    assert results(Lines(name, defaults={"o.c": 0}).skip(10_000)) == [{"a": 1, "o": {"b": 2, "c": 3}}]


def test_uneven_lists_must_be_ragged(write):
    rows = [{"v": [[1], [], [2, 3]], "w": [4]}, {"v": [], "w": []}]
    name = write(*rows)
    assert "must be ragged" in results(Lines(name))[0]
    dataset = Lines(name, ragged=["v", "w"])
    assert results(dataset) == rows == results(Lines(name, schema=dataset.element_spec))
    assert results(dataset.batch(2)) == [{"v": [row["v"] for row in rows], "w": [[4], []]}]
    assert "list of 0 items" in results(Lines(name, schema={"w": tf.TensorSpec([1], tf.int32)}))[1]


@pytest.mark.parametrize("pack", [bytes, zstd, gzip.compress, zlib.compress, lzma.compress, bz2.compress])
def test_any_compression_is_found_and_resumes(write, pack):
    rows = [row for n in range(300) for row in ({"n": n}, b"")]
    dataset = Lines([write(*rows, pack=pack), write(b"", {"n": "x"}, name="b", pack=pack)])
    iterator = dataset.as_numpy_iterator()
    assert [next(iterator)["n"] for _ in range(200)] == list(range(200))
    resumed = dataset.as_numpy_iterator()
    resumed.restore(iterator.save())
    assert [next(resumed)["n"] for _ in range(100)] == list(range(200, 300))
    with pytest.raises(Invalid, match="line 2: "):
        next(resumed)
    write(*rows[2:], pack=pack)
    with pytest.raises(tf.errors.OpError, match=r"a\.jsonl"):
        dataset.as_numpy_iterator().restore(iterator.save())


def test_a_file_that_is_cut_short_is_named(write, tmp_path):
    write({"n": 0}, name="a.jsonl.zst", pack=lambda text: zstd(text) + zstd(b'{"n": 7}\n')[:-9])
    write({"n": 1}, name="b.jsonl.gz", pack=gzip.compress)
    first, error, last = results(Lines(tmp_path))
    assert (first, last) == ({"n": 0}, {"n": 1}) and "truncated" in error and "a.jsonl.zst" in error
    with pytest.raises(tf.errors.FailedPreconditionError, match="is compressed"):
        list(Lines(tmp_path).global_shuffle(seed=1))


@pytest.mark.parametrize(
    ("contents", "words"),
    [
        (json.dumps([{"a": 1}]).encode(), "one whole object on each line"),
        (json.dumps({"a": 1}, indent=2).encode(), "one whole object on each line"),
        ('{"a": 1}\n'.encode("utf-16"), "UTF-16"),
        (b"\x04\x22\x4d\x18 and so on", "LZ4"),
        (b'{"a": 1}\r{"a": 2}\r', "CR alone"),
        (b"\n\n", "no lines"),
    ],
)
def test_another_kind_of_file_is_named(tmp_path, contents, words):
    (tmp_path / "a").write_bytes(contents)
    with pytest.raises((Invalid, ValueError), match=words):
        Lines(tmp_path / "a")


def test_the_index_is_kept_and_renewed(write, tmp_path):
    for rows in ([b"\xef\xbb\xbf", {"n": 1}, b"", b"\r", {"n": 2}, b""], [{"n": n} for n in range(9)]):
        shuffled = Lines(write(*rows)).global_shuffle(seed=1, index_directory=str(tmp_path / "index"))
        assert sorted(results(shuffled), key=str) == [row for row in rows if isinstance(row, dict)]
        assert len(list((tmp_path / "index").iterdir())) == 1


@pytest.mark.parametrize("files", [1, 5])
def test_the_ranks_shares_are_the_dataset(write, files):
    names = [write(*({"n": 20 * i + n} for n in range(20)), b"", name=f"{i}", pack=zstd) for i in range(files)]
    schema = {"n": tf.int32}
    in_function = tf.data.Dataset.from_tensor_slices(names).interleave(lambda name: Lines(name, schema=schema))
    for dataset in (Lines(names), Lines(names, num_parallel_reads=2), in_function):
        shares = [[row["n"] for row in results(dataset.for_rank(rank, 3))] for rank in range(3)]
        assert all(shares) and sorted(n for share in shares for n in share) == list(range(20 * files))


def random_column(draw, depth=0):
    """A schema, and a function that draws a value together with what is read of it."""
    if depth > 0 and (depth == 3 or draw.random() < 0.5):
        dtype, make = draw.choice(
            [
                (tf.int64, lambda: draw.randint(-(2**63), 2**63 - 1) >> draw.randrange(64)),
                (tf.float64, lambda: draw.gauss(0, 1) * 10.0 ** draw.randint(-300, 300)),
                (tf.bool, lambda: draw.random() < 0.5),
                (tf.string, lambda: "".join(draw.choices('a"\\/\n\0é東🙂{[,', k=draw.randrange(90)))),
            ]
        )
        return tf.TensorSpec([], dtype), lambda: (make(),) * 2
    if depth > 0 and draw.random() < 0.5:
        inner, item = random_column(draw, depth + 1)

        def items():
            pairs = [item() for _ in range(draw.randrange(4))]
            return [pair[0] for pair in pairs], side_by_side(inner, [pair[1] for pair in pairs])

        return tf.nest.map_structure(lambda s: tf.RaggedTensorSpec([None, *s.shape], s.dtype), inner), items
    fields = {key: random_column(draw, depth + 1) for key in draw.sample(["a", "b", 'é"', "\\x"], draw.randint(1, 3))}

    def record():
        pairs = {key: fields[key][1]() for key in draw.sample(sorted(fields), len(fields))}
        written = {"other": [{"a": None}], **{key: pair[0] for key, pair in pairs.items()}}
        return written, {key: pair[1] for key, pair in pairs.items()}

    return {key: field[0] for key, field in fields.items()}, record


def side_by_side(schema, rows):
    if not isinstance(schema, dict):
        return rows
    return {key: side_by_side(inner, [row[key] for row in rows]) for key, inner in schema.items()}


@pytest.mark.parametrize("seed", range(40))
def test_every_way_of_reading_gives_what_was_written(write, seed):
    draw = random.Random(seed)
    schema, record = random_column(draw)
    written, rows = map(list, zip(*(record() for _ in range(12))))
    name = write(*(json.dumps(row, ensure_ascii=draw.random() < 0.5).encode() for row in written))
    assert results(Lines(name, schema=schema)) == rows
    lines = tf.data.TextLineDataset(name)
    assert results(lines.map(lambda line: tf.io.parse_json(line, schema))) == rows
    batches = lines.batch(12).map(lambda batch: tf.io.parse_json(batch, schema))
    assert results(batches) == [side_by_side(schema, rows)]


def test_a_map_that_parses_is_vectorized(write):
    rows = [{"n": n, "ids": list(range(1, n % 5))} for n in range(40)]
    schema = {"n": tf.int32, "ids": tf.TensorSpec([None], tf.int64)}
    parsed = tf.data.TextLineDataset(write(*rows, b"{", rows[3])).map(lambda line: tf.io.parse_json(line, schema))
    batches = parsed.padded_batch(8, {"n": [], "ids": [3]})
    assert "_vectorized_map" in batches.explain()
    *found, error, last = results(batches)
    assert [[i for i in ids if i] for batch in found for ids in batch["ids"]] == [row["ids"] for row in rows]
    assert "record 40" in error and last == {"n": [3], "ids": [[1, 2, 0]]}


def test_bad_arguments(write):
    name = write({"a": 1})
    for error, words, call in [
        (ValueError, "no column 'b'", lambda: Lines(name, ["b"])),
        (ValueError, "no lists", lambda: Lines(name, ragged=["a"])),
        (TypeError, "list of names", lambda: Lines(name, "a")),
        (ValueError, "schema", lambda: tf.data.Dataset.from_tensors(name).flat_map(Lines)),
        (ValueError, "within another", lambda: tf.io.parse_json("{}", {"a": tf.int32, "a.b": tf.int32})),
        (ValueError, "not in the schema", lambda: tf.io.parse_json("{}", {"a": tf.int32}, {"b": 1})),
        (Invalid, "complex64", lambda: tf.io.parse_json("{}", {"a": tf.complex64})),
        (Invalid, "does not fit", lambda: tf.io.parse_json("{}", {"a": tf.int32}, {"a": [1]})),
        (Invalid, "row 1: ", lambda: tf.io.parse_json(['{"a": 1}', ""], {"a": tf.int32})),
    ]:
        with pytest.raises(error, match=words):
            call()
    assert plain(tf.io.parse_json('{"a.b": 1}', {r"a\.b": tf.int32})) == {"a.b": 1}
