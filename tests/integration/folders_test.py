"""A folder reads the same from a disk, a web server and an archive."""

import functools
import http.server
import shutil
import threading

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import headrace as tf

CLASSES = ["big cat", "big-dog", "émeu"]


def write_table(path, x):
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table({"x": [x]}), path)


@pytest.fixture(params=["disk", "http", "zip"])
def url(request, tmp_path):
    root = tmp_path / "root"
    for label, name in enumerate(CLASSES):
        tf.io.write_file(str(root / "photos" / name / "a b.png"), tf.io.encode_png(np.full((1, 1, 3), label, np.uint8)))
        tf.io.write_file(str(root / "texts" / f"{name}.txt"), name)
        write_table(root / "table" / f"k={label}" / "0.parquet", name)
    if request.param == "http":
        handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=root)
        with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
            threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
            yield f"simplecache::http://127.0.0.1:{server.server_port}/{{}}".format
            server.shutdown()
    elif request.param == "zip":
        yield f"zip://{{}}::{shutil.make_archive(tmp_path / 'all', 'zip', root)}".format
    else:
        yield f"{root}/{{}}".format


def test_names_labels_and_partitions(url):
    photos = tf.data.ImageFolderDataset(url("photos"))
    assert photos.class_names == CLASSES
    assert [(image.max(), label) for image, label in photos.as_numpy_iterator()] == [(0, 0), (1, 1), (2, 2)]
    names = [name.encode() for name in CLASSES]
    assert list(tf.data.TextLineDataset(url("texts/")).as_numpy_iterator()) == names
    assert len(tf.data.Dataset.list_files(url("texts/big[ -]*"))) == 2
    rows = tf.data.ParquetDataset(url("table/")).as_numpy_iterator()
    assert [(row["k"], row["x"]) for row in rows] == list(enumerate(names))
    assert [files for _, _, files in tf.io.gfile.walk(url("photos"))] == [[]] + [["a b.png"]] * 3


def test_what_a_table_would_lose_or_repeat_is_reported(tmp_path, capfd):
    write_table(tmp_path / "year=2024/0.parquet", 1)
    write_table(tmp_path / "old.parquet", 0)
    with pytest.warns(UserWarning, match=r"old\.parquet is in no folder year="):
        assert list(tf.data.ParquetDataset(tmp_path).as_numpy_iterator()) == [{"x": 0}, {"x": 1}]
    assert [row["year"] for row in tf.data.ParquetDataset(tmp_path, defaults={"year": -1})] == [-1, 2024]
    (tmp_path / "_delta_log").mkdir()
    tf.data.ParquetDataset(tmp_path / "*/*.parquet")
    assert "versioned table" in capfd.readouterr().err
