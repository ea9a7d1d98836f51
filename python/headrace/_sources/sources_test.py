import io
import pickle
import sys
import tarfile
import threading

import numpy as np
import pytest

import headrace as tf
from headrace._sources import patterns

Dataset = tf.data.Dataset


def write_tar(path, members, mode="w", format=tarfile.PAX_FORMAT):
    with tarfile.open(path, mode, format=format) as archive:
        for name, contents in members:
            entry = tarfile.TarInfo(name)
            entry.size = len(contents)
            archive.addfile(entry, io.BytesIO(contents))
    return path


def samples(numbers):
    return [
        (f"{i:03}.{suffix}", text) for i in numbers for suffix, text in (("cls", b"%d" % i), ("txt", b"x" * 99 * i))
    ]


def results(dataset):
    """Every element, and every error's message."""
    iterator, found = dataset.as_numpy_iterator(), []
    while True:
        try:
            found.append(next(iterator))
        except tf.errors.OpError as error:
            found.append(error.message)
        except StopIteration:
            return found


def web_dataset(folder, mode="w"):
    for shard in range(3):
        write_tar(folder / f"part-{shard:02}.tar", samples(range(4 * shard, 4 * shard + 4)), mode)
    shards = tf.data.WebDataset(folder / "part-{00..02}.tar")
    return shards.map(lambda sample: tf.strings.to_number(sample["cls"], tf.int64))


def image_folder(folder):
    for i in range(12):
        (path := folder / "abc"[i // 4] / f"{i:02}.png").parent.mkdir(exist_ok=True)
        path.write_bytes(tf.io.encode_png(np.full((2, 3, 3), i, np.uint8)).numpy())
    return tf.data.ImageFolderDataset(folder).map(lambda image, _: image[0, 0, 0])


def indexable(_):
    return Dataset.from_indexable(list(range(12)))


@pytest.mark.parametrize("make", [web_dataset, image_folder, indexable])
def test_a_source_shards_shuffles_globally_and_resumes(make, tmp_path):
    dataset = make(tmp_path)
    assert results(dataset) == list(range(12))
    assert results(dataset.shard(3, 1)) == [1, 4, 7, 10]
    order = results(Dataset.range(12).global_shuffle(5))
    assert results(dataset.global_shuffle(5)) == order
    assert results(dataset.global_shuffle(5).shard(2, 1)) == order[1::2]
    for build in (lambda: dataset, lambda: dataset.global_shuffle(5), lambda: dataset.shuffle(5, 1)):
        whole = results(build())
        for count in range(13):
            first, second = build().as_numpy_iterator(), build().as_numpy_iterator()
            seen = [next(first) for _ in range(count)]
            second.restore(first.save())
            assert seen + list(second) == whole


def test_compressed_shards_resume_but_have_no_random_access(tmp_path):
    dataset = web_dataset(tmp_path, "w:gz")
    first, second = dataset.as_numpy_iterator(), dataset.as_numpy_iterator()
    seen = [next(first) for _ in range(6)]
    second.restore(first.save())
    assert seen + list(second) == list(range(12))
    with pytest.raises(tf.errors.FailedPreconditionError, match="part-0..tar is compressed"):
        list(dataset.global_shuffle(1))


@pytest.mark.parametrize("format", [tarfile.PAX_FORMAT, tarfile.GNU_FORMAT, tarfile.USTAR_FORMAT])
def test_names_may_be_long_and_accented(tmp_path, format):
    key = "d" * 90 + ".v1/" + "é" * 30
    path = write_tar(tmp_path / "a.tar", [(f"{key}.Seg.PNG", b"1"), (".hidden.txt", b""), ("README", b"")], "w", format)
    assert results(tf.data.WebDataset(path)) == [{"__key__": key.encode(), "seg.png": b"1"}]


def test_fields_have_alternatives_and_defaults(tmp_path):
    members = [("a.png", b"p"), ("a.jpg", b"j"), ("a.cls", b"1"), ("b.png", b"q"), ("c.cls", b"3"), ("d.jpg", b"k")]
    path = write_tar(tmp_path / "a.tar", members)
    found = results(tf.data.WebDataset(path, {"x": "jpg;png", "y": "cls"}, {"y": "-1"}))
    assert "a.tar" in found[2] and "the sample 'c' has no 'jpg;png'" in found.pop(2)
    assert found == [{"x": b"j", "y": b"1"}, {"x": b"q", "y": b"-1"}, {"x": b"k", "y": b"-1"}]


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda data, at: data[: at + 512 + 10], "ends within '002.txt'"),
        (lambda data, at: data[: at + 100], "without its end marker"),
        (lambda data, at: data[:at] + b"!" + data[at + 1 :], "has a wrong checksum"),
    ],
)
def test_a_damaged_shard_gives_what_came_before_and_then_the_cause(tmp_path, damage, cause):
    bad, good = write_tar(tmp_path / "bad.tar", samples(range(4))), write_tar(tmp_path / "good.tar", samples([9]))
    data = bad.read_bytes()
    bad.write_bytes(damage(data, data.index(b"002.txt")))
    first, second, error, last = results(tf.data.WebDataset([bad, good]))
    assert [sample["cls"] for sample in (first, second, last)] == [b"0", b"1", b"9"]
    assert cause in error and "bad.tar" in error


def test_a_file_that_is_no_archive_is_named(tmp_path):
    (tmp_path / "a.tar").write_bytes(b"<html>" * 200)
    with pytest.raises(tf.errors.DataLossError, match=r"(?s)a\.tar.*must be a tar archive|tar archive.*a\.tar"):
        tf.data.WebDataset(tmp_path / "a.tar")


def test_patterns(tmp_path):
    assert patterns.expand("{a,b}-{09..10}") == ["a-09", "a-10", "b-09", "b-10"]
    (literal := tmp_path / "x{1,2}[0]").touch()
    assert patterns.expand(literal) == patterns.expand(tmp_path / "x*") == [str(literal)]
    with pytest.raises(tf.errors.NotFoundError, match="No files match"):
        patterns.expand(tmp_path / "y*")
    with pytest.raises(tf.errors.InvalidArgumentError, match="the limit is"):
        patterns.expand("{0..99999}{0..99999}")


def test_the_first_item_gives_the_structure():
    items = [{"x": np.ones((i + 1, 2), np.float16), "y": (i, 0.5, "é")} for i in range(3)]
    dataset = Dataset.from_indexable(items)
    scalars = tuple(tf.TensorSpec([], dtype) for dtype in (tf.int64, tf.float32, tf.string))
    assert dataset.element_spec == {"x": tf.TensorSpec([None, None], tf.float16), "y": scalars}
    assert results(dataset)[2]["y"] == (2, 0.5, "é".encode())


def test_a_thread_safe_source_is_read_in_parallel():
    overlapped = threading.Event()
    readers = set()

    class Source:
        def __len__(self):
            return 2000

        def __getitem__(self, index):
            readers.add(index)
            if len(readers) > 1:
                overlapped.set()
            overlapped.wait(0.01)
            readers.remove(index)
            return index

    assert results(Dataset.from_indexable(Source(), thread_safe=True)) == list(range(2000))
    assert overlapped.is_set()


def test_a_bad_item_is_named_and_the_rest_follow():
    first, error, last = results(Dataset.from_indexable([1, 2.5, 3]))
    assert (first, last) == (1, 3) and "item 1 of list" in error and "2.5 is no int64" in error


@pytest.mark.parametrize(
    ("module", "extra", "use"),
    [
        ("pyarrow", "arrow", lambda _: tf.data.ParquetDataset("a.parquet")),
        ("jax", "jax", Dataset.as_jax_iterator),
        ("torch", "torch", Dataset.as_torch_dataset),
        ("keras", "keras", Dataset.as_keras_dataset),
        ("ray", "ray", lambda dataset: dataset.distribute(2)),
        ("cloudpickle", "pickle", lambda _: pickle.dumps(Dataset.from_indexable([1]))),
    ],
)
def test_a_missing_extra_names_the_command(monkeypatch, module, extra, use):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(ModuleNotFoundError, match=rf"pip install 'headrace\[{extra}\]'"):
        use(Dataset.range(3))


def test_datasets_pickle_with_their_tables_and_caches(tmp_path):
    table = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(np.int64([1, 2]), ["a", "b"]), "?")
    dataset = web_dataset(tmp_path).take(3).map(lambda i: {"name": table.lookup(i)}).cache()
    copy = pickle.loads(pickle.dumps(dataset))
    assert results(copy) == results(copy) == [{"name": b"?"}, {"name": b"a"}, {"name": b"b"}]
    assert pickle.loads(pickle.dumps(table)).lookup(tf.constant(2, tf.int64)) == "b"


def test_dlpack_shares_memory_that_nothing_else_holds():
    batch = next(iter(Dataset.range(4096).batch(1024)))
    assert np.shares_memory(np.from_dlpack(batch), np.from_dlpack(batch))
    capsule = tf.experimental.dlpack.to_dlpack(batch)
    np.testing.assert_array_equal(tf.experimental.dlpack.from_dlpack(capsule), np.arange(1024))
    rows = Dataset.from_tensor_slices(np.zeros((2, 1024)))
    assert not np.shares_memory(*(np.from_dlpack(next(iter(rows))) for _ in range(2)))
    with pytest.raises(BufferError, match="string"):
        np.from_dlpack(tf.constant("a"))
