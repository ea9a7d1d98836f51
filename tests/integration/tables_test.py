"""Parquet and Arrow as pandas, Polars, Spark, warehouses and Hugging Face write them."""

import datetime
import os
import pickle
from decimal import Decimal

import datasets
import fsspec
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import headrace as tf
from headrace._sources import arrow_chunks, arrow_files, arrow_reader

Dataset, Parquet, Arrow = tf.data.Dataset, tf.data.ParquetDataset, tf.data.ArrowDataset
Invalid = tf.errors.InvalidArgumentError
NOON = datetime.datetime(2024, 5, 1, 12)
NOON_SECONDS = 1_714_564_800


def plain(value):
    if isinstance(value, dict):
        return {key: plain(value[key]) for key in sorted(value)}
    return value.to_list() if isinstance(value, tf.RaggedTensor) else np.asarray(value).tolist()


def read(dataset):
    return list(map(plain, dataset))


def column(dataset, name="x"):
    return [row[name] for row in read(dataset)]


def write_ipc(table, path, new=pa.ipc.new_file, rows=None, **options):
    with new(str(path), table.schema, options=pa.ipc.IpcWriteOptions(**options)) as writer:
        writer.write_table(table, rows)


def shards(folder, *tables, **options):
    """An array stands for a table with the one column x."""
    folder.mkdir(parents=True, exist_ok=True)
    for number, table in enumerate(tables):
        table = pa.table(table if isinstance(table, dict) else {"x": table})
        pq.write_table(table, folder / f"part-{number}.parquet", **options)
    return folder


def check_everywhere(dataset, expected):
    """Through a pickle, a checkpoint, a global shuffle and two ranks."""
    copy, size = pickle.loads(pickle.dumps(dataset)), len(expected)
    assert len(dataset) == size and read(dataset) == read(copy) == expected
    first, second = iter(dataset), iter(copy)
    seen = [next(first) for _ in range(size // 2)]
    second.restore(first.save())
    assert list(map(plain, [*seen, *second])) == expected
    assert read(dataset.global_shuffle(1)) == [expected[i] for i in read(Dataset.range(size).global_shuffle(1))]
    assert sorted(map(repr, read(dataset.for_rank(0, 2)) + read(dataset.for_rank(1, 2)))) == sorted(map(repr, expected))


@pytest.fixture
def small_pieces(monkeypatch):
    for module in (arrow_chunks, arrow_files):
        monkeypatch.setattr(module, "PIECE_BYTES", 256)
    monkeypatch.setattr(arrow_files.IpcFile, "_SMALL_BATCH", 0)


# One schema


@pytest.mark.parametrize(
    ("first", "later", "expected"),
    [
        (pa.timestamp("ns"), pa.array([NOON], pa.timestamp("us")), NOON_SECONDS * 10**9),
        (pa.timestamp("ms", "Asia/Tokyo"), pa.array([NOON], pa.timestamp("ns", "UTC")), NOON_SECONDS * 1000),
        (pa.timestamp("ms"), pa.array([datetime.date(1970, 1, 2)]), 86_400_000),
        (pa.date32(), pa.array([datetime.datetime(1970, 1, 3)]), 2),
        (pa.duration("ms"), pa.array([2], pa.duration("s")), 2000),
        (pa.time32("ms"), pa.array([2000], pa.time64("us")), 2),
        (pa.list_(pa.timestamp("ms")), pa.array([[5000]], pa.large_list(pa.timestamp("us"))), [5]),
        (pa.int64(), pa.array([3.0]), 3),
        (pa.int8(), pa.array([127], pa.uint64()), 127),
        (pa.float32(), pa.array([-np.inf]), -np.inf),
        (pa.float64(), pa.array([2**53]), 2.0**53),
        (pa.float16(), pa.array([2048]), 2048.0),
        (pa.bool_(), pa.array([1]), True),
        (pa.string(), pa.array([b"\xff"], pa.binary(1)), b"\xff"),
        (pa.list_(pa.list_(pa.int64(), 2)), pa.array([[[1, 2]]], pa.list_(pa.list_(pa.int8()))), [[1, 2]]),
        (pa.list_(pa.string()), pa.array([[]]), []),
        (pa.struct({"a": pa.int8(), "b": pa.float64()}), pa.array([{"b": 1, "a": 2}]), {"a": 2, "b": 1.0}),
        (pa.decimal128(10, 2), pa.array([Decimal("19.99")], pa.decimal128(38, 18)), 19.99),
        (pa.decimal128(38, 0), pa.array([Decimal(2**60 + 1)]), 2**60 + 1),
    ],
)
def test_later_shards_are_cast_to_the_first(tmp_path, first, later, expected):
    dataset = Parquet(shards(tmp_path, pa.nulls(1, first), later)).ignore_errors()
    assert column(dataset) == column(pickle.loads(pickle.dumps(dataset))) == [expected]


@pytest.mark.parametrize("with_schema", [False, True])
@pytest.mark.parametrize(
    ("kind", "later"),
    [
        (pa.timestamp("us"), pa.array([0, 1500], pa.timestamp("ns"))),
        (pa.timestamp("ns"), pa.array([0, 2**62], pa.timestamp("us"))),
        (pa.date32(), pa.array([0, 5], pa.timestamp("ms"))),
        (pa.int64(), pa.array([0, 2.5])),
        (pa.int64(), pa.array([0, np.nan])),
        (pa.int64(), pa.array([0, 2.0**63])),
        (pa.int64(), pa.array([0, Decimal("0.5")])),
        (pa.int32(), pa.array([0, 2**31])),
        (pa.uint64(), pa.array([0, -1])),
        (pa.bool_(), pa.array([0, 2])),
        (pa.float64(), pa.array([0, 2**53 + 1])),
        (pa.float64(), pa.array([0, Decimal(2**53 + 1)])),
        (pa.float32(), pa.array([0, 2**24 + 1])),
        (pa.float32(), pa.array([0, 1e300])),
        (pa.float32(), pa.array([0, 1e-300])),
        (pa.decimal128(38, 0), pa.array([0, Decimal(2**63)])),
        (pa.decimal128(38, 18), pa.array([0, Decimal("0.123456789012345678")])),
    ],
)
def test_a_value_that_would_change_is_an_error_of_its_row(tmp_path, kind, later, with_schema):
    folder = shards(
        tmp_path,
        pa.array([0], pa.int32()).cast(pa.int64() if pa.types.is_timestamp(kind) else kind).cast(kind),
        later.take([0, 1, 0]),
    )
    dataset = Parquet(folder, schema=pa.schema({"x": kind}) if with_schema else None)
    with pytest.raises(Invalid, match=r"(?s)column 'x' has .* which would change as .*record 1 of .*part-1"):
        read(dataset)
    assert column(dataset.ignore_errors()) == column(dataset.global_shuffle(1).ignore_errors()) == [0, 0, 0]


def test_only_a_schema_rounds_fractions(tmp_path):
    folder = shards(tmp_path, pa.array([0.5], pa.float32()), [0.1], [Decimal("0.123456789012345678")])
    assert column(Parquet(folder).ignore_errors()) == [0.5]
    expected = np.float32([0.5, 0.1, 0.123456789012345678]).tolist()
    assert column(Parquet(folder, schema=pa.schema({"x": pa.float32()}))) == expected


def test_decimals_are_the_nearest_floats_or_their_text():
    cents = np.random.default_rng(0).integers(-(10**9), 10**9, 500).tolist()
    prices = pa.array([Decimal(each).scaleb(-2) for each in cents], pa.decimal128(38, 9))
    assert column(Dataset.from_arrow({"x": prices})) == [each / 100 for each in cents]


@pytest.mark.parametrize(
    ("first", "later"),
    [([1], ["1"]), (["1"], [1]), ([NOON], [1]), ([1], [NOON]), ([NOON], [datetime.timedelta(1)]), ([[1]], [1])],
)
def test_types_that_cannot_be_cast_are_refused_at_once(tmp_path, first, later):
    with pytest.raises(Invalid, match="part-1.parquet: The column 'x' (is|has)"):
        Parquet(shards(tmp_path, first, later))


def test_units_must_agree_where_nothing_fixes_one(tmp_path):
    folder = shards(tmp_path, *(pa.array([NOON], pa.timestamp(unit)) for unit in ("ns", "us")))
    names = Dataset.list_files(str(folder / "*"), seed=1)
    for make in (lambda: Parquet(names), lambda: Parquet(folder, schema=pa.schema({"x": pa.int64()}))):
        with pytest.raises(Invalid, match=r"'x' has timestamp\[.s\], but elsewhere timestamp\[.s\]. Give a `schema`"):
            read(make())
    assert column(Parquet(names, schema=pa.schema({"x": pa.timestamp("s")}))) == [NOON_SECONDS] * 2


def test_a_cache_knows_the_unit(tmp_path):
    folder = shards(tmp_path / "table", [NOON])
    for unit, scale in (("s", 1), ("ms", 1000)):
        dataset = Parquet(folder, schema=pa.schema({"x": pa.timestamp(unit)})).cache(str(tmp_path / "cache"))
        assert column(dataset) == [NOON_SECONDS * scale]


def test_the_timestamps_of_spark_do_not_wrap_around(tmp_path):
    options = {"use_deprecated_int96_timestamps": True, "store_schema": False}
    times = [NOON, datetime.datetime(9999, 12, 31)]
    folder = shards(tmp_path, pa.array([1], pa.timestamp("ns")), times, **options)
    assert column(Parquet(folder).ignore_errors()) == [1, NOON_SECONDS * 10**9]
    seconds = Parquet(folder / "part-1.parquet", schema=pa.schema({"x": pa.timestamp("s")}))
    assert column(seconds) == [NOON_SECONDS, 253_402_214_400]


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("blank", [{}, {"x": [None]}, {"x": pa.nulls(1, pa.float64())}, {"x": pa.nulls(1, pa.int32())}])
@pytest.mark.parametrize(
    ("values", "default"), [(pa.array([0.5], pa.float32()), 2), (pa.array([b"a"]), b"?"), (pa.array([[1]]), [])]
)
def test_a_default_fills_a_shard_that_has_no_values(tmp_path, order, blank, values, default):
    dataset = Parquet(
        shards(tmp_path, *[{"id": [0], **blank}, {"id": [1], "x": values}][::order]), None, {"x": default}
    )
    assert column(dataset)[::order] == [default, values[0].as_py()]
    assert dataset.element_spec["x"] == Dataset.from_arrow({"x": values}).element_spec["x"]


def test_later_shards_give_the_type_of_empty_lists_and_new_fields(tmp_path):
    folder = shards(tmp_path, {"x": [[]], "m": [[{"a": 1}]]}, {"x": [[0.5]], "m": [[{"a": 2, "b": "new"}]]})
    expected = [{"m": {"a": [1], "b": [b"old"]}, "x": []}, {"m": {"a": [2], "b": [b"new"]}, "x": [0.5]}]
    check_everywhere(Parquet(folder, defaults={"m.b": "old"}), expected)
    with pytest.raises(Invalid, match="part-1.parquet: There is a column 'm.b', which the first file lacks"):
        Parquet(folder)


def test_a_shard_without_rows_has_no_say(tmp_path):
    empty = {"x": pa.array([], pa.float64())}
    assert column(Parquet(shards(tmp_path, empty, ["a"], empty, {"other": []}))) == [b"a"]


def test_a_column_in_only_some_shards_is_not_passed_over(tmp_path):
    old, new = sorted(shards(tmp_path, {"x": [1]}, {"x": [2], "w": [0.5]}).iterdir())
    with pytest.raises(Invalid, match="part-1.parquet: There is a column 'w', which the first file lacks"):
        Parquet([old, new])
    with pytest.raises(Invalid, match="part-0.parquet: There is no column 'w', which the dataset has"):
        Parquet([new, old])
    with pytest.raises(Invalid, match="There is no column 'typo'"):
        Parquet([old, new], defaults={"typo": 1})
    assert read(Parquet([old, new], ["x"])) == [{"x": 1}, {"x": 2}]


@pytest.mark.parametrize(
    ("values", "default", "expected"),
    [
        (pa.array([None, Decimal("1.5")]), Decimal("0.1"), [0.1, 1.5]),
        (pa.array([None, NOON], pa.timestamp("s", "UTC")), NOON, [NOON_SECONDS] * 2),
        (pa.array([None, np.float16(1)], pa.float16()), 0.5, [0.5, 1]),
        (pa.array([None, {"a": 1, "b": "b"}]), {"a": 0, "b": ""}, [{"a": 0, "b": b""}, {"a": 1, "b": b"b"}]),
        (pa.array([None, [[1]]]), np.zeros((1, 2), int), [[[0, 0]], [[1]]]),
        (pa.array([None, "a"]).dictionary_encode(), "?", [b"?", b"a"]),
    ],
)
def test_defaults_of_every_kind(values, default, expected):
    assert column(Dataset.from_arrow({"x": values}, defaults={"x": default})) == expected


def test_a_default_loses_no_fraction_within_a_list():
    with pytest.raises(TypeError, match=r"The default \[0.5\] does not fit"):
        Dataset.from_arrow({"x": [[1]]}, defaults={"x": [0.5]})


@pytest.mark.parametrize("name", [None, "id"])
def test_the_index_of_pandas_is_a_column_if_all_shards_store_it(tmp_path, name):
    frame, key = pd.DataFrame({"x": range(4)}).rename_axis(name), name or "__index_level_0__"
    frame[2:].to_parquet(noted := tmp_path / "noted.parquet")
    frame.iloc[[0, 1, 3]].to_parquet(stored := tmp_path / "stored.parquet", index=True)
    assert read(Parquet([noted, stored])) == [{"x": x} for x in (2, 3, 0, 1, 3)]
    assert read(Parquet([stored, noted])) == [{"x": x} for x in (0, 1, 3, 2, 3)]
    assert column(Parquet([stored, stored]), key) == [0, 1, 3] * 2
    assert column(Parquet([stored, noted], [key]), key) == [0, 1, 3, 2, 3]


# Folders


def test_partitions_are_columns(tmp_path):
    root = tmp_path / "run=7" / "table"
    table = pa.table({"x": range(4), "year": [-1, 2024, 2024, None], "city": ["a/b=c", "São Paulo", "x+y", "%41"]})
    pq.write_to_dataset(table, root, partition_cols=["year", "city"])
    (root / "_SUCCESS").touch()
    expected = [{"city": row["city"].encode(), "x": row["x"], "year": row["year"] or 0} for row in table.to_pylist()]
    for names in (root, root / "*" / "*" / "*.parquet", root / "**" / "*.parquet", sorted(root.rglob("*.parquet"))):
        assert read(Parquet(names, defaults={"year": 0})) == expected
    check_everywhere(Parquet(root, defaults={"year": 0}), expected)
    assert read(Parquet(root / "year=-1")) == [{"city": b"a/b=c", "x": 0}]
    assert read(Parquet(root / "year=-1", ["run", "year"])) == [{"run": 7, "year": -1}]
    with pytest.raises(Invalid, match="'year' has a null"):
        read(Parquet(root))


def test_partitions_keep_their_text_unless_a_schema_says_otherwise(tmp_path):
    for zip_code in ("10001", "01234"):
        shards(tmp_path / "day=1970-01-03" / f"zip={zip_code}", [1])
    assert column(Parquet(tmp_path), "zip") == [b"01234", b"10001"]
    schema = pa.schema({"day": pa.date32(), "zip": pa.int32()})
    assert read(Parquet(tmp_path, schema=schema)) == [{"day": 2, "zip": 1234}, {"day": 2, "zip": 10001}]
    with pytest.raises(Invalid, match="The folder has b'01234' for the column 'zip', which is int64"):
        read(Parquet(Dataset.from_tensor_slices(sorted(map(str, tmp_path.rglob("*.parquet")))[::-1]), ["zip"]))


@pytest.mark.parametrize("marker", ["_delta_log/0.json", ".hoodie/hoodie.properties", "metadata/v1.metadata.json"])
def test_a_table_that_keeps_old_files_is_refused(tmp_path, marker):
    (shards(tmp_path, [1]) / marker).parent.mkdir()
    (tmp_path / marker).touch()
    with pytest.raises(tf.errors.FailedPreconditionError, match="versioned table, whose files hold deleted rows"):
        Parquet(tmp_path)


def test_a_folder_of_hugging_face_is_its_dataset(tmp_path):
    split = datasets.Dataset.from_dict({"x": range(6)})
    datasets.DatasetDict(train=split, test=split).save_to_disk(str(tmp_path))
    datasets.load_from_disk(str(tmp_path / "train")).map(lambda row: {"x": -1})
    assert len(list(tmp_path.glob("train/*.arrow"))) == 2
    assert column(Arrow(tmp_path / "train")) == list(range(6))
    with pytest.raises(Invalid, match=r"has the splits \['test', 'train'\]"):
        Arrow(tmp_path)


# Other libraries' tables


def test_polars(tmp_path, small_pieces):
    pl = pytest.importorskip("polars")
    words = ["ant", "a word too long to lie within its view", "bee"] * 20
    frame = pl.DataFrame(
        {
            "text": words,
            "category": pl.Series(words, dtype=pl.Categorical),
            "enum": pl.Series(words, dtype=pl.Enum(words[2::-1])),
            "list": pl.Series([[word, None] for word in words], dtype=pl.List(pl.Categorical)),
            "struct": [{"text": word} for word in words],
            "array": pl.Series([[word] for word in words], dtype=pl.Array(pl.String, 1)),
        }
    )
    frame.write_parquet(tmp_path / "parquet")
    frame.write_ipc(tmp_path / "file")
    frame.write_ipc(tmp_path / "compressed", compression="lz4")
    frame.write_ipc_stream(tmp_path / "stream")
    expected = [
        {"array": [w], "category": w, "enum": w, "list": [w, b"?"], "struct": {"text": w}, "text": w}
        for w in map(str.encode, words)
    ]
    assert read(Dataset.from_arrow(frame[1:], defaults={"list": "?"})) == expected[1:]
    for path in tmp_path.iterdir():
        assert read((Parquet if path.name == "parquet" else Arrow)(path, defaults={"list": "?"})) == expected


def test_list_views_and_run_ends():
    views = pa.ListViewArray.from_arrays([2, 0], [1, 3], ["a", "b", "c"])
    table = {"views": views, "runs": pa.RunEndEncodedArray.from_arrays([2], [7])}
    assert read(Dataset.from_arrow(table)) == [{"runs": 7, "views": [b"c"]}, {"runs": 7, "views": [b"a", b"b", b"c"]}]


@pytest.mark.parametrize(
    "choose",
    [
        lambda rows: rows,
        lambda rows: rows.select(range(5, 15)),
        lambda rows: rows.shuffle(seed=1).filter(lambda row: row["x"] % 3),
        lambda rows: rows.train_test_split(0.4, seed=1)["test"].with_format("numpy", ["grid", "x"]),
    ],
)
def test_a_hugging_face_dataset_keeps_its_selection(tmp_path, small_pieces, choose):
    features = datasets.Features(
        x=datasets.Value("int64"), y=datasets.Value("int8"), grid=datasets.Array2D((1, 2), "int8")
    )
    rows = datasets.Dataset.from_dict({"x": range(30), "y": [1] * 30, "grid": [[[i, 0]] for i in range(30)]}, features)
    rows.save_to_disk(str(tmp_path), num_shards=3)
    chosen = choose(datasets.load_from_disk(str(tmp_path)))
    check_everywhere(Dataset.from_arrow(chosen), list(map(plain, chosen)))


def test_what_a_hugging_face_table_does_not_show_is_refused():
    rows = datasets.Dataset.from_dict({"x": [1]})
    with pytest.raises(TypeError, match="has a transform"):
        Dataset.from_arrow(rows.with_transform(lambda batch: batch))
    with pytest.raises(TypeError, match=r"has the splits \['train'\]"):
        Dataset.from_arrow(datasets.DatasetDict(train=rows))


# Ragged columns


def test_ragged_columns(tmp_path):
    words = [[["a", "b"], []], [], [["c"]], [[], ["d"], ["e", "f"]]]
    points = [[[[1, 2]], [[3, 4], [5, 6]]], [[]], [], [[[7, 8]]]]
    ids = [[1], [], [2, 3], [4]]
    table = {
        "doc": [{"id": 0, "spans": [{"words": each} for each in row]} for row in words],
        "points": pa.array(points, pa.list_(pa.list_(pa.list_(pa.int8(), 2)))),
        "ids": ids,
    }
    dataset = Parquet(shards(tmp_path, table, row_group_size=3), ragged=["doc", "points", "ids"])
    assert dataset.element_spec["points"] == tf.RaggedTensorSpec([None, None, 2], tf.int8, ragged_rank=1)
    encoded = [[[word.encode() for word in each] for each in row] for row in words]
    check_everywhere(
        dataset,
        [{"doc": {"id": 0, "spans": {"words": w}}, "ids": i, "points": p} for w, i, p in zip(encoded, ids, points)],
    )
    assert read(dataset.batch(4)) == [
        {"doc": {"id": [0] * 4, "spans": {"words": encoded}}, "ids": ids, "points": points}
    ]
    with pytest.raises(Invalid, match="'doc.spans.words' has lists of 2 and of 0 items.*Name it in `ragged`"):
        read(Parquet(tmp_path))
    with pytest.raises(Invalid, match="`ragged` names 'doc.id', which has no lists"):
        Parquet(tmp_path, ragged=["doc.id"])


def test_ragged_columns_have_defaults(tmp_path):
    folder = shards(tmp_path, [[[1, None], [2]], None])
    assert column(Parquet(folder, defaults={"x": 0}, ragged=["x"]).ignore_errors()) == [[[1, 0], [2]]]
    assert column(Parquet(folder, defaults={"x": []}, ragged=["x"]).ignore_errors()) == [[]]


# Pieces and versions

WRITERS = {
    "parquet": lambda table, path, rows: pq.write_table(table, path, row_group_size=rows),
    "file": lambda table, path, rows: write_ipc(table, path, rows=rows),
    "compressed": lambda table, path, rows: write_ipc(table, path, rows=rows, compression="zstd"),
    "stream": lambda table, path, rows: write_ipc(table, path, pa.ipc.new_stream, rows),
}


@pytest.fixture(params=WRITERS)
def form(request):
    return Parquet if request.param == "parquet" else Arrow, WRITERS[request.param]


def varied_table(size):
    numbers = range(size)
    table = pa.table(
        {
            "flag": [i % 3 == 0 for i in numbers],
            "grid": pa.FixedShapeTensorArray.from_numpy_ndarray(np.arange(size * 2).reshape(size, 1, 2)),
            "kind": pa.array(["ab"[i % 2] for i in numbers]).dictionary_encode(),
            "map": pa.array([{"k": i} for i in numbers], pa.map_(pa.string(), pa.int32())),
            "spans": [[{"word": "w" * j} for j in range(i % 4)] for i in numbers],
            "x": [i if i % 5 else None for i in numbers],
        }
    )
    rows = [
        {
            "flag": i % 3 == 0,
            "grid": [[2 * i, 2 * i + 1]],
            "kind": b"b" if i % 2 else b"a",
            "map": {"key": [b"k"], "value": [i]},
            "spans": {"word": [b"w" * j for j in range(i % 4)]},
            "x": i if i % 5 else -1,
        }
        for i in numbers
    ]
    return table, rows


def test_chunks_are_read_in_pieces(tmp_path, small_pieces, form):
    table, expected = varied_table(70)
    form[1](table, path := tmp_path / "table", 29)
    dataset = form[0](path, defaults={"x": -1})
    check_everywhere(dataset, expected)
    assert read(dataset.shard(61, 3)) == expected[3::61]
    assert read(form[0](path, ["spans"]).skip(33)) == [{"spans": row["spans"]} for row in expected[33:]]


def test_remote_shards(tmp_path, small_pieces, form):
    table, expected = varied_table(20)
    form[1](table, path := tmp_path / "table", 9)
    for part in range(3):
        fsspec.filesystem("memory").pipe(f"/{tmp_path.name}/part={part}/table", path.read_bytes())
    dataset = form[0](f"memory://{tmp_path.name}", defaults={"x": -1})
    assert read(dataset) == [{**row, "part": part} for part in range(3) for row in expected]


@pytest.mark.parametrize("name", ["file", "stream"])
def test_arrow_that_does_not_fit_in_memory_is_shuffled_by_row(tmp_path, small_pieces, monkeypatch, name):
    for kind in (arrow_files.IpcFile, arrow_files.ParquetFile):
        monkeypatch.setattr(kind, "decoded_bytes", lambda *_: 2**60)
    table, expected = varied_table(40)
    WRITERS[name](table, tmp_path / "arrow", 29)
    check_everywhere(Arrow(tmp_path / "arrow", defaults={"x": -1}), expected)
    with pytest.raises(tf.errors.ResourceExhaustedError, match="more than half of what is free"):
        read(Parquet(shards(tmp_path / "parquet", [1])).global_shuffle(1))


@pytest.mark.parametrize("deltas", [False, True])
def test_a_stream_may_change_its_dictionaries(tmp_path, deltas):
    words = pa.array(list("abcdef"))
    batches = [pa.record_batch({"x": pa.DictionaryArray.from_arrays([i, 0], words[: i + 1])}) for i in range(6)]
    write_ipc(
        pa.table(pa.Table.from_batches(batches)), tmp_path / "a", pa.ipc.new_stream, emit_dictionary_deltas=deltas
    )
    check_everywhere(Arrow(tmp_path / "a"), [{"x": bytes([each])} for each in b"aabacadaeafa"])


@pytest.mark.parametrize("name", ["parquet", "file", "stream"])
def test_a_piece_is_small_however_large_its_chunk(tmp_path, monkeypatch, name):
    """Parquet stores this text once, so its metadata hides how large the group is."""
    WRITERS[name](pa.table({"x": pa.repeat("x" * 2000, 20_000)}), tmp_path / "table", None)
    counts, piece = [], arrow_reader.Reader.piece

    def counted(*arguments):
        counts.append((result := piece(*arguments))[0])
        return result

    monkeypatch.setattr(arrow_reader.Reader, "piece", counted)
    dataset = (Parquet if name == "parquet" else Arrow)(tmp_path / "table")
    assert int(dataset.reduce(0, lambda total, row: total + tf.strings.length(row["x"]))) == 2000 * 20_000
    assert 1000 < max(counts) <= arrow_chunks.PIECE_BYTES // 2000


@pytest.mark.parametrize("name", ["file", "stream"])
def test_damaged_offsets_are_not_followed(tmp_path, name):
    WRITERS[name](pa.table({"x": [["ab", None], None, ["cde"], ["f"]]}), path := tmp_path / "table", None)
    path.write_bytes(path.read_bytes().replace(np.int32([0, 2, 2, 5]).tobytes(), np.int32([0, 2**30, 2, 5]).tobytes()))
    with pytest.raises(tf.errors.DataLossError, match="table cannot be read as Arrow: the offsets .* are damaged"):
        read(Arrow(path, defaults={"x": ""}))


def publish(form, path, version, size=100_000):
    form[1](pa.table({"x": np.full(size, version), "text": pa.repeat(f"version {version}", size)}), path, 1000)


@pytest.mark.parametrize("size", [10, 100_000])
def test_a_file_rewritten_in_place_is_an_error(tmp_path, form, size):
    publish(form, path := tmp_path / "table", 1)
    dataset = form[0](path)
    rows = dataset.as_numpy_iterator()
    next(rows)
    publish(form, path, 2, size)
    with pytest.raises(tf.errors.AbortedError, match="table was changed or replaced"):
        for row in rows:
            assert row == {"x": 1, "text": b"version 1"}
    assert read(dataset.take(1)) == [{"x": 2, "text": b"version 2"}]


def test_a_pass_reads_one_version_of_a_file_that_is_replaced(tmp_path, form):
    publish(form, path := tmp_path / "table", 1)
    publish(form, new := tmp_path / "new", 2)
    dataset = form[0](path, ["x"]).batch(1000)
    batches, twice = dataset.as_numpy_iterator(), dataset.repeat(2).as_numpy_iterator()
    next(batches), next(twice)
    new.replace(path)
    assert set(column(dataset.take(1))[0]) == {2}
    assert [set(batch["x"]) for batch in batches] == [{1}] * 99
    with pytest.raises(tf.errors.AbortedError, match="table was changed or replaced"):
        list(twice)


def test_a_remote_file_that_is_replaced_is_no_damage(tmp_path, form):
    def put(version):
        publish(form, tmp_path / "table", version, 3000 * version)
        fsspec.filesystem("memory").pipe(f"/{tmp_path.name}/table", (tmp_path / "table").read_bytes())

    put(1)
    rows = form[0](f"memory://{tmp_path.name}/table").repeat(2).as_numpy_iterator()
    next(rows)
    put(2)
    with pytest.raises(tf.errors.AbortedError, match="table"):
        for row in rows:
            assert row["x"] == 1


def test_files_are_open_only_while_they_are_read(tmp_path):
    def open_files():
        links = (os.path.realpath(entry) for entry in os.scandir("/proc/self/fd"))
        return sum(link.startswith(str(tmp_path)) for link in links)

    dataset = Parquet(shards(tmp_path, *[[1, 2]] * 50))
    assert open_files() == 0
    assert max(open_files() for _ in dataset) <= 6


def test_a_table_in_memory_may_have_ragged_columns():
    rows = tf.data.Dataset.from_arrow(pa.table({"words": [[[1, 2], [3]], []]}), ragged=["words"])
    assert [row["words"].to_list() for row in rows] == [[[1, 2], [3]], []]
