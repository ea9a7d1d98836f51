import gzip
import os
import pickle
import random
import struct
import threading

import numpy as np
import pytest

import headrace as tf

Tokens = tf.data.TokenDataset


def write_npy(stem, ids):
    np.save(f"{stem}.npy", ids)
    return f"{stem}.npy"


def write_bare(stem, ids):
    ids.tofile(f"{stem}.bin")
    return f"{stem}.bin"


def write_llm_c(stem, ids):
    header = np.zeros(256, np.int32)
    header[:3] = [*{2: (20240520, 1), 4: (20240801, 7)}[ids.itemsize], len(ids)]
    return write_bare(stem, np.concatenate([header.view(ids.dtype), ids]))


def write_megatron(stem, ids):
    code = {"uint8": 1, "int32": 4, "int64": 5, "uint16": 8}[ids.dtype.name]
    lengths, offsets = np.int32([len(ids) // 2, len(ids) - len(ids) // 2]), np.int64([0, len(ids) // 2 * ids.itemsize])
    with open(f"{stem}.idx", "wb") as index:
        index.write(b"MMIDIDX\0\0" + struct.pack("<QBQQ", 1, code, 2, 3))
        index.write(lengths.tobytes() + offsets.tobytes() + np.arange(3).tobytes())
    return write_bare(stem, ids)


FORMATS = [
    *((write_npy, dtype) for dtype in ("u1", "u2", "i4", "u4", "i8")),
    *((write_megatron, dtype) for dtype in ("u2", "i4")),
    *((write, dtype) for write in (write_bare, write_llm_c) for dtype in ("u2", "u4")),
]


def rows_of(dataset):
    return [row.tolist() for row in dataset.as_numpy_iterator()]


@pytest.mark.parametrize(("write", "dtype"), FORMATS)
def test_every_way_of_reading_gives_the_same_rows(tmp_path, write, dtype):
    draw = random.Random(write.__name__ + dtype)
    length = draw.randint(1, 12)
    overlap = draw.randrange(length)
    arrays = [np.array(draw.choices(range(min(np.iinfo(dtype).max, 2**31)), k=k), dtype) for k in (150, 0, length, 97)]
    for number, ids in enumerate(arrays):
        write(tmp_path / f"{number}", ids)
    rows = [
        ids[at : at + length].tolist() for ids in arrays for at in range(0, len(ids) - length + 1, length - overlap)
    ]
    dataset = Tokens(tmp_path, length, overlap, np.dtype(dtype) if write is write_bare else None)
    assert len(dataset) == len(rows) and dataset.element_spec == tf.TensorSpec([length], tf.int32)
    assert rows_of(dataset) == rows == rows_of(pickle.loads(pickle.dumps(dataset)))
    assert [row for batch in rows_of(dataset.batch(7)) for row in batch] == rows
    assert rows_of(dataset.skip(3).shard(4, 1)) == rows[4::4]
    assert sorted(rows_of(dataset.global_shuffle(seed=1))) == sorted(rows)
    assert sorted(row for rank in range(3) for row in rows_of(dataset.for_rank(rank, 3))) == sorted(rows)
    iterator, resumed = (dataset.batch(5).as_numpy_iterator() for _ in range(2))
    next(iterator)
    resumed.restore(iterator.save())
    assert [row for batch in resumed for row in batch.tolist()] == rows[5:]


def test_an_index_stands_for_its_ids_once(tmp_path):
    write_megatron(tmp_path / "a", np.arange(4, dtype=np.uint16))
    for name in ("a.idx", "a.bin", "a.*"):
        assert rows_of(Tokens(tmp_path / name, 2)) == [[0, 1], [2, 3]]


def test_rows_that_were_cut_already_stay_whole(tmp_path):
    name = write_npy(tmp_path / "a", np.arange(6).reshape(2, 3))
    assert rows_of(Tokens(name, 3)) == [[0, 1, 2], [3, 4, 5]]
    with pytest.raises(tf.errors.InvalidArgumentError, match="rows of 3"):
        Tokens(name, 2)


def test_an_id_that_does_not_fit_costs_its_row(tmp_path):
    dataset = Tokens(write_npy(tmp_path / "a", np.int64([1, -100, 2**31, 4, 5, 6])), 2)
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"(?s)2147483648.*record 1 of.*a\.npy"):
        rows_of(dataset.batch(3))
    assert rows_of(dataset.ignore_errors().batch(3)) == [[[1, -100], [5, 6]]]


def test_a_file_that_is_in_doubt_is_refused(tmp_path):
    ids = np.arange(50, dtype=np.uint16)

    def cut(name):
        with open(name, "r+b") as file:
            file.truncate(file.seek(-2, 2))
        return name

    for words, name, dtype in [
        ("Give the `dtype`", write_bare(tmp_path / "a", ids), None),
        ("no whole number", write_bare(tmp_path / "b", ids), tf.int64),
        ("are uint16", write_npy(tmp_path / "c", ids), tf.uint32),
        ("'<f4'", write_npy(tmp_path / "d", np.float32(ids)), None),
        ("'>u2'", write_npy(tmp_path / "e", ids.astype(">u2")), None),
        ("Fortran", write_npy(tmp_path / "f", ids.reshape(5, 10).T), None),
        ("compressed", write_bare(tmp_path / "g", np.frombuffer(gzip.compress(ids.tobytes()), np.uint8)), tf.uint8),
        ("should have 50 ids", cut(write_npy(tmp_path / "h", ids)), None),
        ("should have 50 ids", cut(write_megatron(tmp_path / "i", ids)), None),
        ("should have 50 ids", cut(write_llm_c(tmp_path / "j", ids)), None),
    ]:
        with pytest.raises(tf.errors.OpError, match=words) as caught:
            Tokens(name, 5, dtype=dtype)
        assert name in caught.value.message
    for length, overlap in [(0, 0), (4, 4), (4, -1)]:
        with pytest.raises((ValueError, tf.errors.InvalidArgumentError), match="must be"):
            Tokens(tmp_path / "c.npy", length, overlap)


@pytest.mark.parametrize("order", [lambda rows: rows, lambda rows: rows.global_shuffle(seed=1)])
def test_a_file_that_changes_while_it_is_read_is_an_error(tmp_path, order):
    name = write_npy(tmp_path / "a", np.arange(1 << 22, dtype=np.int32))
    options = tf.data.Options()
    options.experimental_optimization.apply_default_optimizations = False
    options.autotune.enabled = False
    dataset = order(Tokens(name, 64)).with_options(options)
    iterator = dataset.as_numpy_iterator()
    next(iterator)
    state = iterator.save()
    write_npy(tmp_path / "a", np.arange(128))
    with pytest.raises(tf.errors.AbortedError, match="has changed"):
        list(iterator)
    with pytest.raises(tf.errors.OpError, match=r"a\.npy"):
        order(Tokens(name, 64)).with_options(options).as_numpy_iterator().restore(state)
    assert len(rows_of(dataset)) == 2


def test_a_file_that_is_emptied_in_the_midst_of_a_read_does_not_end_the_process(tmp_path):
    for _ in range(10):
        name = write_npy(tmp_path / "a", np.zeros(1 << 22, np.uint16))
        batches = Tokens(name, 2048).repeat().batch(64).as_numpy_iterator()
        next(batches)
        emptier = threading.Thread(target=os.truncate, args=(name, 0))
        emptier.start()
        with pytest.raises((tf.errors.AbortedError, tf.errors.InvalidArgumentError)):
            for _ in batches:
                pass
        emptier.join()
