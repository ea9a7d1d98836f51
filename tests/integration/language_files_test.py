"""zstd as its own library writes it, and JSON Lines and token ids in a store."""

import io
import json
import tarfile

import numpy as np
import pytest
import s3_server
import zstandard

import headrace as tf


def values(dataset):
    return list(dataset.as_numpy_iterator())


def in_frames(data):
    """A skippable frame, a frame with the longest window, and a small one."""
    settings = zstandard.ZstdCompressionParameters.from_level(1, window_log=31)
    stream = zstandard.ZstdCompressor(compression_params=settings).compressobj()
    first = stream.compress(data[:-3]) + stream.flush()
    assert zstandard.get_frame_parameters(first).window_size == 2**31
    return b"\x50\x2a\x4d\x18\1\0\0\0?" + first + zstandard.compress(data[-3:])


def test_every_reader_takes_zstd(tmp_path):
    def packed(data):
        (path := tmp_path / f"{len(data)}").write_bytes(in_frames(data))
        return str(path)

    table = packed(b"a,b\n1,2\n")
    assert values(tf.data.TextLineDataset(table, "ZSTD")) == [b"a,b", b"1,2"]
    assert values(tf.data.FixedLengthRecordDataset(table, 4, compression_type="ZSTD")) == [b"a,b\n", b"1,2\n"]
    assert values(tf.data.experimental.make_csv_dataset(table, 1, num_epochs=1, compression_type="ZSTD"))[0]["b"] == 2
    with pytest.raises(ValueError, match="compression_type='ZSTD'"):
        tf.data.experimental.make_csv_dataset(table, 1)
    assert tf.io.decode_compressed(in_frames(b"some text"), "ZSTD").numpy() == b"some text"
    assert values(tf.data.JsonLinesDataset(packed(b'{"a": 123}'))) == [{"a": 123}]

    with tarfile.open(fileobj=(archive := io.BytesIO()), mode="w") as tar:
        tar.addfile(tarfile.TarInfo("key.txt"))
    assert values(tf.data.WebDataset(packed(archive.getvalue()))) == [{"__key__": b"key", "txt": b""}]

    with tf.io.TFRecordWriter(tmp_path / "records", "ZSTD") as writer:
        writer.write(b"a record")
    records = zstandard.ZstdDecompressor().decompressobj().decompress((tmp_path / "records").read_bytes())
    assert values(tf.data.TFRecordDataset(packed(records), "ZSTD")) == [b"a record"]


@pytest.fixture(scope="module")
def bucket(tmp_path_factory):
    with s3_server.running(tmp_path_factory.mktemp("s3")):
        yield "s3://data"


def put(url, data):
    with tf.io.gfile.GFile(url, "wb") as file:
        file.write(data)


def check_every_way(dataset, expected):
    assert values(dataset) == expected
    assert sorted(n for rank in range(2) for n in values(dataset.for_rank(rank, 2))) == expected
    iterator, resumed = dataset.as_numpy_iterator(), dataset.as_numpy_iterator()
    assert [next(iterator) for _ in range(17)] == expected[:17]
    resumed.restore(iterator.save())
    assert list(resumed) == expected[17:]


def test_json_lines_in_a_store(bucket):
    for shard in range(2):
        text = "".join(json.dumps({"n": 12 * shard + n}) + "\n" for n in range(12)).encode()
        put(f"{bucket}/plain/{shard}.jsonl", text)
        put(f"{bucket}/packed/{shard}.jsonl.zst", zstandard.compress(text))
    packed, plain = (
        tf.data.JsonLinesDataset(f"{bucket}/{name}").map(lambda row: row["n"]) for name in ("packed/", "plain/*")
    )
    check_every_way(packed, list(range(24)))
    assert sorted(values(plain.global_shuffle(seed=1))) == list(range(24))


def test_token_ids_in_a_store(bucket):
    for shard in range(2):
        np.save(file := io.BytesIO(), np.arange(37, dtype=np.uint16) + 36 * shard)
        put(f"{bucket}/tokens/{shard}.npy", file.getvalue())
    sums = tf.data.TokenDataset(f"{bucket}/tokens/", 4, overlap=1).map(tf.reduce_sum)
    expected = [12 * row + 6 for row in range(24)]
    check_every_way(sums, expected)
    assert sorted(values(sums.global_shuffle(seed=1))) == expected
