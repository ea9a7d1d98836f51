import collections
import dataclasses
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest

import headrace as tf

Dataset = tf.data.Dataset
Point = collections.namedtuple("Point", "x y")
FIXTURES = Path(__file__).parent / "testdata"


def values(dataset):
    return [np.asarray(value).tolist() for value in dataset.as_numpy_iterator()]


def run(code, *arguments):
    command = [sys.executable, "-c", f"import sys, headrace as tf\n{code}", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=True, timeout=60)


def assorted():
    """What testdata/saved_format_1 holds, in two compressed shards."""

    def element(i):
        return {
            "id": i,
            "text": tf.strings.join(["é\0", tf.strings.as_string(i)]),
            "point": Point(tf.cast(i, tf.float16), i > 1),
            "keyed": {("zeros", 1): tf.zeros([100 * i, 2])},
            "ragged": tf.RaggedTensor.from_row_lengths(tf.range(i + 1), [1, i]),
            "sparse": tf.SparseTensor([[i]], [1.5], [9]),
            "none": None,
        }

    return Dataset.range(4).map(element)


def described(dataset):
    return repr(dataset.element_spec), [repr(element) for element in dataset]


@pytest.mark.parametrize("compression", [None, "GZIP"])
def test_load_gives_back_every_kind_of_element(tmp_path, compression):
    assorted().save(tmp_path, compression)
    assert described(Dataset.load(tmp_path)) == described(assorted())
    assert described(Dataset.load(tmp_path, assorted().element_spec)) == described(assorted())
    assert len(Dataset.load(tmp_path)) == 4


def test_caches_give_back_every_kind_of_element(tmp_path):
    for _ in range(2):
        assert described(assorted().cache(tmp_path / "cache")) == described(assorted())
        assert described(assorted().snapshot(tmp_path)) == described(assorted())


def test_reads_a_save_of_format_1():
    assert described(Dataset.load(FIXTURES / "saved_format_1")) == described(assorted())


def test_reads_a_cache_of_format_1(tmp_path):
    shutil.copy(FIXTURES / "cache_format_1.headrace", tmp_path / "dataset.headrace")
    iterator = Dataset.load(tmp_path).as_numpy_iterator()
    assert next(iterator) == 1
    with pytest.raises(tf.errors.InvalidArgumentError, match="two"):
        next(iterator)
    assert list(iterator) == [3]
    assert values(Dataset.range(2).cache(tmp_path / "dataset")) == [0, 1]


def test_shards_and_their_reader(tmp_path):
    Dataset.range(7).save(tmp_path / "saved", shard_func=lambda x: x // 3)
    one_by_one = lambda shards: shards.flat_map(lambda shard: shard)  # noqa: E731
    assert values(Dataset.load(tmp_path / "saved")) == [0, 3, 6, 1, 4, 2, 5]
    assert values(Dataset.load(tmp_path / "saved", reader_func=one_by_one)) == list(range(7))
    snapshot = Dataset.range(7).snapshot(tmp_path, shard_func=lambda x: x % 2, reader_func=one_by_one)
    assert values(snapshot) == values(snapshot) == [0, 2, 4, 6, 1, 3, 5]


def test_a_later_process_reads_the_cache_until_a_source_changes(tmp_path):
    code = "print(*tf.data.TextLineDataset(sys.argv[1]).map(tf.strings.upper).cache(sys.argv[2]).as_numpy_iterator())"
    source, cache = tmp_path / "lines", tmp_path / "cache"
    source.write_text("a\n")
    assert run(code, source, cache).stdout == "b'A'\n"
    written = (tmp_path / "cache.headrace").read_bytes()
    assert run(code, source, cache).stdout == "b'A'\n"
    assert (tmp_path / "cache.headrace").read_bytes() == written
    source.write_text("b\n")
    again = run(code, source, cache)
    assert again.stdout == "b'B'\n"
    assert f"{source} has changed" in again.stderr


def test_a_cache_follows_what_a_callback_closes_over(tmp_path):
    def scaled(factor):
        return Dataset.range(3).map(lambda x: tf.numpy_function(lambda v: v * factor, [x], tf.int64))

    for factor in (2, 3, 3, 2):
        assert values(scaled(factor).cache(tmp_path / "cache")) == [0, factor, 2 * factor]


def test_a_cache_follows_arrays_and_tables(tmp_path):
    for word in ("a", "b"):
        (tmp_path / "words").write_text(f"{word}\nc\n")
        index = tf.lookup.TextFileIndex
        words = tf.lookup.TextFileInitializer(
            str(tmp_path / "words"), tf.string, index.WHOLE_LINE, tf.int64, index.LINE_NUMBER
        )
        looked_up = Dataset.from_tensor_slices(["a"]).map(tf.lookup.StaticHashTable(words, -1).lookup)
        assert values(looked_up.cache(tmp_path / "table")) == [0 if word == "a" else -1]
        assert values(Dataset.from_tensor_slices([word]).cache(tmp_path / "array")) == [word.encode()]


def test_a_full_disk_fails_a_save_and_only_warns_a_cache(tmp_path):
    Dataset.range(3).save(tmp_path)
    result = run(
        """
import resource
resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))
large = tf.data.Dataset.range(100_000)
print(sum(large.cache(sys.argv[1] + "/cache").batch(100).map(tf.size).as_numpy_iterator()))
try:
    large.save(sys.argv[1])
except tf.errors.ResourceExhaustedError as error:
    print(error.message)
""",
        tmp_path,
    )
    assert result.stdout.startswith("100000\n") and "dataset.headrace" in result.stdout
    assert "going on without writing" in result.stderr
    assert values(Dataset.load(tmp_path)) == [0, 1, 2]
    assert [path.name for path in tmp_path.iterdir()] == ["dataset.headrace"]


def test_iterators_may_fill_one_cache_at_once(tmp_path):
    cached = Dataset.range(100).cache(tmp_path / "cache")
    assert values(Dataset.zip(cached, cached, cached.skip(1))) == [[i, i, i + 1] for i in range(99)]
    assert values(cached) == list(range(100))


def test_saving_over_the_source(tmp_path):
    Dataset.range(3).save(tmp_path)
    before = Dataset.load(tmp_path)
    before.concatenate(before).save(tmp_path)
    assert values(Dataset.load(tmp_path)) == [0, 1, 2] * 2
    assert values(before) == [0, 1, 2]


def test_random_access(tmp_path):
    odd = Dataset.range(20).filter(lambda x: x % 2 == 1)
    odd.save(tmp_path)
    for stored in (odd.cache(), odd.cache(tmp_path / "cache"), Dataset.load(tmp_path)):
        assert tf.data.experimental.at(stored, 7).numpy() == 15
        assert values(stored.global_shuffle(1)) == values(Dataset.range(1, 20, 2).global_shuffle(1))


def test_load_waits_for_a_save(tmp_path):
    saver = threading.Timer(0.05, Dataset.range(2).save, [tmp_path])
    saver.start()
    assert values(Dataset.load(tmp_path, wait=True)) == [0, 1]
    saver.join()


def test_load_within_a_function(tmp_path):
    for count in (1, 2):
        tf.data.experimental.save(Dataset.range(count), tmp_path / str(count))
    paths = Dataset.from_tensor_slices([str(tmp_path / "1"), str(tmp_path / "2")])
    assert values(paths.flat_map(lambda path: Dataset.load(path, tf.TensorSpec([], tf.int64)))) == [0, 0, 1]
    with pytest.raises(ValueError, match="element_spec"):
        paths.flat_map(Dataset.load)


def test_a_class_of_the_users_needs_the_spec(tmp_path):
    @dataclasses.dataclass
    class Box:
        x: object

        def __tf_flatten__(self):
            return None, (self.x,)

        @classmethod
        def __tf_unflatten__(cls, _, parts):
            return cls(*parts)

    boxes = Dataset.range(2).map(Box)
    boxes.save(tmp_path)
    with pytest.raises(ValueError, match="Box.*element_spec"):
        Dataset.load(tmp_path)
    assert [int(box.x) for box in Dataset.load(tmp_path, boxes.element_spec)] == [0, 1]


def test_mistakes_are_named(tmp_path):
    numbers = Dataset.range(3)
    with pytest.raises(tf.errors.NotFoundError, match="no finished save"):
        Dataset.load(tmp_path)
    with pytest.raises(ValueError, match="compression"):
        numbers.save(tmp_path, "brotli")
    with pytest.raises(TypeError, match="scalar int64"):
        numbers.save(tmp_path, shard_func=lambda x: tf.cast(x, tf.float32))
    with pytest.raises(tf.errors.UnimplementedError, match="Batch them first"):
        numbers.window(2).save(tmp_path)
    (tmp_path / "snapshot.metadata").touch()
    with pytest.raises(tf.errors.UnimplementedError, match="TensorFlow saved"):
        Dataset.load(tmp_path)
    with pytest.raises(tf.errors.OpError, match="snapshot.metadata"):
        values(numbers.cache(tmp_path / "snapshot.metadata" / "cache"))
    numbers.save(tmp_path)
    with pytest.raises(tf.errors.InvalidArgumentError, match="int64.*float32"):
        Dataset.load(tmp_path, tf.TensorSpec([], tf.float32))


def test_a_cache_is_stale_once_a_limit_that_it_met_is_raised(tmp_path):
    (tmp_path / "a").write_text("x" * 99 + "\n")
    dataset = Dataset.from_tensors(str(tmp_path / "a")).flat_map(tf.data.TextLineDataset)
    dataset = dataset.ignore_errors().cache(str(tmp_path / "cache"))
    limit = tf.config.get_limits()["line_bytes"]
    try:
        tf.config.set_limits(line_bytes=9)
        assert values(dataset) == []
    finally:
        tf.config.set_limits(line_bytes=limit)
    assert values(dataset) == [b"x" * 99]


def test_a_file_cache_knows_how_old_a_memory_cache_before_it_is(tmp_path):
    def lines():
        return tf.data.TextLineDataset(str(tmp_path / "a")).cache()

    (tmp_path / "a").write_text("old\n")
    earlier = lines()
    values(earlier)
    (tmp_path / "a").write_text("newer\n")
    assert values(earlier.cache(str(tmp_path / "cache"))) == [b"old"]
    assert values(lines().cache(str(tmp_path / "cache"))) == [b"newer"]
