import csv
import gzip
import json
import pickle

import numpy as np
import pytest

import headrace as tf
from headrace.io import gfile


def records_in(path, compression=None):
    return list(tf.data.TFRecordDataset(path, compression).as_numpy_iterator())


def test_text_is_read_without_a_byte_order_mark_or_carriage_returns(tmp_path):
    path = tmp_path / "é.txt"
    path.write_bytes("\ufeff水車\r\n\r\nlast".encode())
    assert gfile.GFile(path).readlines() == ["水車\n", "\n", "last"]
    assert gfile.GFile(path).read(1) == "水"
    assert gfile.GFile(path, "rb").read() == path.read_bytes()


def test_writing_appending_and_seeking(tmp_path):
    path = tmp_path / "file"
    with gfile.GFile(path, "w") as file:
        file.write("ab")
        file.write(b"c")
        assert file.tell() == file.size() == 3
    with gfile.GFile(path, "a") as file:
        print("d", file=file)
    with gfile.GFile(path, "rb") as file:
        file.seek(-3, 2)
        assert (file.read(1), file.tell()) == (b"c", 3)
        file.seek(-2, 1)
        assert file.read() == b"bcd\n"


def test_libraries_can_use_a_file(tmp_path):
    path = tmp_path / "file"
    for module, binary in ((json, ""), (pickle, "b")):
        with gfile.GFile(path, "w" + binary) as file:
            module.dump([1, "é"], file)
        assert module.load(gfile.GFile(path, "r" + binary)) == [1, "é"]
    with gfile.GFile(path, "wb") as file:
        np.save(file, np.eye(2))
    assert np.load(gfile.GFile(path, "rb")).tolist() == [[1, 0], [0, 1]]
    path.write_bytes(gzip.compress(b"a,b\n"))
    assert gzip.GzipFile(fileobj=gfile.GFile(path, "rb")).read() == b"a,b\n"
    path.write_text("a,b\n")
    assert list(csv.reader(gfile.GFile(path))) == [["a", "b"]]


def test_a_block_that_fails_before_writing_keeps_the_file(tmp_path):
    path = tmp_path / "file"
    path.write_text("kept")
    with pytest.raises(KeyError), gfile.GFile(path, "w"):
        raise KeyError
    assert path.read_text() == "kept"


def test_directories(tmp_path):
    top = str(tmp_path)
    gfile.makedirs(gfile.join(top, "a", "b"))
    gfile.mkdir(f"{top}/a")
    gfile.GFile(f"{top}/a/x", "w").close()
    gfile.copy(f"{top}/a/x", f"file://{top}/a/y")
    gfile.rename(f"{top}/a/y", f"{top}/a/b/z")
    assert list(gfile.walk(f"{top}/a")) == [(f"{top}/a", ["b"], ["x"]), (f"{top}/a/b", [], ["z"])]
    assert gfile.glob([f"{top}/*/*/z", tmp_path / "a/x"]) == [f"{top}/a/b/z", f"{top}/a/x"]
    assert gfile.isdir(f"{top}/a") and not gfile.exists(f"{top}/a/x/y")
    gfile.remove(f"{top}/a/x")
    gfile.rmtree(f"{top}/a")
    assert gfile.listdir(top) == []


def test_copying_a_file_onto_itself_keeps_it(tmp_path):
    path = tmp_path / "file"
    path.write_text("kept")
    gfile.copy(path, path, overwrite=True)
    assert gfile.stat(path).length == 4


def test_errors_have_tensorflows_classes(tmp_path):
    path, missing = tmp_path / "file", tmp_path / "missing"
    path.touch()
    for error, mistake in [
        (tf.errors.NotFoundError, gfile.GFile(missing).read),
        (tf.errors.NotFoundError, lambda: gfile.remove(missing)),
        (tf.errors.NotFoundError, lambda: gfile.listdir(missing)),
        (tf.errors.NotFoundError, lambda: tf.io.TFRecordWriter(missing / "file")),
        (tf.errors.AlreadyExistsError, lambda: gfile.copy(path, path)),
        (tf.errors.PermissionDeniedError, lambda: gfile.GFile(path).write("a")),
        (tf.errors.InvalidArgumentError, lambda: gfile.GFile(path, "x")),
        (tf.errors.InvalidArgumentError, lambda: gfile.exists(f"{path}\0")),
        (tf.errors.UnimplementedError, lambda: gfile.makedirs("unknown://folder")),
    ]:
        with pytest.raises(error):
            mistake()


@pytest.mark.parametrize("compression", ["", "ZLIB", "GZIP", "ZSTD"])
def test_records_can_be_read_back(tmp_path, compression):
    path, records = tmp_path / "records", [b"", b"\0" * 300_000, b"last"]
    with tf.io.TFRecordWriter(path, tf.io.TFRecordOptions(compression, compression_level=1)) as writer:
        for record in records:
            writer.write(record)
            writer.flush()
    assert records_in(path, compression) == records
    with pytest.raises(tf.errors.FailedPreconditionError):
        writer.write(b"")


def test_a_writer_that_is_dropped_finishes_its_file(tmp_path):
    tf.io.TFRecordWriter(tmp_path / "records", "GZIP").write("é")
    assert records_in(tmp_path / "records", "GZIP") == ["é".encode()]


def test_a_writer_refuses_bad_arguments(tmp_path):
    with pytest.raises(ValueError, match="LZ4"):
        tf.io.TFRecordWriter(tmp_path / "records", "LZ4")
    with pytest.raises(tf.errors.InvalidArgumentError):
        tf.io.TFRecordWriter(tmp_path / "records", tf.io.TFRecordOptions("ZLIB", compression_level=99))
    for setting, value, word in [("compression_level", 99, "level of zstd"), ("window_bits", 9, "window_bits")]:
        with pytest.raises(tf.errors.InvalidArgumentError, match=word):
            tf.io.TFRecordWriter(tmp_path / "records", tf.io.TFRecordOptions("ZSTD", **{setting: value}))
    with pytest.raises(TypeError, match="serialize"):
        tf.io.TFRecordWriter(tmp_path / "records").write(tf.train.Example())
