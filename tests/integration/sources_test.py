"""Sources, on what the libraries that own their formats write."""

import pickle

import datasets
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import torch
import torchvision
import webdataset
from array_record.python import array_record_data_source, array_record_module
from PIL import Image

import headrace as tf

Dataset = tf.data.Dataset


def read(dataset):
    return list(dataset.as_numpy_iterator())


def check_numbers(dataset, size):
    """For a dataset of 0 to size - 1, checks sharding, global shuffling, checkpoints and pickling."""
    assert read(dataset) == list(range(size))
    assert read(dataset.shard(3, 1)) == list(range(1, size, 3))
    assert read(dataset.global_shuffle(5)) == read(Dataset.range(size).global_shuffle(5))
    for build in (lambda ds: ds, lambda ds: ds.global_shuffle(5).shard(2, 1), lambda ds: ds.shuffle(7, 1)):
        whole = read(build(dataset))
        for count in (0, 5, len(whole)):
            first, second = (build(each).as_numpy_iterator() for each in (dataset, pickle.loads(pickle.dumps(dataset))))
            seen = [next(first) for _ in range(count)]
            second.restore(first.save())
            assert seen + list(second) == whole


def test_web_dataset_reads_what_its_library_does(tmp_path):
    with webdataset.ShardWriter(str(tmp_path / "s-%03d.tar"), maxcount=7, verbose=0) as writer:
        for i in range(20):
            writer.write({"__key__": f"é/{i}", "png": np.full((4, 4, 3), i, np.uint8), "cls": i, "m.json": {"i": i}})
    pattern = str(tmp_path / "s-{000..002}.tar")
    fields = ["__key__", "__url__", "png", "cls", "m.json"]
    theirs = webdataset.WebDataset(pattern, shardshuffle=False)
    expected = [{key: s[key].encode() if key[0] == "_" else s[key] for key in fields} for s in theirs]
    assert read(tf.data.WebDataset(pattern, fields)) == expected
    check_numbers(tf.data.WebDataset(pattern).map(lambda sample: tf.io.decode_png(sample["png"])[0, 0, 0]), 20)


def table_of(numbers):
    n = np.array(numbers)
    return pa.table(
        {
            "id": n,
            "flag": n % 3 == 0,
            "half": n.astype(np.float16),
            "text": [f"é{i}" * i for i in numbers],
            "kind": pa.array(["ab"[i % 2] for i in numbers]).dictionary_encode(),
            "tokens": pa.array([list(range(i % 4)) for i in numbers], pa.list_(pa.int32())),
            "image": [{"bytes": b"\0" * i, "size": i} for i in numbers],
            "boxes": [[{"x": 0.5 * i, "y": [i, j]} for j in range(2)] for i in numbers],
            "grid": pa.FixedShapeTensorArray.from_numpy_ndarray(n[:, None, None] + np.arange(6).reshape(2, 3)),
            "time": pa.array(n, pa.timestamp("ms")),
        }
    )


def row_of(i):
    return {
        "id": i,
        "flag": i % 3 == 0,
        "half": i,
        "text": (f"é{i}" * i).encode(),
        "kind": b"b" if i % 2 else b"a",
        "tokens": np.arange(i % 4),
        "image": {"bytes": b"\0" * i, "size": i},
        "boxes": {"x": [0.5 * i] * 2, "y": [[i, 0], [i, 1]]},
        "grid": i + np.arange(6).reshape(2, 3),
        "time": i,
    }


def write_ipc(new, **options):
    def write(table, path):
        with new(path, table.schema, options=pa.ipc.IpcWriteOptions(**options)) as writer:
            writer.write_table(table, 4)

    return write


FORMATS = {
    "parquet": (tf.data.ParquetDataset, lambda table, path: pq.write_table(table, path, row_group_size=4)),
    "file": (tf.data.ArrowDataset, write_ipc(pa.ipc.new_file)),
    "compressed": (tf.data.ArrowDataset, write_ipc(pa.ipc.new_file, compression="zstd")),
    "stream": (tf.data.ArrowDataset, write_ipc(pa.ipc.new_stream)),
}


@pytest.fixture(params=FORMATS)
def files(request, tmp_path):
    reader, write = FORMATS[request.param]
    for part in range(2):
        write(table_of(range(10 * part, 10 * part + 10)), tmp_path / f"part-{part}")
    return reader, tmp_path / "part-*"


def test_columns_of_every_kind(files):
    reader, pattern = files
    assert len(reader(pattern)) == 20
    np.testing.assert_equal(read(reader(pattern)), list(map(row_of, range(20))))
    assert read(reader(pattern, ["image.size", "id"]))[7] == {"id": 7, "image": {"size": 7}}
    check_numbers(reader(pattern, ["id"]).map(lambda row: row["id"]), 20)
    assert [row["id"] for row in read(reader(pattern, ["id"], num_parallel_reads=2))][:4] == [0, 10, 1, 11]


def test_a_missing_column_is_named(files):
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"part-0: There is no column 'label'.*'tokens'"):
        files[0](files[1], ["id", "label"])


def test_a_file_cut_short_is_named(files):
    reader, pattern = files
    path = pattern.with_name("part-1")
    path.write_bytes(path.read_bytes()[:-300])
    with pytest.raises(tf.errors.DataLossError, match="part-1 cannot be read as"):
        read(reader(pattern))


def test_a_damaged_row_group_loses_only_its_rows(tmp_path):
    path, ids = tmp_path / "a.parquet", pa.table({"id": range(12)})
    pq.write_table(ids, path, row_group_size=4, write_page_checksum=True, use_dictionary=False)
    column, data = pq.read_metadata(path).row_group(1).column(0), bytearray(path.read_bytes())
    data[column.data_page_offset + column.total_compressed_size - 1] ^= 1
    path.write_bytes(data)
    with pytest.raises(tf.errors.DataLossError, match="a.parquet.*checksum"):
        read(tf.data.ParquetDataset(path))
    assert [row["id"] for row in read(tf.data.ParquetDataset(path).ignore_errors())] == [0, 1, 2, 3, 8, 9, 10, 11]


def test_later_files_must_fit_the_types_of_the_first(tmp_path):
    for name, values in (("a", [1]), ("b", [1.5])):
        pq.write_table(pa.table({"x": values}), tmp_path / name)
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"(?s)'x' has 1.5 .* would change as int64.*/b"):
        read(tf.data.ParquetDataset(tmp_path / "*"))


def test_a_null_needs_a_default():
    table = pa.table({"x": [1, None], "s": ["a", None]})
    with pytest.raises(tf.errors.InvalidArgumentError, match="row 1: column 'x' has a null"):
        read(Dataset.from_arrow(table, ["x"]))
    assert read(Dataset.from_arrow(table, defaults={"x": -1, "s": ""}))[1] == {"x": -1, "s": b""}


def test_a_default_must_fit():
    with pytest.raises(TypeError, match="The default 0.5 does not fit the column 'x'"):
        Dataset.from_arrow(pa.table({"x": [1, None]}), defaults={"x": 0.5})


@pytest.mark.parametrize("kind", [pa.list_, pa.large_list, lambda item: pa.list_(item, 2)])
def test_defaults_and_choices_reach_into_lists(kind):
    numbers = pa.array([[0, 0], [1, None], [None, 4]], kind(pa.int32()))
    item = pa.struct({"label": pa.string(), "unused": pa.decimal128(3)})
    objects = pa.array([[{"label": "a"}] * 2, [{"label": "b"}, None], [{"label": None}] * 2], kind(item))
    table = pa.table({"x": numbers, "y": pa.array([[0, 0], None, [1, 2]], numbers.type), "objects": objects}).slice(1)
    rows = Dataset.from_arrow(table, ["x", "y", "objects.label"], {"x": -1, "y": [7, 8], "objects.label": "?"})
    (batch,) = read(rows.batch(2))
    assert batch["x"].tolist() == [[1, -1], [-1, 4]] and batch["y"].tolist() == [[7, 8], [1, 2]]
    assert batch["objects"]["label"].tolist() == [[b"b", b"?"], [b"?", b"?"]]


def test_tensors_in_lists_keep_their_shape():
    grids = np.arange(18).reshape(3, 2, 3)
    column = pa.ListArray.from_arrays([0, 1, 3], pa.FixedShapeTensorArray.from_numpy_ndarray(grids))
    np.testing.assert_equal(read(Dataset.from_arrow({"x": column})), [{"x": grids[:1]}, {"x": grids[1:]}])


def test_a_type_without_a_tensor_form_is_refused_at_once():
    with pytest.raises(TypeError, match="The column 'x' has the type month_day_nano_interval"):
        Dataset.from_arrow({"x": pa.array([(1, 2, 3)], pa.month_day_nano_interval())})


def test_views_are_read_as_strings():
    table = pa.table({"text": pa.array(["a", "b" * 30], pa.string_view())})
    assert [row["text"] for row in Dataset.from_arrow(table).as_numpy_iterator()] == [b"a", b"b" * 30]


def test_tables_may_be_sliced_and_chunked():
    table = pa.concat_tables([table_of(range(7)), table_of(range(7, 20))]).slice(3)
    np.testing.assert_equal(read(Dataset.from_arrow(table)), list(map(row_of, range(3, 20))))
    batches = read(Dataset.from_arrow(table, ["id", "grid", "text"]).batch(5))
    for key in ("id", "grid", "text"):
        np.testing.assert_equal(list(np.concatenate([b[key] for b in batches])), [row_of(i)[key] for i in range(3, 20)])
    check_numbers(Dataset.from_arrow(table_of(range(20))).map(lambda row: row["id"]), 20)


def test_hugging_face_datasets(tmp_path):
    datasets.Dataset.from_dict({"id": range(20), "text": ["é"] * 20}).save_to_disk(str(tmp_path), num_shards=2)
    assert read(tf.data.ArrowDataset(tmp_path / "*.arrow"))[19] == {"id": 19, "text": "é".encode()}
    check_numbers(Dataset.from_indexable(datasets.load_from_disk(str(tmp_path))).map(lambda row: row["id"]), 20)


def test_array_record(tmp_path):
    writer = array_record_module.ArrayRecordWriter(path := str(tmp_path / "a.array_record"), "group_size:1")
    for i in range(20):
        writer.write(b"%d" % i)
    writer.close()
    records = Dataset.from_indexable(array_record_data_source.ArrayRecordDataSource(path))
    check_numbers(records.map(lambda record: tf.strings.to_number(record, tf.int64)), 20)


def test_torch_datasets():
    source = torch.utils.data.TensorDataset(torch.ones(20, 3), torch.arange(20))
    check_numbers(Dataset.from_indexable(source).map(lambda _, label: label), 20)


def test_image_folders_agree_with_torchvision(tmp_path):
    pixels = np.random.default_rng(0).integers(0, 256, (5, 8, 6, 3), np.uint8)
    for name, image in zip(["dog/b.png", "dog/a.PNG", "dog/more/0.bmp", "cat/z.png", "émeu/1.png"], pixels):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(tmp_path / name)
    theirs, ours = torchvision.datasets.ImageFolder(tmp_path), tf.data.ImageFolderDataset(tmp_path)
    assert ours.class_names == theirs.classes
    expected = [(np.asarray(image), label) for image, label in theirs]
    np.testing.assert_equal(read(ours), expected)
    np.testing.assert_equal(read(Dataset.from_indexable(theirs)), expected)
