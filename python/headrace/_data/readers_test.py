import gzip

import pytest

import headrace as tf

experimental = tf.data.experimental
TABLE = 'id,名前,score\n1,"Lee, Ann",0.5\n3000000000,Zoé,\n'


@pytest.fixture
def write(tmp_path):
    def write_file(contents, name="file"):
        (tmp_path / name).write_bytes(contents.encode() if isinstance(contents, str) else contents)
        return tmp_path / name

    return write_file


def values(dataset):
    return list(dataset.as_numpy_iterator())


def columns(path, **options):
    (batch,) = experimental.make_csv_dataset(path, 9, num_epochs=1, shuffle=False, **options)
    return {name: (column.dtype.name, column.numpy().tolist()) for name, column in batch.items()}


def test_file_names_may_be_paths_tensors_or_a_dataset(write):
    paths = [write("a\nb\n", "0"), write("c\n", "1")]
    names = tf.data.Dataset.from_tensor_slices(list(map(str, paths)))
    for given in (paths, tf.constant([list(map(str, paths))]), names):
        assert values(tf.data.TextLineDataset(given)) == [b"a", b"b", b"c"]
    assert values(tf.data.TextLineDataset(paths, num_parallel_reads=2)) == [b"a", b"c", b"b"]
    with pytest.raises(TypeError, match="strings"):
        tf.data.TextLineDataset([1])


def test_gzip_may_have_several_members(write):
    path = write(gzip.compress(b"Habc") + gzip.compress(b"dF"))
    assert values(tf.data.FixedLengthRecordDataset(path, 2, 1, 1, compression_type="GZIP")) == [b"ab", b"cd"]


def test_a_gzip_member_may_start_anywhere_in_a_read(write):
    plain = gzip.compress(b"\nend")
    # Its flags announce an extra field, a name and a comment.
    member = plain[:3] + b"\x1c" + plain[4:10] + b"\4\0AB\0\0name\0comment\0" + plain[10:]
    for size in range(2**16 - 60, 2**16):
        path = write(gzip.compress(b"x" * size, compresslevel=0) + member)
        assert values(tf.data.TextLineDataset(path, "GZIP")) == [b"x" * size, b"end"]


def test_an_error_in_a_later_stage_names_the_file_and_record(write):
    path = write("1\n2\nx\n")
    numbers = tf.data.TextLineDataset(path).map(tf.strings.to_number).as_numpy_iterator()
    assert [next(numbers), next(numbers)] == [1, 2]
    with pytest.raises(tf.errors.InvalidArgumentError, match=f"record 2 of file {path}"):
        next(numbers)


def test_a_dtype_makes_a_column_required(write):
    dataset = experimental.CsvDataset(write(TABLE), [tf.int64, tf.float32], header=True, exclude_cols=[1])
    with pytest.raises(tf.errors.InvalidArgumentError, match="field 2 is empty"):
        values(dataset)


@pytest.mark.parametrize("text", [TABLE, "\ufeff" + TABLE, TABLE.replace("\n", "\r\n"), TABLE + " \n\n", TABLE[:-1]])
def test_columns_are_inferred_however_the_file_was_saved(write, text):
    assert columns(write(text)) == {
        "id": ("int64", [1, 3000000000]),
        "名前": ("string", [b"Lee, Ann", "Zoé".encode()]),
        "score": ("float32", [0.5, 0]),
    }


def test_inference_options(write):
    packed = write(gzip.compress(b"a;b;c\n1;?;x\n2;3;y\n"))
    assert columns(packed, compression_type="GZIP", field_delim=";", na_value="?", select_columns=["b", 0]) == {
        "a": ("int32", [1, 2]),
        "b": ("int32", [0, 3]),
    }
    assert columns(write("é\né\n".encode("latin-1")), encoding="latin-1") == {"é": ("string", [b"\xe9"])}


@pytest.mark.parametrize(
    ("contents", "cause"),
    [
        ("a;b\n1;2\n", "seems to be ';'"),
        ("a;b\n1,5;2\n", "seems to be ';'"),
        ("Sales\na,b\n1,2\n", "title above the header"),
        ("Sales,\n,\na,b\n1,2\n", "title above the header"),
        ("# one\n# two\na,b\n", "notes above the header"),
        ("a,b\n1,2\n3\n", "Line 3"),
        ("a,a\n1,2\n", "several are called 'a'"),
        ("a,b\n".encode("utf-16"), "UTF-16"),
        ("é,b\n".encode("latin-1"), "encoding="),
        (gzip.compress(b"a,b\n"), "GZIP"),
        ("", "empty"),
    ],
)
def test_inference_names_the_cause(write, contents, cause):
    with pytest.raises(ValueError, match=cause):
        columns(write(contents))


def test_batched_features(tmp_path):
    examples = [
        tf.train.Example(features={"feature": {"x": {"int64_list": {"value": [i] * i}}}}).SerializeToString()
        for i in range(3)
    ]
    path = str(tmp_path / "records")
    experimental.TFRecordWriter(path, "GZIP").write(tf.data.Dataset.from_tensor_slices(examples))
    features = {"x": tf.io.VarLenFeature(tf.int64), "y": tf.io.FixedLenFeature([], tf.int64, 7)}
    dataset = experimental.make_batched_features_dataset(
        path, 2, features, label_key="y", reader_args=["GZIP"], shuffle=False
    )
    assert dataset.element_spec[0] == {"x": tf.SparseTensorSpec([2, None], tf.int64)}
    assert [(x["x"].values.numpy().tolist(), y.numpy().tolist()) for x, y in dataset.take(2)] == [
        ([1], [7, 7]),
        ([2, 2], [7, 7]),
    ]
